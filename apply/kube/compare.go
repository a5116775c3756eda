package kube

import (
	"bytes"
	"context"
	"errors"
	"reflect"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/ssa"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/windvane-dev/windvane/apply"
	"github.com/windvane-dev/windvane/apply/store"
	"github.com/windvane-dev/windvane/render/spec"
)

// stageOf puts first what the server needs before it accepts the rest.
func stageOf(t *target) int {
	switch {
	case t.Late:
		return 3
	case t.ID == spec.NamespaceID(t.ID.Name), t.Defines != spec.ObjectID{}:
		return 0
	case !t.ID.IsCustom() && strings.HasSuffix(t.ID.Kind, "Class"), t.ID.Is("ClusterRole", "Role", "ServiceAccount", "ResourceQuota", "LimitRange"):
		return 1
	}
	return 2
}

func stages(targets []*target) [][]*target {
	staged := make([][]*target, 4)
	for _, t := range targets {
		staged[stageOf(t)] = append(staged[stageOf(t)], t)
	}
	return staged
}

func (p *AppPlan) recall() {
	was := map[objectKey]*applied{}
	for i, object := range p.record.Objects {
		was[object.key()] = &p.record.Objects[i]
	}
	for _, t := range p.targets {
		t.was = was[t.key()]
	}
}

// compare gives a step to each object that needs one, by a dry run on the server.
// A repair goes on past an object that it cannot compare.
func (p *AppPlan) compare(ctx context.Context) error {
	p.recall()
	p.senders = map[bool]*sender{
		false: newSender(p.api, fieldManager),
		// Each app labels a namespace under its own name, so that several can.
		true: newSender(p.api, fieldManager+"/"+p.app.Name),
	}
	return p.cluster.inTurn(ctx, func() error { return p.compareStages(ctx) })
}

func (p *AppPlan) compareStages(ctx context.Context) (err error) {
	var earlier []*target // with steps, in earlier stages
	for _, stage := range stages(p.targets) {
		err = errors.Join(err, each(stage, func(t *target) error {
			if err := p.compareOne(ctx, t, earlier); err != nil {
				t.step = nil
				return t.fail(err)
			}
			p.tolerate(t)
			return nil
		}))
		if err != nil && !p.repairing {
			return err
		}
		earlier = append(earlier, slices.DeleteFunc(slices.Clone(stage), func(t *target) bool { return t.step == nil })...)
	}
	return err
}

// untouched reports whether the object is known to be as it was last applied.
func (p *AppPlan) untouched(t *target) bool {
	seen := p.cluster.expect(p.app.Name, t.ID)
	if t.changed() || seen.stamp == "" || t.Condition != t.was.Condition {
		return false
	}
	return t.was.ResourceVersion == seen.version || p.hinted && !seen.wary && t.was.Stamp == seen.stamp
}

func (t *target) carryOver() {
	t.UID, t.ResourceVersion, t.Stamp, t.ConfigMark = t.was.UID, t.was.ResourceVersion, t.was.Stamp, t.was.ConfigMark
	t.Healthy, t.settled = t.was.Healthy, true
}

func (p *AppPlan) compareOne(ctx context.Context, t *target, earlier []*target) (err error) {
	if p.untouched(t) {
		t.carryOver()
		return nil
	}
	if t.Late && p.isIdle() {
		return nil
	}
	if t.outgoing, err = t.unstructured(); err != nil {
		return err
	}
	var container *target // its Namespace or CRD, if that changes too
	if i := slices.IndexFunc(earlier, func(other *target) bool { return entryFor(other.Object).contains(entryFor(t.Object)) }); i >= 0 {
		container = earlier[i]
	}
	sender := p.senders[t.Implied]
	switch {
	case container != nil && container.step.Action == apply.Create:
		sender.noteAbsent(t.outgoing)
		p.setStep(t, apply.Create, nil, t.outgoing.Object)
		return nil
	case t.unserved || bytes.Contains(t.JSON, []byte(spec.Unknown)):
		p.sketch(t)
		return nil
	case t.Implied && p.api != p.cluster.client && p.onlyNeedsToExist(ctx, t):
		return nil
	}

	if t.live, err = sender.fetch(ctx, t.outgoing); err != nil {
		if err := p.cluster.ignoreMissing(ctx, t.outgoing.GroupVersionKind(), err); err != nil {
			return explain(err)
		}
	}
	switch {
	case t.live == nil && !t.changed() && expires(t.Object):
		t.carryOver()
		t.Healthy = true
		return nil
	case t.live == nil:
		p.resume(t)
	case isPaused(t.live):
		t.drift = &Drift{State: DriftPaused}
		return nil
	case t.live.GetDeletionTimestamp() != nil:
		p.setStep(t, apply.Create, nil, t.outgoing.Object)
		t.step.Reason = "the old one is being deleted, and has to be gone first"
		return nil
	default:
		if err := p.checkOwner(t); err != nil {
			return err
		}
		if err := p.tailor(ctx, t); err != nil {
			return err
		}
	}
	return p.dryRun(ctx, t, container, len(earlier) > 0)
}

