package kube

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/Masterminds/semver/v3"
	corev1 "k8s.io/api/core/v1"

	"github.com/windvane-dev/windvane/apply"
	"github.com/windvane-dev/windvane/apply/store"
	"github.com/windvane-dev/windvane/render/spec"
)

// Release names one set of an app's objects and hooks, at one version.
type Release struct {
	ID      string `json:"id"`
	Version string `json:"version"`
	// Chart is a digest of the inputs of its chart, if it has one.
	Chart string `json:"chart,omitempty"`
}

func (r Release) String() string { return cmp.Or(r.Version, "release "+r.ID[:min(len(r.ID), 8)]) }

// releases is an app's history, as far as it bears on what to do next.
type releases struct {
	// Begun is set before the first change, and Installed once there is something
	// to upgrade: a release has finished, or the app was there already.
	Begun     bool `json:"begun"`
	Installed bool `json:"installed"`
	// Running is the last whose objects were sent, and From the one that it replaced.
	Running Release `json:"running"`
	From    Release `json:"from"`
	// Finished is set once Running has been healthy, and its hooks have run.
	Finished bool `json:"finished"`
	// Commit brought Running, at the time Since.
	Commit string    `json:"commit"`
	Since  time.Time `json:"since"`
	// Revision counts the releases, as Helm does.
	Revision int `json:"revision"`
	// Ran has the hooks that have succeeded, and those that have been cleared away, since a release last began or finished.
	Ran []string `json:"ran"`
	// Farewell are the pre-delete hooks of Running.
	Farewell []spec.Hook `json:"farewell"`

	// Good is the last that proved itself, and Earlier the one before it. Both are
	// stored whole; GoodContent is a digest of the first.
	Good        Release `json:"good"`
	GoodContent string  `json:"goodContent"`
	Earlier     Release `json:"earlier"`
	// Rejected is an attempt that was rolled back, and Rejection says why.
	Rejected  string `json:"rejected"`
	Rejection string `json:"rejection"`
}

// releasePlan is what a plan does beyond its objects.
type releasePlan struct {
	from, to Release
	// back is set if the plan returns to a stored release, and rejection if it does
	// so because the one in Git failed.
	back      bool
	rejection string
	// render is a chart's, if it is yet to be stored.
	render        *chartRender
	downgrade     []apply.Step
	before, after []hookRun
	// postponed is set if the release has last hooks, and cannot prove itself yet.
	postponed bool
}

type storedRelease struct {
	Release Release         `json:"release"`
	App     spec.DesiredApp `json:"app"`
	Secrets []string        `json:"secrets"`
}

func releaseKey(app, id string) string { return appKey(app) + "/release/" + id }

// Standing is what an operator's rollback of an app goes by.
type Standing struct {
	// Fallback is the last good release before the one that runs. It may have no ID.
	Fallback Release
	// Proven is set if the one that runs has been healthy. Commit brought it, at
	// the time Since.
	Proven bool
	Commit string
	Since  time.Time
}

// StandingOf takes the ID of an app.
func StandingOf(s *store.Store, id string) (Standing, error) {
	record, err := store.Get[appRecord](s, appKey(id))
	r := record.Releases
	standing := Standing{Fallback: r.Good, Proven: r.Running.ID == r.Good.ID, Commit: r.Commit, Since: r.Since}
	if standing.Proven {
		standing.Fallback = r.Earlier
	}
	return standing, err
}

// chooseRelease settles what is to be applied: what Git asks for, or a stored release.
func (p *AppPlan) chooseRelease(ctx context.Context) (err error) {
	if p.app.RollBackTo != "" {
		return p.goBack(p.app.RollBackTo)
	}
	if p.api, err = p.cluster.client.As(p.settings.ServiceAccount); err != nil || p.desired == nil {
		return err
	}
	if p.desired.Chart != nil {
		if err := p.renderChart(ctx); err != nil {
			return err
		}
	}
	p.release.to.ID, p.release.to.Version = p.digest(p.desired.Release, p.desired.Version), p.desired.Version
	if p.rollsBack() && p.releases.Rejected == p.attempt() {
		p.release.rejection = p.releases.Rejection
		p.warnf("%s", p.release.rejection)
		return p.goBack(p.releases.Good.ID)
	}
	return nil
}

func (p *AppPlan) digest(parts ...string) string {
	return p.store.Key().Digest("release", parts...)[:20]
}

