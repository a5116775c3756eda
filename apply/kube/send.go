package kube

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/fluxcd/pkg/ssa"
	ssaerrors "github.com/fluxcd/pkg/ssa/errors"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/windvane-dev/windvane/apply"
	"github.com/windvane-dev/windvane/render/spec"
)

// send applies the objects that have steps, stage by stage.
func (p *AppPlan) send(ctx context.Context, targets []*target) error {
	mayWait := func(t *target) bool {
		return t.step != nil && (t.Defines != spec.ObjectID{} || t.step.Action == apply.Replace)
	}
	if slices.ContainsFunc(targets, mayWait) {
		return p.sendStages(ctx, targets)
	}
	return p.cluster.inTurn(ctx, func() error { return p.sendStages(ctx, targets) })
}

func (p *AppPlan) sendStages(ctx context.Context, targets []*target) error {
	for _, stage := range stages(targets) {
		for _, implied := range []bool{false, true} {
			batch := slices.DeleteFunc(slices.Clone(stage), func(t *target) bool { return t.step == nil || t.Implied != implied })
			if err := p.sendBatch(ctx, p.senders[implied], batch); err != nil {
				return err
			}
		}
		crds := slices.DeleteFunc(slices.Clone(stage), func(t *target) bool { return t.step == nil || t.Defines == spec.ObjectID{} })
		if err := p.await(ctx, crds); err != nil {
			return err
		}
		if err := p.awaitKinds(ctx, crds); err != nil {
			return err
		}
	}
	return nil
}

func (p *AppPlan) sendBatch(ctx context.Context, sender *sender, batch []*target) error {
	if len(batch) == 0 {
		return nil
	}
	if err := each(batch, func(t *target) error { return p.prepare(ctx, t) }); err != nil {
		return err
	}
	// Nothing is sent unless the server would take all. Of one object alone, the request itself tells that.
	if len(batch) == 1 {
		sender.skipDryRunIfAbsent(batch[0].outgoing)
	}
	if err := each(batch, func(t *target) error { return t.explained(sender.try(ctx, t.outgoing)) }); err != nil {
		return err
	}
	for _, ofKind := range byKind(batch) {
		if err := each(ofKind, func(t *target) error {
			live, err := sender.apply(ctx, t.outgoing)
			if live != nil {
				p.settleSent(t, live)
			}
			return t.explained(err)
		}); err != nil {
			return err
		}
	}
	return nil
}

// awaitKinds waits for discovery, which lags a little behind an established CRD.
func (p *AppPlan) awaitKinds(ctx context.Context, crds []*target) error {
	for _, t := range p.targets {
		if !t.unserved || !slices.ContainsFunc(crds, func(crd *target) bool { return entryFor(crd.Object).contains(entryFor(t.Object)) }) {
			continue
		}
		const tries = 10
		var err error
		for try := 0; try < tries && ctx.Err() == nil; try++ {
			if _, err = p.cluster.client.RESTMapper().RESTMapping(entryFor(t.Object).gvk().GroupKind(), t.Version); err == nil {
				break
			}
			time.Sleep(time.Duration(try) * 20 * time.Millisecond)
		}
		if err != nil {
			return t.fail(err)
		}
	}
	return nil
}

// byKind has what pods read before the pods, and webhooks last.
func byKind(targets []*target) [][]*target {
	grouped := map[schema.GroupKind][]*target{}
	for _, t := range targets {
		kind := schema.GroupKind{Group: t.ID.Group, Kind: t.ID.Kind}
		grouped[kind] = append(grouped[kind], t)
	}
	kinds := slices.Collect(maps.Keys(grouped))
	sort.Slice(kinds, func(i, j int) bool { return ssa.IsLessThan(kinds[i], kinds[j]) })
	groups := make([][]*target, len(kinds))
	for i, kind := range kinds {
		groups[i] = grouped[kind]
	}
	return groups
}

func (t *target) explained(err error) error {
	if err == nil {
		return nil
	}
	return t.fail(explain(err))
}

// prepare clears the way for an object: of its old self, or of its rivals.
func (p *AppPlan) prepare(ctx context.Context, t *target) (err error) {
	p.cluster.doubt(t.ID)
	switch {
	case t.step.Action == apply.Replace:
		err = p.clear(ctx, t)
	case t.live != nil && !t.Implied && hasRivalFields(t.live):
		err = p.takeFields(ctx, t)
	default:
		return nil
	}
	if p.senders[t.Implied].forget(t.outgoing); err != nil {
		return t.fail(err)
	}
	return nil
}

// settleSent minds that a rival may have added a field since the plan.
func (p *AppPlan) settleSent(t *target, live *unstructured.Unstructured) {
	if p.cluster.setWary(t.ID, false); t.step.Repair {
		p.cluster.countRepair(t.ID)
	}
	if p.settle(t, live); !t.Implied && !strayFields(live).Empty() {
		t.ResourceVersion, t.Stamp = "", ""
		p.cluster.hint([]string{p.app.Name})
	}
}

// explain drops ssa's lead-in, and adds the next step where there is a usual one.
func explain(err error) error {
	if dryRun, ok := errors.AsType[*ssaerrors.DryRunErr](err); ok {
		err = dryRun.Unwrap()
	}
	switch text := err.Error(); {
	case strings.Contains(text, "field not declared in schema"):
		return fmt.Errorf("%w. Correct its spelling and its indentation; `kubectl explain` lists the fields", err)
	case strings.Contains(text, "only dynamically provisioned pvc can be resized"):
		return fmt.Errorf("%w. Set allowVolumeExpansion on its StorageClass, or keep the size", err)
	case apierrors.IsForbidden(err) && strings.Contains(text, `User "system:serviceaccount:`):
		return fmt.Errorf("%w. Give that ServiceAccount the right, or take the object out of the app", err)
	case apierrors.IsNotFound(err) && strings.HasPrefix(text, "namespaces "):
		return fmt.Errorf("%w. Add the Namespace to an app, or set it as the App's namespace", err)
	}
	return err
}
