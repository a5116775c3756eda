package kube

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/windvane-dev/windvane/apply"
	"github.com/windvane-dev/windvane/apply/store"
	"github.com/windvane-dev/windvane/render/spec"
	"github.com/windvane-dev/windvane/secrets"
)

// App is one app to plan.
type App struct {
	// ID is the key of the app's record.
	ID   string
	Name string
	// Desired is nil if the app is to be removed.
	Desired *spec.DesiredApp
	Secrets []string
	// Claims returns the cluster's claims as of the latest commit.
	Claims func() *spec.Claims
}

// appRecord is the last applied render.
type appRecord struct {
	Objects []applied     `json:"objects"`
	Secrets []string      `json:"secrets"`
	Timeout time.Duration `json:"timeout"`
}

// applied is an object as it was sent, and what the server made of it.
type applied struct {
	spec.Object
	// Implied is set for the App's namespace, which is not in the inventory.
	Implied         bool   `json:"implied,omitempty"`
	UID             string `json:"uid"`
	ResourceVersion string `json:"resourceVersion"`
	Healthy         bool   `json:"healthy,omitempty"`
}

type objectKey struct {
	id      spec.ObjectID
	implied bool
}

func (a applied) key() objectKey { return objectKey{a.ID, a.Implied} }

func (a applied) unstructured() (*unstructured.Unstructured, error) {
	object := &unstructured.Unstructured{}
	if err := object.UnmarshalJSON(a.JSON); err != nil {
		// The decoder's error quotes the object.
		return nil, errors.New("its apiVersion or kind is malformed")
	}
	object.SetNamespace(a.ID.Namespace)
	if !a.Implied {
		// SetLabels would drop every label if one were null.
		labels, _, _ := unstructured.NestedNullCoercingStringMap(object.Object, "metadata", "labels")
		if labels == nil {
			labels = map[string]string{}
		}
		labels[managedLabel] = "true"
		object.SetLabels(labels)
	}
	return object, nil
}

func appKey(id string) string { return "app/" + id }

// target is one object of a plan.
type target struct {
	applied
	was *applied
	// step is nil if the object is already as it should be.
	step *apply.Step
	// settled is set once the object is known to be as it should be.
	settled bool
	// unserved is set if the server does not know the kind yet.
	unserved bool
	// status is what kstatus last said.
	status string
}

func (t *target) changed() bool { return t.was == nil || !bytes.Equal(t.was.JSON, t.JSON) }

func (t *target) fail(err error) error {
	if t.At.File == "" {
		return fmt.Errorf("%s: %w", t.ID, err)
	}
	return fmt.Errorf("%s: %s: %w", t.At, t.ID, err)
}

type appPlan struct {
	cluster *Cluster
	app     App
	record  appRecord
	mask    *secrets.Mask
	targets []*target
	senders map[bool]*sender // by whether the objects are implied
	prune   pruning
	// repairing is set if the targets are not all that the record holds.
	repairing bool
}

func newPlan(s *store.Store, app App) (*appPlan, error) {
	record, err := store.Get[appRecord](s, appKey(app.ID))
	p := &appPlan{app: app, record: record, mask: secrets.NewMask(app.Secrets, record.Secrets)}
	if app.Desired == nil {
		return p, err
	}
	if name := app.Desired.Namespace; name != "" {
		manifest, _ := json.Marshal(struct {
			APIVersion string        `json:"apiVersion"`
			Kind       string        `json:"kind"`
			Metadata   spec.Metadata `json:"metadata"`
		}{"v1", "Namespace", spec.Metadata{Name: name, Labels: app.Desired.NamespaceLabels}})
		p.targets = append(p.targets, &target{applied: applied{Object: spec.Object{ID: spec.NamespaceID(name), Version: "v1", JSON: manifest}, Implied: true}})
	}
	for _, object := range app.Desired.Objects {
		p.targets = append(p.targets, &target{applied: applied{Object: object}})
	}
	return p, err
}

// Plan compares an app with the cluster. It asks the server only about objects
// that changed since they were last applied, in Git or in the cluster.
func (c *Cluster) Plan(ctx context.Context, app App) (apply.Plan, error) {
	p, err := newPlan(c.store, app)
	if err != nil {
		return nil, err
	}
	p.cluster = c
	if err = p.resolveScopes(); err == nil {
		err = p.compare(ctx)
	}
	if err == nil {
		err = p.planPruning(ctx)
	}
	if err != nil {
		return nil, p.mask.Error(err)
	}
	return p, nil
}

// Repair restores the objects that were last applied, and does nothing else.
func (c *Cluster) Repair(ctx context.Context, app App) error {
	app.Desired = nil
	p, err := newPlan(c.store, app)
	if err != nil {
		return err
	}
	p.cluster, p.repairing = c, true
	for _, object := range p.record.Objects {
		if wanting := app.Claims().Wanting(object.ID); len(wanting) == 0 || slices.Contains(wanting, app.Name) {
			p.targets = append(p.targets, &target{applied: object})
		}
	}
	if err = p.compare(ctx); err == nil && len(p.Steps()) > 0 {
		err = c.inventory.update(ctx, func(owners) {})
	}
	if err == nil {
		err = errors.Join(p.send(ctx), p.save())
	}
	return p.mask.Error(err)
}