// attempt changes with all that could make a rejected release succeed.
func (p *AppPlan) attempt() string {
	parts := []string{p.release.to.ID, p.desired.Timeout.String(), fmt.Sprint(p.desired.Wait)}
	for _, object := range p.desired.Objects {
		parts = append(parts, object.Condition)
	}
	return p.digest(parts...)
}

func (p *AppPlan) goBack(id string) error {
	stored, err := store.Get[*storedRelease](p.store, releaseKey(p.app.ID, id))
	if err != nil {
		return err
	}
	if stored == nil {
		return errors.New("the release to go back to is no longer stored. Resume the app, and revert the change in Git")
	}
	if p.app.Desired != nil {
		// Limits that have been set since hold for it too.
		stored.App.ServiceAccount = p.app.Desired.ServiceAccount
	}
	p.aim(&stored.App, stored.Secrets)
	p.release.to, p.release.back = stored.Release, true
	p.api, err = p.cluster.client.As(p.settings.ServiceAccount)
	return err
}

// canProve reports whether the app's health says anything of its release.
func (p *AppPlan) canProve() bool {
	return !p.desired.Stopped && !p.desired.SupportMode && p.desired.Excused == ""
}

// rollsBack reports whether a release that has failed gives way to a good one. To
// stop the app itself, or to put it in support mode, is to ask for the one in Git.
func (p *AppPlan) rollsBack() bool {
	app, good := p.desired, p.releases.Good.ID
	return app != nil && app.Rollback && !app.Stopped && !app.SupportMode && !p.release.back && good != "" && good != p.release.to.ID
}

// planRelease adds what goes with a change of release: its hooks, and a hold if
// the version goes down.
func (p *AppPlan) planRelease(context.Context) error {
	r, plan := &p.releases, &p.release
	if p.desired == nil {
		if slices.ContainsFunc(p.prune.steps, func(step apply.Step) bool { return step.Action == apply.Delete }) {
			plan.from = r.Running
			plan.before = p.hooksAt(spec.PreDelete, r.Farewell)
		}
		return nil
	}
	if !r.Begun {
		r.Begun, r.Installed = true, r.Installed || p.alreadyRuns()
	}
	isNew := r.Running.ID != plan.to.ID
	if plan.from = r.From; isNew {
		plan.from = r.Running
	}
	if plan.back {
		return nil
	}
	before, after := spec.PreUpgrade, spec.PostUpgrade
	if !r.Installed {
		before, after = spec.PreInstall, spec.PostInstall
	}
	if isNew {
		plan.before = p.hooksAt(before, p.desired.Hooks)
	}
	if isNew || !r.Finished {
		plan.after = p.hooksAt(after, p.desired.Hooks)
	}
	if plan.postponed = plan.after != nil && !p.canProve(); plan.postponed {
		plan.after = nil
	}
	running, runningErr := semver.NewVersion(r.Running.Version)
	wanted, wantedErr := semver.NewVersion(plan.to.Version)
	if runningErr == nil && wantedErr == nil && wanted.LessThan(running) {
		plan.downgrade = []apply.Step{{
			Address: "version", Action: apply.Update, Destructive: true, Identity: r.Running.Version + " " + plan.to.Version,
			Reason: p.mask.Text(fmt.Sprintf("it goes down from %s to %s, which may not read what %[1]s has written", r.Running.Version, plan.to.Version)),
		}}
	}
	return nil
}

// alreadyRuns reports whether something else has installed the app: a workload of
// it exists or, if it has none, every object does.
func (p *AppPlan) alreadyRuns() bool {
	exists := func(t *target) bool { return t.live != nil && t.live.GetDeletionTimestamp() == nil }
	own := slices.DeleteFunc(slices.Clone(p.targets), func(t *target) bool { return t.Implied || t.Derived })
	if workloads := slices.DeleteFunc(slices.Clone(own), func(t *target) bool { return !t.ID.Is(workloadKinds...) }); len(workloads) > 0 {
		return slices.ContainsFunc(workloads, exists)
	}
	return len(own) > 0 && !slices.ContainsFunc(own, func(t *target) bool { return !exists(t) })
}

