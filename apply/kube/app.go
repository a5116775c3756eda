package kube

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/windvane-dev/windvane/apply"
	"github.com/windvane-dev/windvane/apply/kubeclient"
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
	// Revision is the commit that Desired is from.
	Revision string
	// ReportDrift leaves what was changed by hand as it is.
	ReportDrift bool
	// RollBackTo is the ID of a stored release to apply in place of Desired.
	RollBackTo string
	// Preview is set if the plan is only to be shown, so that nothing may be stored.
	Preview bool
	// Log takes what is worth keeping, Waiting what holds a run up, and Progress how far it has come.
	Log, Waiting, Progress func(text string)
}

// target is one object of a plan.
type target struct {
	applied
	was *applied
	// live is the object as the plan found it, and outgoing as it is to be sent.
	live, outgoing *unstructured.Unstructured
	// step is nil if nothing is to be done to the object.
	step *apply.Step
	// settled is set once the object is known to be as it should be.
	settled bool
	// drift is set if it is known not to be, and is left so.
	drift *Drift
	// changedBy names who has changed it in the cluster, if that is known.
	changedBy string
	// unserved is set if the server does not know the kind yet.
	unserved bool
	// autoscaled is set if its replicas were left to an autoscaler, which may go.
	autoscaled bool
	// grows has the claims to enlarge, if it is a StatefulSet.
	grows []growth
	// status says why it is not healthy, and trouble what its pods or volumes add to that.
	status, trouble string
}

func (t *target) changed() bool {
	return t.was == nil || t.was.Superseded || !bytes.Equal(t.was.JSON, t.JSON) || !maps.Equal(t.was.Config, t.Config)
}

func (t *target) fail(err error) error {
	if t.At.File == "" {
		return fmt.Errorf("%s: %w", t.ID, err)
	}
	return fmt.Errorf("%s: %s: %w", t.At, t.ID, err)
}

// AppPlan is the plan of an app unit.
type AppPlan struct {
	cluster *Cluster
	store   *store.Store
	// api acts as the app's ServiceAccount, if it has one.
	api    *kubeclient.Client
	app    App
	record appRecord

	// desired is the App's, with its chart rendered, or else a stored release.
	desired  *spec.DesiredApp
	secrets  []string
	mask     *secrets.Mask
	settings settings
	releases releases
	release  releasePlan

	targets  []*target
	senders  map[bool]*sender // by whether the objects are implied
	prune    pruning
	warnings []string
	// superseded has the objects that this plan has begun to change or delete.
	superseded map[spec.ObjectID]bool
	// intents take the place of their objects' records until those are settled.
	intents []applied

	// repairing is set if the targets are those of the record, and hinted if only
	// the ones that a watch gives reason to doubt are compared.
	repairing, hinted bool
	inRoom            atomic.Bool
}

func newPlan(s *store.Store, app App) (*AppPlan, error) {
	record, err := store.Get[appRecord](s, appKey(app.ID))
	p := &AppPlan{store: s, app: app, record: record, settings: record.Settings, releases: record.Releases}
	p.settings.Timeout = cmp.Or(p.settings.Timeout, spec.DefaultRelease().Timeout)
	p.aim(app.Desired, app.Secrets)
	return p, err
}

func (c *Cluster) newPlan(app App) (*AppPlan, error) {
	p, err := newPlan(c.store, app)
	if p.cluster = c; p.record.Cluster != c.inventory.clusterUID {
		p.record, p.releases = appRecord{}, releases{}
	}
	return p, err
}

// recordedPlan has only what was last applied, and acts as the account that did it.
func (c *Cluster) recordedPlan(app App) (*AppPlan, error) {
	app.Desired, app.RollBackTo = nil, ""
	p, err := c.newPlan(app)
	if err == nil {
		p.api, err = c.client.As(p.settings.ServiceAccount)
	}
	return p, err
}

// aim sets what the plan is to reach.
func (p *AppPlan) aim(desired *spec.DesiredApp, secretValues []string) {
	p.desired, p.secrets, p.mask, p.targets = desired, secretValues, secrets.NewMask(secretValues, p.record.Secrets), nil
	if desired == nil {
		return
	}
	p.settings = settings{desired.Namespace, desired.ServiceAccount, desired.Timeout, desired.Adopt, desired.HideValues}
	if desired.Namespace != "" {
		p.targets = append(p.targets, namespaceTarget(desired))
	}
	for _, object := range desired.Objects {
		p.targets = append(p.targets, &target{applied: applied{Object: object}})
	}
}