// onlyNeedsToExist spares a ServiceAccount any right to a namespace that is there
// and is to get no labels.
func (p *AppPlan) onlyNeedsToExist(ctx context.Context, t *target) bool {
	if len(t.outgoing.GetLabels()) > 0 {
		return false
	}
	live, err := get(ctx, p.cluster.client, entryFor(t.Object))
	if err == nil {
		p.settle(t, live)
	}
	return err == nil
}

// expires reports whether an object is a Job that goes by itself once it is done.
// To make it again would run it for ever.
func expires(object spec.Object) bool {
	return object.ID.Is("Job") && bytes.Contains(object.JSON, []byte(`"ttlSecondsAfterFinished":`))
}

func (p *AppPlan) dryRun(ctx context.Context, t, container *target, hasEarlier bool) error {
	sender := p.senders[t.Implied]
	change, _, _, err := sender.Diff(ctx, t.outgoing, ssa.DiffOptions{})
	switch {
	case err == nil:
	case t.live != nil && apierrors.IsInvalid(err):
		return p.planAroundRefusal(ctx, t, err)
	case !p.mayPassLater(t, err, container, hasEarlier):
		return explain(err)
	case t.live != nil:
		p.sketch(t)
		return nil
	}
	if t.live == nil {
		p.setStep(t, apply.Create, nil, t.outgoing.Object)
		return nil
	}
	merged := sender.exchange(t.outgoing).merged
	t.changedBy = changedBy(t.live, merged)
	p.cluster.setWary(t.ID, !t.Implied && !ownFields(t.live).Equals(ownFields(merged)))
	differs := change.Action == ssa.ConfiguredAction || tiesDiffer(t.live, merged)
	if stripped := withoutStrayFields(merged); stripped != nil && !t.Implied {
		// The server puts back those that are only defaults.
		if err := p.api.Update(ctx, stripped, client.DryRunAll); err != nil {
			stripped = withoutStrayFields(merged)
		}
		merged, differs = stripped, !reflect.DeepEqual(presentable(t.live.Object), presentable(stripped.Object))
	}
	if t.grows != nil {
		p.planRecreation(t, "its claim template grows, which Kubernetes allows only in a new StatefulSet. Its pods and volumes stay")
	} else if differs {
		p.setStep(t, apply.Update, t.live.Object, merged.Object)
	} else {
		p.settle(t, t.live)
	}
	return nil
}

// mayPassLater reports whether a dry run may have failed only for want of what
// comes before the object. It is then run again just before it is applied.
func (p *AppPlan) mayPassLater(t *target, err error, container *target, hasEarlier bool) bool {
	if t.Late && !p.repairing && isWebhookDown(err) {
		return true
	}
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok && apierrors.IsNotFound(err) {
		if details := status.Status().Details; details != nil && details.Kind == "namespaces" {
			return p.claims().MakesNamespace(t.ID.Namespace)
		}
		return hasEarlier || p.claims().MakesKind(t.ID.Group, t.ID.Kind)
	}
	return container != nil && container.Defines != spec.ObjectID{} || hasEarlier && apierrors.IsForbidden(err)
}

func (p *AppPlan) setStep(t *target, action apply.Action, before, after map[string]any) {
	t.step = &apply.Step{
		Address: p.mask.Text(t.ID.String()), Action: action, Diff: p.showChange(before, after),
		Repair: !t.changed(), Identity: string(t.JSON),
	}
	switch {
	case t.step.Repair && action == apply.Create:
		t.step.Reason = "it was deleted in the cluster"
	case t.step.Repair:
		t.step.Reason = "it was changed in the cluster" + prefixed(", by ", t.changedBy)
	case t.was == nil && t.changedBy != "":
		t.step.Reason = "it is adopted from " + t.changedBy
	case t.rolls():
		t.step.Reason = "configuration that its pods read changes, so they are replaced"
	}
}

// sketch gives a step by what was last applied, without asking the server.
func (p *AppPlan) sketch(t *target) {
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
// be asked. It shows no drift, pruning or hooks.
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