// begin records the intent to change the objects.
func (p *AppPlan) begin() error {
	p.superseded = map[spec.ObjectID]bool{}
	for _, t := range p.targets {
		p.superseded[t.ID] = p.superseded[t.ID] || t.changed() && !t.settled
		if intent, needed := t.intent(); needed {
			p.intents = append(p.intents, intent)
		}
	}
	for _, s := range p.prune.strays {
		p.superseded[s.ObjectID] = true
	}
	if r := &p.releases; p.desired != nil && r.Running.ID != p.release.to.ID {
		r.From, r.Running, r.Finished, r.Revision, r.Ran = r.Running, p.release.to, false, r.Revision+1, nil
		r.Commit, r.Since = p.app.Revision, time.Now().UTC().Truncate(time.Millisecond)
		r.Farewell = slices.DeleteFunc(slices.Clone(p.desired.Hooks), func(hook spec.Hook) bool { return !slices.Contains(hook.Points, spec.PreDelete) })
	}
	return p.save()
}

// prove waits for the release to be healthy, and runs its last hooks. Its late objects
// come after those, since a hook may be what puts their webhook in order.
func (p *AppPlan) prove(ctx context.Context) error {
	early, late := p.phases()
	judged := p.desired.Wait && p.desired.Excused == ""
	if judged {
		if err := p.await(ctx, early); err != nil {
			return err
		}
	}
	if p.heldBack() == "" {
		if err := p.runHooks(ctx, p.release.after); err != nil {
			return err
		}
	}
	if len(late) == 0 || p.isIdle() {
		return nil
	}
	if err := p.sendLate(ctx, late); err != nil || !judged {
		return err
	}
	return p.await(ctx, late)
}

// verdict is an error that tells against the release itself, and not against the
// way to the cluster.
type verdict struct{ error }

func (v verdict) Unwrap() error { return v.error }

// reject gives up a release that has failed, if the app is to be rolled back.
func (p *AppPlan) reject(ctx context.Context, cause error) error {
	if !errors.As(cause, new(verdict)) || !p.rollsBack() {
		return cause
	}
	p.releases.Rejected = p.attempt()
	p.releases.Rejection = fmt.Sprintf("%s was rolled back to %s, and is not tried again until it changes: %s", p.release.to, p.releases.Good, p.conceal(cause))
	p.announce(ctx, corev1.EventTypeWarning, "Failed", p.conceal(cause).Error())
	return cmp.Or(p.checkpoint(ctx), apply.ErrPlanAgain)
}

// complete notes that the release is wholly there, and keeps it to go back to.
func (p *AppPlan) complete(ctx context.Context) error {
	r, to := &p.releases, p.release.to
	if p.heldBack() != "" {
		return nil
	}
	if !r.Finished && !p.release.postponed {
		reason, text := "Upgraded", fmt.Sprintf("upgraded from %s to %s", r.From, to)
		switch {
		case p.release.back:
			reason, text = "RolledBack", fmt.Sprintf("rolled back from %s to %s", r.From, to)
		case !r.Installed:
			reason, text = "Installed", fmt.Sprintf("installed %s", to)
		case r.From.ID == "":
			reason, text = "Adopted", fmt.Sprintf("adopted at %s", to)
		case r.From.String() == to.String():
			text = fmt.Sprintf("changed %s", to)
		}
		p.announce(ctx, corev1.EventTypeNormal, reason, text)
		r.Finished, r.Installed, r.Ran = true, true, nil
	}
	if !p.release.back {
		r.Rejected, r.Rejection = "", ""
	}
	content := p.digest(fmt.Sprint(to, p.settings, p.desired.NamespaceLabels, p.desired.Wait), objectsDigest(p.desired.Objects))
	if !p.canProve() || content == r.GoodContent {
		return nil
	}
	if err := store.Put(p.store, releaseKey(p.app.ID, to.ID), storedRelease{to, *p.desired, p.secrets}); err != nil {
		return err
	}
	kept := []Release{r.Good, r.Earlier}
	switch {
	case to.ID == r.Good.ID:
	case p.release.back:
		// What an operator went back from was not good after all.
		r.Earlier = Release{}
	default:
		r.Earlier = r.Good
	}
	r.Good, r.GoodContent = to, content
	err := p.save()
	for _, old := range kept {
		if err == nil && old.ID != "" && old.ID != r.Good.ID && old.ID != r.Earlier.ID {
			err = p.store.Delete(releaseKey(p.app.ID, old.ID))
		}
	}
	return err
}

func objectsDigest(objects []spec.Object) string {
	sum := sha256.New()
	for _, object := range objects {
		sum.Write(object.JSON)
	}
	return string(sum.Sum(nil))
}
