package reconcile

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"time"

	"github.com/windvane-dev/windvane/apply"
	"github.com/windvane-dev/windvane/apply/kube"
	"github.com/windvane-dev/windvane/apply/machines"
	"github.com/windvane-dev/windvane/apply/stacks"
	"github.com/windvane-dev/windvane/reconcile/api"
	"github.com/windvane-dev/windvane/reconcile/internal/lease"
	"github.com/windvane-dev/windvane/render/spec"
)

// maxPlans bounds how often one run plans, should each plan call for another.
const maxPlans = 4

// result is how a run ended. With neither a hold nor an error, it is done.
type result struct {
	steps      []apply.Step
	hold       *hold
	err        error
	connection *kube.Cluster
	summary    *stacks.Summary
	app        *spec.DesiredApp // as it was applied
	// begun are the steps that were let through, and log is what the run has logged.
	begun []apply.Step
	log   []string
}

func (res result) failed() bool {
	_, waits := errors.AsType[apply.Waiting](res.err)
	return res.err != nil && !waits
}

func (r *Reconciler) task(u *unit) task {
	t, c := r.fleet.task(u), u.cluster
	t.store, t.caughtUp = r.storeOf(c), c.BehindSince.IsZero() && c.course.wait == nil && r.fetchErr == nil
	t.log = func(text string) { r.note(t.store, t.record, text) }
	if !r.options.Once {
		t.onDrift = func(app string) { r.hints.add(c, app) }
	}
	return t
}

func (r *Reconciler) start(ctx context.Context, u *unit) {
	t, began := r.task(u), time.Now()
	t.again, u.again = u.again, false
	t.quick = !t.again && u.current() && u.Tried == r.fleet.goal(u) && began.Before(u.wake)
	t.progress = func(text string) { r.events <- func() { u.progress = text } }
	t.nodes = func(summary machines.Summary) { r.events <- func() { u.takeNodes(summary) } }
	t.waiting = func(text string) {
		r.events <- func() {
			if u.Outcome.Phase != api.Failed {
				u.Outcome, u.Hold = api.Unit{Phase: api.Progressing, Message: text}, nil
			}
		}
	}
	var logged transcript
	t.log = logged.tee(t.log)
	lasting, end := r.work(ctx, u.cluster)
	ctx, cancel := context.WithCancel(lasting)
	t.lasting = lasting
	u.Tried, u.epoch, u.poked, u.cancel = r.fleet.goal(u), u.clusterEpoch(), false, cancel
	u.repair.epoch = u.epoch
	go func() {
		defer end()
		res := result{err: apply.ErrPlanAgain}
		for plans := 0; plans < maxPlans && errors.Is(res.err, apply.ErrPlanAgain); plans++ {
			if errors.Is(res.err, apply.ErrNextWave) {
				plans = 0
			}
			earlier := res.begun
			res = r.run(ctx, u, t)
			res.begun = slices.Concat(earlier, res.begun)
			t.begun = len(res.begun) > 0
		}
		if res.log = logged.lines; res.hold != nil {
			r.outside.lookForMerge(ctx, res.hold)
		}
		if t.id.Kind == spec.KindStack {
			var err error
			if res.summary, err = r.planner.stacks.Summary(t.record); err != nil {
				res.err = err
			}
		}
		interrupted := res.err != nil && ctx.Err() != nil
		r.events <- func() { r.finish(u, t, res, interrupted, began) }
	}()
}

// run plans a unit, puts the plan to the gate, and does it. It runs beside the
// loop, so it touches u only by an event.
func (r *Reconciler) run(ctx context.Context, u *unit, t task) result {
	plan, err := r.planner.plan(ctx, t)
	if err != nil {
		return result{err: err}
	}
	defer plan.Discard()
	res := result{steps: t.steps(plan)}

	if held := holdFor(r.planner.store.Key(), t.id, t.gate, res.steps); !t.approval.covers(held) {
		res.hold = held
	} else if t.blocker != "" {
		res.err = apply.Waiting("it is removed once " + t.blocker + " no longer needs it")
	}
	if res.hold != nil || res.err != nil {
		return res
	}

	if len(res.steps) > 0 {
		if err := r.intend(u, func() error { return r.begin(u, t, res.steps) }); err != nil {
			return result{err: err}
		}
		res.begun = res.steps
	}
	if res.err = plan.Do(ctx); res.err == nil {
		if connected, ok := plan.(*kube.ConnectPlan); ok {
			res.connection = connected.Cluster()
		} else if app, ok := plan.(*kube.AppPlan); ok {
			res.app = app.App()
		}
	}
	return res
}

// begin notes the intent to do steps.
func (r *Reconciler) begin(u *unit, t task, steps []apply.Step) error {
	if !u.cluster.owned() {
		return lease.ErrLost
	}
	if r.fleet.unit(u.id()) != u {
		return errors.New("a renamed unit has taken this one's place")
	}
	if u.blocked.Phase == api.Paused {
		u.poked = true
		return apply.Waiting("it was paused while it was being planned")
	}
	changes := slices.ContainsFunc(steps, func(step apply.Step) bool { return !step.Repair })
	// What has begun in a window goes on to its end.
	if u.cluster.checkWindows(time.Now()); changes && !t.begun && !u.cluster.closedUntil.IsZero() {
		return closed{u.cluster.closedUntil}
	}
	r.fleet.touch(u, t)
	if t.approval != nil && u.Approval != nil && u.Approval.ID == t.approval.ID {
		t.approval.Begun, u.Approval.Begun = true, true
	}
	// A failing unit stays Failed through its retries.
	if u.Outcome.Phase != api.Failed && changes {
		u.Outcome, u.Hold = api.Unit{Phase: api.Progressing}, nil
	}
	if u.Kind == spec.KindConnect && steps[0].Action == apply.Replace {
		for _, app := range u.cluster.existingApps() {
			app.startOver()
		}
	}
	r.logSteps(t.id, steps)
	return nil
}

func (r *Reconciler) logSteps(id spec.UnitID, steps []apply.Step) {
	for _, step := range steps {
		r.log.Info("step", "cluster", id.Cluster, "unit", id.Local(), "action", step.Action, "address", step.Address, "repair", step.Repair)
		r.metrics.CountStep(id.Cluster, string(id.Kind), id.Name, string(step.Action), step.Repair)
	}
}

// touch notes that some of what the task asks for may now exist.
func (f *fleet) touch(u *unit, t task) {
	u.Touched = true
	if t.desired == nil || t.remove {
		return
	}
	if u.Applied != t.digest {
		// Neither the old nor the new is wholly there, should the commit be undone.
		u.Applied = ""
	}
	u.Needs = slices.Compact(slices.Sorted(slices.Values(slices.Concat(u.Needs, t.needs))))
	if t.desired.Stack != nil {
		u.Source = t.desired.Stack.Module
	} else if app := t.desired.App; app != nil {
		u.Source, u.Namespace, u.ReleaseName, u.Shape = app.Path, app.Namespace, app.ReleaseName, f.shapeOf(app)
		for _, pods := range app.Pods {
			if !slices.ContainsFunc(u.Pods, func(known spec.PodSet) bool { return reflect.DeepEqual(known, pods) }) {
				u.Pods = append(slices.Clip(u.Pods), pods)
			}
		}
	}
}
