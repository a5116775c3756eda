package reconcile

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/windvane-dev/windvane/reconcile/api"
	"github.com/windvane-dev/windvane/render/spec"
)

// gravest orders the phases of units by which gives a cluster its own.
var gravest = []api.Phase{api.Failed, api.AwaitingApproval, api.Progressing, api.Waiting, api.Paused, api.Ready}

func (u *unit) shown() api.Unit { return cmp.Or(u.blocked, u.Outcome) }

func (u *unit) held() api.Hold {
	return api.Hold{Unit: u.id().Local(), ID: u.Hold.ID, Steps: u.Hold.Steps, Since: u.Hold.Since}
}

// report says how the fleet stands.
func (f *fleet) report() api.Status {
	status := api.Status{Clusters: []api.Cluster{}}
	if f.desired == nil {
		return status
	}
	status.Revision, status.Problems = f.commits.head.Revision(), f.desired.Loose.Lines()
	for _, c := range f.sortedClusters() {
		summary, wait := c.withCourse(f.summarize(c))
		report := api.Cluster{
			Name: c.Name, Phase: summary.Phase, Message: summary.Message, Revision: c.Revision, AppliedRevision: c.AppliedRevision, Pause: c.Pause,
			Waiting: wait, Expedited: c.Expedited, Stacks: map[string]api.Stack{}, Apps: map[string]api.App{}, Needs: c.needs(),
		}
		if c.Revision == c.Pin {
			report.Ref = c.Ref
		}
		for _, u := range c.sortedUnits() {
			if u.shown().Phase == api.AwaitingApproval {
				report.Held = append(report.Held, u.held())
			}
			switch u.Kind {
			case spec.KindStack:
				report.Stacks[u.Name] = api.Stack{Unit: u.shown(), Resources: u.Size, Progress: u.progress}
			case spec.KindMachines:
				report.Machines, report.Nodes = &api.Machines{Unit: u.shown(), Version: u.Version, Snapshots: u.Snapshots, Progress: u.progress}, u.Nodes
			case spec.KindConnect:
				report.Connect = new(u.shown())
			case spec.KindApp:
				report.Apps[u.Name] = api.App{Unit: u.shown(), Version: u.Version, Objects: u.Size, Sources: u.Sources, Drift: u.Drift, Pause: u.Pause, Progress: u.progress}
			}
		}
		status.Clusters = append(status.Clusters, report)
	}
	return status
}

// needs gives the graph of a cluster's units, by their names.
func (c *cluster) needs() map[string][]string {
	needs := map[string][]string{}
	for name, u := range c.Units {
		if u.Kind == spec.KindApp && c.unit(spec.KindConnect, "") != nil {
			needs[name] = []string{string(spec.KindConnect)}
		}
		for i := 0; u.desired != nil && i < len(u.desired.Needs); i++ {
			if need := relativeName(u.desired.Needs[i], c); !slices.Contains(needs[name], need) {
				needs[name] = append(needs[name], need)
			}
		}
	}
	return needs
}

func (f *fleet) summarize(c *cluster) api.Unit {
	switch {
	case len(c.problems) > 0:
		return failedBy(c.problems...)
	case c.behind && c.Pause != nil:
		return pausedBy(c.Pause)
	case c.behind:
		return api.Unit{Phase: api.Progressing, Message: "waits for a fetch: its last replica may have had commits that this one lacks"}
	case c.desired == nil:
		return api.Unit{Phase: api.Orphaned, Message: "it has left the repo, and is left running. To tear it down, bring it back with `destroy: true`"}
	case c.Pause != nil && !c.rollingBack():
		return pausedBy(c.Pause)
	case c.desired.Paused && !c.rollingBack():
		return api.Unit{Phase: api.Paused}
	case c.desired.Absent:
		return api.Unit{Phase: api.Waiting, Message: f.whyAbsent(c)}
	case c.desired.Destroy && len(c.Units) == 0:
		return api.Unit{Phase: api.Destroyed}
	}
	lines := map[api.Phase][]string{api.Failed: f.looseProblems(c, true).Lines()}
	for _, u := range c.sortedUnits() {
		// A paused app with nothing new holds nothing back.
		if shown := u.shown(); shown.Phase != api.Ready && (shown.Phase != api.Paused || !u.current()) {
			lines[shown.Phase] = append(lines[shown.Phase], strings.TrimSuffix(u.id().Local()+": "+shown.Message, ": "))
		}
	}
	for _, phase := range gravest {
		if len(lines[phase]) > 0 {
			return api.Unit{Phase: phase, Message: strings.Join(lines[phase], "\n")}
		}
	}
	return api.Unit{Phase: api.Ready}
}

// announce passes a new status on: to the API, the log, the metrics, Git, the
// forge and whoever is to be notified.
func (r *Reconciler) announce(status api.Status) {
	leader := r.outages.ofLeader()
	if !r.leads() {
		leader = r.replica.outages
	}
	status.FetchError, status.PublishError, status.ForgeError, status.NotifyError = r.outages.first(outageFetch), leader.Publish, leader.Forge, leader.Notify
	status.StoreError = r.outages.first(outageSave, outageStore)
	r.tellOutside(status)
	r.metrics.SetFleet(r.measure(status))
	before := r.Status()
	if reflect.DeepEqual(status, before) {
		return
	}
	r.logChanges(before, status)
	r.status.Store(&status)
	if r.branch != nil {
		r.branch.changed.Ring()
	}
}

func (r *Reconciler) logChanges(before, after api.Status) {
	for _, problem := range after.Problems {
		if !slices.Contains(before.Problems, problem) {
			r.log.Error("problem in the repo", "error", problem)
		}
	}
	for _, c := range after.Clusters {
		if own := r.fleet.clusters[c.Name]; own == nil || !own.owned() {
			continue
		}
		var was api.Cluster
		if i := slices.IndexFunc(before.Clusters, func(other api.Cluster) bool { return other.Name == c.Name }); i >= 0 {
			was = before.Clusters[i]
		}
		units := maps.Collect(was.Units())
		for name, unit := range c.Units() {
			if unit != units[name] {
				r.logPhase("unit", unit, "cluster", c.Name, "unit", name)
			}
		}
		// The units have said why, unless the fault is the cluster's own.
		summary := api.Unit{Phase: c.Phase}
		if own := r.fleet.clusters[c.Name]; own.frozen() || own.course.refused != nil || c.Phase == api.Orphaned || c.Phase == api.Waiting && c.Waiting != nil {
			summary.Message = c.Message
		}
		if c.Phase != was.Phase || summary.Message != "" && c.Message != was.Message {
			r.logPhase("cluster", summary, "cluster", c.Name, "revision", c.Revision)
		}
	}
}

func (r *Reconciler) logPhase(subject string, state api.Unit, attributes ...any) {
	level := slog.LevelInfo
	switch state.Phase {
	case api.Failed:
		level = slog.LevelError
	case api.AwaitingApproval, api.Orphaned:
		level = slog.LevelWarn
	case api.Progressing, api.Waiting:
		level = slog.LevelDebug
	}
	if attributes = append(attributes, "phase", state.Phase); state.Message != "" {
		attributes = append(attributes, "message", state.Message)
	}
	r.log.Log(context.Background(), level, subject, attributes...)
}
