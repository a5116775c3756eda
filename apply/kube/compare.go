package kube

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/ssa"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/windvane-dev/windvane/apply"
	"github.com/windvane-dev/windvane/apply/store"
	"github.com/windvane-dev/windvane/render/spec"
)

// stages puts first what the server needs before it accepts the rest.
func stages(targets []*target) [][]*target {
	staged := make([][]*target, 3)
	for _, t := range targets {
		stage := 2
		switch kind := t.ID.Kind; {
		case t.ID == spec.NamespaceID(t.ID.Name), t.Defines != spec.ObjectID{}:
			stage = 0
		case strings.Contains(t.ID.Group, ".") && !strings.HasSuffix(t.ID.Group, ".k8s.io"):
		case strings.HasSuffix(kind, "Class"), slices.Contains([]string{"ClusterRole", "Role", "ServiceAccount", "ResourceQuota", "LimitRange"}, kind):
			stage = 1
		}
		staged[stage] = append(staged[stage], t)
	}
	return staged
}

func (p *appPlan) recall() {
	was := map[objectKey]*applied{}
	for i, object := range p.record.Objects {
		was[object.key()] = &p.record.Objects[i]
	}
	for _, t := range p.targets {
		t.was = was[t.key()]
	}
}

// compare gives a step to each object that needs one, by a dry run on the server.
func (p *appPlan) compare(ctx context.Context) error {
	p.recall()
	p.senders = map[bool]*sender{
		false: newSender(p.cluster.client, fieldManager),
		// Each app labels a namespace under its own name, so that several can.
		true: newSender(p.cluster.client, fieldManager+"/"+p.app.Name),
	}
	var earlier []*target // with steps, in earlier stages
	for _, stage := range stages(p.targets) {
		if err := each(stage, func(t *target) error { return p.compareOne(ctx, t, earlier) }); err != nil {
			return err
		}
		earlier = append(earlier, slices.DeleteFunc(slices.Clone(stage), func(t *target) bool { return t.step == nil })...)
	}
	return nil
}

func (p *appPlan) compareOne(ctx context.Context, t *target, earlier []*target) error {
	if !t.changed() && t.was.ResourceVersion != "" && t.was.ResourceVersion == p.cluster.seen(t.ID) {
		t.UID, t.ResourceVersion, t.Healthy, t.settled = t.was.UID, t.was.ResourceVersion, t.was.Healthy, true
		return nil
	}
	object, err := t.unstructured()
	if err != nil {
		return t.fail(err)
	}
	var container *target // its Namespace or CRD, if that changes too
	if i := slices.IndexFunc(earlier, func(other *target) bool { return entryFor(other.Object).contains(entryFor(t.Object)) }); i >= 0 {
		container = earlier[i]
	}
	sender := p.senders[t.Implied]
	switch {
	case container != nil && container.step.Action == apply.Create:
		sender.noteAbsent(object)
		p.setStep(t, apply.Create, nil, object.Object)
		return nil
	case t.unserved || bytes.Contains(t.JSON, []byte(spec.Unknown)):
		p.sketch(t)
		return nil
	}

	change, _, _, err := sender.Diff(ctx, object, ssa.DiffOptions{})
	live, merged, getErr := sender.answers(object)
	switch {
	case getErr != nil:
		return t.fail(getErr)
	case live != nil && live.GetDeletionTimestamp() != nil:
		return t.fail(errors.New("it is being deleted, and is applied again once it is gone. If that takes long, look at its finalizers"))
	case err != nil && p.mayPassLater(t, err, container, len(earlier) > 0):
		if live == nil {
			p.setStep(t, apply.Create, nil, object.Object)
		} else {
			p.sketch(t)
		}
	case err != nil:
		return t.fail(explain(err))
	case change.Action == ssa.CreatedAction || live == nil:
		p.setStep(t, apply.Create, nil, object.Object)
	case change.Action == ssa.ConfiguredAction:
		p.setStep(t, apply.Update, live.Object, merged.Object)
	default:
		p.settle(t, live)
	}
	return nil
}

// mayPassLater reports whether a dry run may have failed only for want of what
// comes before the object. It is then run again just before it is applied.
func (p *appPlan) mayPassLater(t *target, err error, container *target, hasEarlier bool) bool {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok && apierrors.IsNotFound(err) {
		if details := status.Status().Details; details != nil && details.Kind == "namespaces" {
			return p.app.Claims().MakesNamespace(t.ID.Namespace)
		}
		return hasEarlier || p.app.Claims().MakesKind(t.ID.Group, t.ID.Kind)
	}
	return container != nil && container.Defines != spec.ObjectID{} || hasEarlier && apierrors.IsForbidden(err)
}

func (p *appPlan) setStep(t *target, action apply.Action, before, after map[string]any) {
	t.step = &apply.Step{
		Address: p.mask.Text(t.ID.String()), Action: action, Diff: showChange(before, after, p.mask),
		Repair: !t.changed(), Identity: string(t.JSON),
	}
	if t.step.Repair {
		t.step.Reason = "it was changed or deleted in the cluster"
	}
}

// sketch gives a step by what was last applied, without asking the server.
func (p *appPlan) sketch(t *target) {
	after, err := t.unstructured()
	if err != nil {
		return
	}
	if t.was == nil {
		p.setStep(t, apply.Create, nil, after.Object)
	} else if before, err := t.was.unstructured(); err == nil {
		p.setStep(t, apply.Update, before.Object, after.Object)
	}
}

// Sketch compares an app with what was last applied, for when its cluster cannot
// be asked. It shows neither drift nor pruning.
func Sketch(s *store.Store, app App) ([]apply.Step, error) {
	p, err := newPlan(s, app)
	p.recall()
	for _, t := range p.targets {
		if t.changed() {
			p.sketch(t)
		}
	}
	return p.Steps(), err
}
