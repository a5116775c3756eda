package kube

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/windvane-dev/windvane/apply"
	"github.com/windvane-dev/windvane/render/spec"
)

// isPrecious reports whether deleting an object takes data, or other objects, with it.
func isPrecious(id spec.ObjectID) bool {
	return id.Is("Namespace", "PersistentVolume", "PersistentVolumeClaim", "StatefulSet", "CustomResourceDefinition")
}

// helmPolicyAnnotation is also put on live objects, which Helm then keeps.
const helmPolicyAnnotation = "helm.sh/resource-policy"

var systemNamespaces = []string{"default", "kube-system", "kube-public", "kube-node-lease", systemNamespace}

// stray is an object that an app owns and no longer defines.
type stray struct {
	entry
	// heir is the app that gets it, or kept is why it stays with no owner.
	heir, kept string
	// live is set if it is to be deleted.
	live   *unstructured.Unstructured
	paused bool
}

type pruning struct {
	strays   []*stray
	steps    []apply.Step
	deferred apply.Waiting
}

// heir is the app that still needs an object: one that defines it, or has
// objects inside it.
func heir(e entry, app string, claims *spec.Claims, inventory owners) string {
	needing := claims.Wanting(e.ObjectID)
	if len(needing) == 0 && e.ObjectID == spec.NamespaceID(e.Name) {
		needing = claims.InNamespace(e.Name)
	} else if len(needing) == 0 && e.Defines != (spec.ObjectID{}) {
		needing = claims.OfKind(e.Defines.Group, e.Defines.Kind)
	}
	switch {
	case slices.Contains(needing, app):
		return app
	case len(needing) > 0:
		return needing[0]
	}
	return inventory.using(e, app)
}

func (p *AppPlan) planPruning(ctx context.Context) error {
	inventory, claims := p.cluster.inventory.current(), p.claims()
	desired := map[spec.ObjectID]bool{}
	for _, e := range p.entries() {
		desired[e.ObjectID] = true
	}
	var doomed []*stray
	survivors, losses := 0, 0
	for _, e := range inventory[p.app.Name] {
		if desired[e.ObjectID] {
			if !e.Derived {
				survivors++
			}
			continue
		}
		switch s := (&stray{entry: e, heir: heir(e, p.app.Name, claims, inventory)}); {
		case s.heir == p.app.Name:
		case s.heir != "":
			p.prune.strays = append(p.prune.strays, s)
		case p.release.back && isPrecious(e.ObjectID):
			// A rollback destroys no data. The next release decides.
		case len(claims.Unsure) > 0:
			p.prune.deferred = apply.Waiting(fmt.Sprintf("%s is not pruned while the objects of %s are not known: it may have moved there", p.mask.Text(e.String()), claims.Unsure[0]))
		default:
			p.prune.strays, doomed = append(p.prune.strays, s), append(doomed, s)
			if !e.Derived {
				losses++
			}
		}
	}
	if err := p.spare(ctx, doomed); err != nil {
		return err
	}

	// Renaming an app's one object is not the end of the app.
	everything := p.desired == nil || !p.release.back && (survivors == 0 && losses > 1 ||
		losses > 0 && !slices.ContainsFunc(p.desired.Objects, func(object spec.Object) bool { return !object.Derived }))
	p.prune.strays = slices.DeleteFunc(p.prune.strays, func(s *stray) bool {
		if s.paused {
			p.prune.deferred = waitingOnPause(p.mask.Text(s.String()))
		}
		return s.paused
	})
	for _, s := range p.prune.strays {
		step := apply.Step{Address: p.mask.Text(s.String())}
		switch {
		case s.heir != "":
			step.Action, step.Reason = apply.Update, "it stays, and now belongs to app "+s.heir
		case s.kept != "":
			step.Action, step.Reason = apply.Forget, "it stays: "+s.kept
		case s.live == nil || s.live.GetDeletionTimestamp() != nil:
			continue
		default:
			step.Action, step.Identity = apply.Delete, string(s.live.GetUID())
			step.Destructive = everything && !s.Derived || isPrecious(s.ObjectID)
		}
		p.prune.steps = append(p.prune.steps, step)
	}
	return nil
}