// claims are the cluster's, with the app's own as this plan has them.
func (p *AppPlan) claims() *spec.Claims {
	if p.desired == p.app.Desired {
		return p.app.Claims()
	}
	return p.app.Claims().Replacing(p.app.Name, p.desired)
}

// Plan compares an app with the cluster. It asks the server only about objects
// that changed since they were last applied, in Git or in the cluster.
func (c *Cluster) Plan(ctx context.Context, app App) (*AppPlan, error) {
	if err := c.room.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	p, err := c.newPlan(app)
	if p.inRoom.Store(true); err != nil {
		p.leaveRoom()
		return nil, err
	}
	for _, part := range []func(context.Context) error{p.chooseRelease, p.resolveScopes, p.compare, p.planPruning, p.planRelease, p.keepRender} {
		if err := part(ctx); err != nil {
			p.leaveRoom()
			return nil, p.failed(ctx, err)
		}
	}
	p.noteDrift()
	return p, nil
}

// resolveScopes asks the server which custom kinds have no namespace.
func (p *AppPlan) resolveScopes(context.Context) error {
	var errs []error
	type answer struct {
		mapping *meta.RESTMapping
		err     error
	}
	answers, claims := map[entry]answer{}, p.claims()
	for _, t := range p.targets {
		kind := entry{ObjectID: spec.ObjectID{Group: t.ID.Group, Kind: t.ID.Kind}, Version: t.Version}
		got, asked := answers[kind]
		if !asked {
			got.mapping, got.err = p.cluster.client.RESTMapper().RESTMapping(kind.gvk().GroupKind(), t.Version)
			answers[kind] = got
		}
		switch {
		case meta.IsNoMatchError(got.err) && claims.MakesKind(t.ID.Group, t.ID.Kind):
			t.unserved = true
		case meta.IsNoMatchError(got.err):
			errs = append(errs, t.fail(fmt.Errorf("the cluster has no kind %s in %s. Correct apiVersion and kind, or install its CRD", t.ID.Kind, kind.gvk().GroupVersion())))
		case got.err != nil:
			return got.err
		case got.mapping.Scope.Name() == meta.RESTScopeNameRoot && t.ID.Namespace != "":
			t.ID.Namespace = ""
			if conflicts := claims.Conflicts(t.Object); len(conflicts) > 0 {
				errs = append(errs, conflicts)
			}
		}
	}
	return errors.Join(errs...)
}

// Steps are in the order in which they are done.
func (p *AppPlan) Steps() []apply.Step {
	steps := slices.Concat(p.release.downgrade, p.hookSteps(p.release.before))
	defined := map[spec.ObjectID]bool{}
	for _, t := range p.targets {
		defined[t.ID] = defined[t.ID] || !t.Implied && t.step != nil
	}
	early, late := p.phases()
	for _, t := range early {
		if t.step != nil && (!t.Implied || !defined[t.ID]) {
			for _, claim := range t.grows {
				steps = append(steps, claim.step)
			}
			steps = append(steps, *t.step)
		}
	}
	steps = slices.Concat(steps, p.prune.steps, p.hookSteps(p.release.after))
	for _, t := range late {
		if t.step != nil {
			steps = append(steps, *t.step)
		}
	}
	for i := 0; p.release.back && i < len(steps); i++ {
		steps[i].Repair = true
	}
	return steps
}

// App is what the plan aims at: with its chart rendered, or a stored release.
func (p *AppPlan) App() *spec.DesiredApp { return p.desired }

// Warnings are what a reviewer should know beside the steps.
func (p *AppPlan) Warnings() []string { return p.warnings }

func (p *AppPlan) warnf(format string, args ...any) {
	p.warnings = append(p.warnings, p.mask.Text(fmt.Sprintf(format, args...)))
}

// Discard implements [apply.Plan].
func (p *AppPlan) Discard() { p.leaveRoom() }

// leaveRoom lets another app be planned. It comes before any wait for the cluster to act.
func (p *AppPlan) leaveRoom() {
	if p.inRoom.Swap(false) {
		p.cluster.room.Release(1)
	}
}