// resolveScopes asks the server which custom kinds have no namespace.
func (p *appPlan) resolveScopes() error {
	var errs []error
	type answer struct {
		mapping *meta.RESTMapping
		err     error
	}
	answers := map[entry]answer{}
	for _, t := range p.targets {
		kind := entry{ObjectID: spec.ObjectID{Group: t.ID.Group, Kind: t.ID.Kind}, Version: t.Version}
		got, asked := answers[kind]
		if !asked {
			got.mapping, got.err = p.cluster.client.RESTMapper().RESTMapping(kind.gvk().GroupKind(), t.Version)
			answers[kind] = got
		}
		switch {
		case meta.IsNoMatchError(got.err) && p.app.Claims().MakesKind(t.ID.Group, t.ID.Kind):
			t.unserved = true
		case meta.IsNoMatchError(got.err):
			errs = append(errs, t.fail(fmt.Errorf("the cluster has no kind %s in %s. Correct apiVersion and kind, or install its CRD", t.ID.Kind, kind.gvk().GroupVersion())))
		case got.err != nil:
			return got.err
		case got.mapping.Scope.Name() == meta.RESTScopeNameRoot && t.ID.Namespace != "":
			t.ID.Namespace = ""
			if conflicts := p.app.Claims().Conflicts(t.Object); len(conflicts) > 0 {
				errs = append(errs, conflicts)
			}
		}
	}
	return errors.Join(errs...)
}

func (p *appPlan) Steps() []apply.Step {
	var steps []apply.Step
	defined := map[spec.ObjectID]bool{}
	for _, t := range p.targets {
		defined[t.ID] = defined[t.ID] || !t.Implied && t.step != nil
	}
	for _, t := range p.targets {
		if t.step != nil && (!t.Implied || !defined[t.ID]) {
			steps = append(steps, *t.step)
		}
	}
	return append(steps, p.prune.steps...)
}

func (p *appPlan) Discard() {}

func (p *appPlan) Do(ctx context.Context) error {
	if err := p.do(ctx); err != nil {
		return p.mask.Error(err)
	}
	if p.prune.deferred != "" {
		return p.prune.deferred
	}
	return nil
}

func (p *appPlan) do(ctx context.Context) error {
	if err := p.own(ctx); err != nil {
		return err
	}
	err := p.send(ctx)
	if err == nil {
		err = p.doPruning(ctx)
	}
	if err == nil && p.app.Desired != nil && p.app.Desired.Wait {
		// The wait may be long, and what was sent must outlast a crash in it.
		if slices.ContainsFunc(p.targets, func(t *target) bool { return !t.Healthy }) {
			err = p.save()
		}
		if err == nil {
			err = p.await(ctx, p.targets)
		}
	}
	return errors.Join(err, p.save())
}

// own adds the objects to the inventory, which comes before applying them.
func (p *appPlan) own(ctx context.Context) error {
	var entries []entry
	for _, t := range p.targets {
		if !t.Implied {
			entries = append(entries, entryFor(t.Object))
		}
	}
	listed := p.cluster.inventory.current()[p.app.Name]
	trial := owners{p.app.Name: listed}
	if trial.add(p.app.Name, true, entries...); slices.Equal(trial[p.app.Name], listed) && len(p.Steps()) == 0 {
		return nil
	}
	return p.cluster.inventory.update(ctx, func(o owners) { o.add(p.app.Name, true, entries...) })
}

// save records what is known to be applied, and keeps the record of all else
// that the app still owns.
func (p *appPlan) save() error {
	next := appRecord{Secrets: p.app.Secrets, Timeout: p.timeout()}
	done := map[objectKey]bool{}
	for _, t := range p.targets {
		if t.settled {
			next.Objects, done[t.key()] = append(next.Objects, t.applied), true
		}
	}
	owned := map[spec.ObjectID]bool{}
	for _, e := range p.cluster.inventory.current()[p.app.Name] {
		owned[e.ObjectID] = true
	}
	for _, object := range p.record.Objects {
		if !done[object.key()] && owned[object.ID] && !object.Implied {
			next.Objects, next.Secrets = append(next.Objects, object), slices.Concat(p.record.Secrets, p.app.Secrets)
		}
	}
	if p.repairing {
		next.Secrets = p.record.Secrets
	}
	next.Secrets = slices.Compact(slices.Sorted(slices.Values(next.Secrets)))
	if len(next.Objects) == 0 && p.app.Desired == nil {
		return p.cluster.store.Delete(appKey(p.app.ID))
	}
	if reflect.DeepEqual(next, p.record) {
		return nil
	}
	p.record = next
	return store.Put(p.cluster.store, appKey(p.app.ID), next)
}

func (p *appPlan) timeout() time.Duration {
	if p.app.Desired != nil {
		return p.app.Desired.Timeout
	}
	return cmp.Or(p.record.Timeout, spec.DefaultRelease().Timeout)
}