// spare looks at each object that nothing wants for a reason to leave it be.
func (p *AppPlan) spare(ctx context.Context, doomed []*stray) error {
	if len(doomed) == 0 {
		return nil
	}
	neighbours, err := p.cluster.inventory.neighbours(ctx)
	if err != nil {
		return err
	}
	err = each(doomed, func(s *stray) (err error) {
		if s.live, err = p.find(ctx, s.entry); err != nil {
			return fmt.Errorf("%s: %w", s.ObjectID, err)
		}
		if s.live != nil {
			s.kept, s.paused = reasonToKeep(s, neighbours), isPaused(s.live)
			p.cluster.expect(p.app.Name, s.ObjectID)
		}
		return nil
	})
	for _, s := range doomed {
		if i := slices.IndexFunc(doomed, func(inner *stray) bool { return inner.kept != "" && s.contains(inner.entry) }); i >= 0 && s.live != nil {
			s.kept = p.mask.Text(doomed[i].String()) + " would go with it"
		}
		s.paused = s.paused || slices.ContainsFunc(doomed, func(inner *stray) bool { return inner.paused && s.contains(inner.entry) })
	}
	return err
}

func reasonToKeep(s *stray, neighbours map[string]owners) string {
	for _, cluster := range slices.Sorted(maps.Keys(neighbours)) {
		if app := neighbours[cluster].using(s.entry, ""); app != "" {
			return fmt.Sprintf("app %s of cluster %s uses it", app, cluster)
		}
	}
	switch {
	case s.Keep || s.live.GetAnnotations()[spec.PruneAnnotation] == "false":
		return "pruning is off for it"
	case s.live.GetAnnotations()[helmPolicyAnnotation] == "keep":
		return "it has the annotation " + helmPolicyAnnotation + ": keep"
	case s.ObjectID == spec.NamespaceID(s.Name) && slices.Contains(systemNamespaces, s.Name):
		return "the cluster needs it"
	case !slices.ContainsFunc(s.live.GetManagedFields(), func(fields metav1.ManagedFieldsEntry) bool { return fields.Manager == fieldManager }) &&
		s.live.GetLabels()[managedLabel] == "":
		return "it is not the one that Windvane applied"
	}
	return ""
}

// deletionWave puts custom resources before the controllers that finalize them,
// and last what contains other objects.
func deletionWave(s *stray) int {
	switch {
	case s.ObjectID == spec.NamespaceID(s.Name), s.Defines != spec.ObjectID{}:
		return 2
	case s.IsCustom():
		return 0
	}
	return 1
}

func (p *AppPlan) doPruning(ctx context.Context) error {
	var released []*stray
	waves := make([][]*stray, 3)
	for _, s := range p.prune.strays {
		// One object can have two IDs, where two API groups serve it.
		if s.live == nil || s.kept != "" || slices.ContainsFunc(p.targets, func(t *target) bool { return !t.Implied && t.UID == string(s.live.GetUID()) }) {
			released = append(released, s)
		} else {
			waves[deletionWave(s)] = append(waves[deletionWave(s)], s)
		}
	}
	var err error
	for _, wave := range waves {
		if err == nil {
			err = each(wave, func(s *stray) error { return p.delete(ctx, s) })
			released = append(released, slices.DeleteFunc(wave, func(s *stray) bool { return s.live != nil })...)
		}
	}
	return errors.Join(err, p.disown(ctx, released))
}

// delete clears s.live once the object is no longer the app's concern. For an
// app that is being removed it waits, since what the app needs goes next.
func (p *AppPlan) delete(ctx context.Context, s *stray) error {
	if claims := p.claims(); len(claims.Unsure) > 0 || heir(s.entry, p.app.Name, claims, p.cluster.inventory.current()) != "" {
		return apply.ErrPlanAgain
	}
	p.cluster.doubt(s.ObjectID)
	err := ignoreAbsent(p.api.Delete(ctx, s.live, client.Preconditions{UID: new(s.live.GetUID())}, inBackground))
	if err == nil && p.desired == nil {
		err = p.awaitGone(ctx, s.live)
	}
	if err != nil {
		return fmt.Errorf("delete %s: %w", s.ObjectID, err)
	}
	s.live = nil
	return nil
}

// disown takes objects out of the app's inventory, and puts each that has an
// heir into the heir's, in one write.
func (p *AppPlan) disown(ctx context.Context, strays []*stray) error {
	if len(strays) == 0 {
		return nil
	}
	err := p.cluster.inventory.update(ctx, func(o owners) {
		for _, s := range strays {
			if o.drop(p.app.Name, s.ObjectID); s.heir != "" {
				o.add(s.heir, false, s.entry)
			}
		}
	})
	p.cluster.mu.Lock()
	defer p.cluster.mu.Unlock()
	for _, s := range strays {
		if s.heir != "" {
			p.cluster.handovers[s.heir]++
		} else {
			delete(p.cluster.sightings, s.ObjectID)
		}
	}
	return err
}
