package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/windvane-dev/windvane/apply"
	"github.com/windvane-dev/windvane/render/spec"
)

var inBackground = client.PropagationPolicy(metav1.DeletePropagationBackground)

// planAroundRefusal deals with an update that the server finds invalid.
func (p *AppPlan) planAroundRefusal(ctx context.Context, t *target, refusal error) error {
	if err := p.checkAsNew(ctx, t.outgoing, refusal); err != nil {
		return err
	}
	if hasRivalFields(t.live) && !t.Implied {
		if passes, err := p.passesWhole(ctx, t); err != nil {
			return err
		} else if passes {
			// It clashes only with fields that go once they are taken over.
			t.changedBy = changedBy(t.live, t.outgoing)
			p.setStep(t, apply.Update, t.live.Object, t.outgoing.Object)
			return nil
		}
	}
	if t.outgoing.GetAnnotations()[spec.RecreateAnnotation] != "true" {
		return fmt.Errorf(`%w. This cannot change in place: undo it, rename the object, or annotate it with %s: "true"`, explain(refusal), spec.RecreateAnnotation)
	}
	t.grows = nil
	p.planRecreation(t, "a field changes that cannot change in place")
	return nil
}

// checkAsNew returns nil if the server, which has refused an update, would take the same object as
// a new one. Only then is the change to blame, and not a typo.
func (p *AppPlan) checkAsNew(ctx context.Context, object *unstructured.Unstructured, refusal error) error {
	err := p.api.Create(ctx, object.DeepCopy(), client.DryRunAll, client.FieldValidation(metav1.FieldValidationStrict))
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return explain(cmp.Or(err, refusal))
}

// passesWhole reports whether the object may replace the live one, strays and all.
func (p *AppPlan) passesWhole(ctx context.Context, t *target) (bool, error) {
	whole := t.outgoing.DeepCopy()
	whole.SetResourceVersion(t.live.GetResourceVersion())
	err := p.api.Update(ctx, whole, client.DryRunAll)
	if apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsForbidden(err) {
		return false, nil
	}
	return err == nil, err
}

func (p *AppPlan) planRecreation(t *target, reason string) {
	before := t.live
	if t.was != nil && t.changed() {
		// The live one has defaults that the new one would seem to lack.
		before, _ = t.was.unstructured()
	}
	after, _ := t.unstructured() // both have been decoded before
	p.setStep(t, apply.Replace, before.Object, after.Object)
	t.step.Reason, t.step.Destructive = reason, isPrecious(t.ID)
	t.step.Identity += string(t.live.GetUID())
}

// clear deletes an object that is to be made anew.
func (p *AppPlan) clear(ctx context.Context, t *target) error {
	if t.grows == nil {
		return p.deleteAndAwait(ctx, t.live, inBackground)
	}
	if err := p.growClaims(ctx, t); err != nil {
		return err
	}
	return p.deleteAndAwait(ctx, t.live, client.PropagationPolicy(metav1.DeletePropagationOrphan))
}

func (p *AppPlan) deleteAndAwait(ctx context.Context, live *unstructured.Unstructured, how client.DeleteOption) error {
	if err := p.api.Delete(ctx, live, client.Preconditions{UID: new(live.GetUID())}, how); ignoreAbsent(err) != nil {
		return err
	}
	return p.awaitGone(ctx, live)
}

func (p *AppPlan) awaitGone(ctx context.Context, old *unstructured.Unstructured) error {
	kind := old.GroupVersionKind()
	e := entry{ObjectID: idOf(kind, old), Version: kind.Version}
	var finalizers []string
	err := p.poll(ctx, func(slow bool) (bool, error) {
		live, err := p.find(ctx, e)
		if err != nil || live == nil {
			return true, err
		}
		if finalizers = live.GetFinalizers(); slow {
			p.waiting("waits for %s to be deleted", e.ObjectID)
		}
		return live.GetUID() != old.GetUID(), nil
	})
	if errors.Is(err, errTimeout) {
		return fmt.Errorf("it is still being deleted after %s. Look at what should clear its finalizers %v", p.settings.Timeout, finalizers)
	}
	return err
}

func (t *target) isTerminating() bool {
	return t.step != nil && t.live != nil && t.live.GetDeletionTimestamp() != nil
}

// awaitTerminating waits for the objects that are to be made again once they are gone.
func (p *AppPlan) awaitTerminating(ctx context.Context) (waited bool, err error) {
	terminating := slices.DeleteFunc(slices.Clone(p.targets), func(t *target) bool { return !t.isTerminating() })
	return len(terminating) > 0, each(terminating, func(t *target) error {
		if err := p.awaitGone(ctx, t.live); err != nil {
			return t.fail(err)
		}
		return nil
	})
}
