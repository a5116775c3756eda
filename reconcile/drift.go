package reconcile

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/windvane-dev/windvane/apply"
	"github.com/windvane-dev/windvane/apply/kube"
	"github.com/windvane-dev/windvane/reconcile/api"
	"github.com/windvane-dev/windvane/reconcile/internal/chore"
	"github.com/windvane-dev/windvane/render/spec"
)

// hints are the apps in which a watch has seen a change. Adding one never blocks.
type hints struct {
	arrived chore.Bell
	mu      sync.Mutex
	apps    map[hint]bool
}

type hint struct {
	cluster *cluster
	app     string
}

func (h *hints) add(c *cluster, app string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.apps == nil {
		h.apps = map[hint]bool{}
	}
	h.apps[hint{c, app}] = true
	h.arrived.Ring()
}

// deliver passes each hint to its unit.
func (h *hints) deliver() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for hint := range h.apps {
		if connect := hint.cluster.unit(spec.KindConnect, ""); hint.app == "" && connect != nil {
			connect.poked = true // KUBECONFIG has changed
		} else if u := hint.cluster.unit(spec.KindApp, hint.app); u != nil {
			// It may be waiting for an object's pause to end.
			u.repair.hinted, u.poked = true, u.poked || u.Outcome.Phase == api.Waiting && u.opens.IsZero()
		}
	}
	h.apps = nil
}

// repairState schedules the repairs of an app. They go on beside its runs, so that
// neither a wait for health nor a hold nor a broken commit leaves it to drift.
type repairState struct {
	// hinted asks for a look at what a watch has seen, and due for one at all of the app.
	hinted, due bool
	wake        time.Time
	epoch       kube.Epoch
	failures    int
	cancel      context.CancelFunc // set while one runs
}

func (c *cluster) reportsDrift() bool { return c.desired != nil && c.desired.Drift == spec.DriftReport }

func (u *unit) mayRepair() bool {
	c := u.cluster
	return u.Kind == spec.KindApp && u.Touched && c.connection != nil && c.desired != nil && !c.frozen() &&
		!c.desired.Paused && c.Pause == nil && !u.PausedInGit && u.Pause == nil
}

func (r *Reconciler) repairDrift(ctx context.Context, now time.Time) {
	for u := range r.fleet.ownUnits() {
		state := &u.repair
		if may := u.mayRepair(); !may && state.cancel != nil {
			state.cancel()
		} else if may && state.cancel == nil {
			// A unit that cannot run has no resync of its own.
			state.due = state.due || u.blocked.Phase != "" && state.epoch != u.clusterEpoch()
			if state.due || state.hinted || !state.wake.IsZero() && !now.Before(state.wake) {
				r.startRepair(ctx, u)
			}
		}
	}
}

func (r *Reconciler) startRepair(ctx context.Context, u *unit) {
	t, hinted := r.task(u), !u.repair.due
	ctx, cancel := r.work(ctx, u.cluster)
	u.repair = repairState{epoch: u.clusterEpoch(), failures: u.repair.failures, cancel: cancel}
	go func() {
		defer cancel()
		steps, err := t.connection.Repair(ctx, t.app(), hinted)
		for _, step := range steps {
			if err == nil {
				t.log("repaired " + step.Address + ": " + step.Reason)
			}
		}
		interrupted := ctx.Err() != nil
		r.events <- func() { r.finishRepair(u, t, steps, err, interrupted) }
	}()
}

func (r *Reconciler) finishRepair(u *unit, t task, steps []apply.Step, err error, interrupted bool) {
	r.rest(u.cluster)
	state := &u.repair
	if state.cancel = nil; interrupted {
		state.due = true
		return
	}
	if r.logSteps(t.id, steps); len(steps) > 0 && err == nil {
		u.cluster.remember(u, api.HistoryEntry{Event: api.HistoryRepaired, Steps: steps})
	}
	u.noteDrift(t.connection)
	if err != nil {
		if state.failures++; state.failures == 1 {
			r.log.Warn("drift was not repaired", "cluster", t.id.Cluster, "unit", t.id.Local(), "error", err)
		}
		state.wake = time.Now().Add(chore.Backoff(state.failures, r.options.Resync))
		// A run says in status what is wrong, or asks for approval.
		u.poked = u.poked || u.Outcome.Phase == api.Ready
		return
	}
	// A hold on deleting an object names its UID.
	recreated := slices.ContainsFunc(steps, func(step apply.Step) bool { return step.Action == apply.Create })
	u.poked = u.poked || state.failures > 0 && u.Outcome.Phase == api.Failed || recreated && u.Hold != nil
	state.failures = 0
}

// noteDrift takes what the last look at an app has left alone into its status.
func (u *unit) noteDrift(connection *kube.Cluster) {
	u.Drift = nil
	for _, drift := range connection.Drift(u.ID) {
		u.Drift = append(u.Drift, api.Drift{Object: drift.Object, State: string(drift.State), By: drift.By})
		if wake := &u.repair.wake; !drift.Until.IsZero() && (wake.IsZero() || drift.Until.Before(*wake)) {
			*wake = drift.Until
		}
	}
}
