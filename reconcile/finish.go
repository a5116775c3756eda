package reconcile

import (
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/windvane-dev/windvane/apply"
	"github.com/windvane-dev/windvane/apply/stacks"
	"github.com/windvane-dev/windvane/reconcile/api"
	"github.com/windvane-dev/windvane/reconcile/internal/chore"
	"github.com/windvane-dev/windvane/render"
	"github.com/windvane-dev/windvane/render/spec"
)

func (r *Reconciler) finish(u *unit, t task, res result, interrupted bool, began time.Time) {
	r.rest(u.cluster)
	u.cancel, u.progress = nil, ""
	u.rememberRun(t, res, interrupted, time.Since(began))
	if res.summary != nil {
		r.takeSummary(u, res.summary)
	}
	if res.connection != nil && res.connection != u.cluster.connection {
		u.cluster.connection.Close()
		u.cluster.connection = res.connection
		// One that waits for health would go on asking with the old credentials.
		for _, app := range u.cluster.existingApps() {
			if app.cancel != nil {
				app.cancel()
			}
		}
	}
	if u.Kind == spec.KindApp {
		u.noteDrift(t.connection)
		// What did run is kept from drifting while what is new cannot.
		u.repair.due = u.repair.due || res.hold != nil || res.err != nil
	}
	if !u.cluster.owned() {
		return
	}
	// A run that was under way when its steps were approved knew nothing of that.
	if interrupted || res.hold != nil && u.Approval.covers(res.hold) {
		u.poked = true
		return
	}

	// An approval lasts through failures and waits, until its steps are done or change.
	if res.err == nil && u.Approval != nil && (t.approval != nil && t.approval.ID == u.Approval.ID || res.hold == nil) {
		u.Approval = nil
	}
	if res.hold != nil && u.Hold != nil && res.hold.ID == u.Hold.ID {
		res.hold.Since = u.Hold.Since
	}
	u.Hold, u.wake = res.hold, time.Now().Add(r.options.Resync)
	window, _ := errors.AsType[closed](res.err)
	u.opens = window.until
	failures := 0
	switch waiting, waits := errors.AsType[apply.Waiting](res.err); {
	case res.hold != nil:
		u.Outcome = api.Unit{Phase: api.AwaitingApproval, Message: res.hold.describe(t.id.Cluster, r.options.ApproveBy)}
	case waits:
		u.Outcome = api.Unit{Phase: api.Waiting, Message: string(waiting)}
	case res.err != nil:
		failures = u.failures + 1
		u.Outcome, u.wake = api.Unit{Phase: api.Failed, Message: res.err.Error()}, time.Now().Add(chore.Backoff(failures, r.options.Resync))
	case t.remove:
		u.Outcome = api.Unit{Phase: api.Ready}
		if connect := u.cluster.unit(spec.KindConnect, ""); t.destroy && connect != nil {
			r.forget(connect)
		}
		r.forget(u)
	case t.rollback != nil:
		u.Outcome, t.rollback.Done = api.Unit{Phase: api.Ready}, true
		u.applied(res.app)
	default:
		r.fleet.touch(u, t)
		u.Outcome, u.Applied, u.foundReady = api.Unit{Phase: api.Ready}, t.digest, began
		if u.Kind == spec.KindMachines {
			u.Size = 0 // what the status branch has said is settled
		} else if res.app != nil {
			u.Outcome.Message, u.Pods = u.applied(res.app), t.desired.App.Pods
			maps.DeleteFunc(u.Credentials, func(name string, _ render.Credential) bool {
				return t.desired.Credentials[name] == "" && u.desired != nil && u.desired.Credentials[name] == ""
			})
		}
	}
	if u.failures = failures; u.alarm.After(began) && u.alarm.Before(u.wake) {
		u.wake = u.alarm
	}
	if res.hold == nil && slices.ContainsFunc(res.steps, makesRoom) && res.err == nil {
		u.cluster.pokeUnreadyApps()
	}
	r.metrics.CountRun(t.id.Cluster, string(t.id.Kind), string(u.Outcome.Phase), time.Since(began))
}

// applied notes what an app now is, and returns what its status should say of that.
func (u *unit) applied(app *spec.DesiredApp) (message string) {
	u.Version, u.Size, u.Sources = app.Version, len(app.Objects), nil
	for _, source := range app.Sources {
		u.Sources = append(u.Sources, api.Source{URL: source.Location, Ref: source.Ref, Revision: source.Revision})
	}
	switch {
	case app.Stopped:
		return "stopped"
	case app.SupportMode:
		return "in support mode"
	case app.Excused != "":
		return "its health is not judged while app/" + app.Excused + " is in support mode"
	}
	return ""
}

func (r *Reconciler) takeSummary(u *unit, summary *stacks.Summary) {
	r.stale = r.stale || !reflect.DeepEqual(u.outputs, summary.Outputs)
	outputs, _ := json.Marshal(summary.Outputs) // it is plain data
	u.outputs, u.OutputsDigest, u.Size = summary.Outputs, r.fleet.key.Digest("outputs", string(outputs))[:16], summary.Resources
}

// makesRoom reports whether a step creates what another app may have failed without.
func makesRoom(step apply.Step) bool {
	return step.Action == apply.Create && !step.Repair &&
		(strings.HasPrefix(step.Address, "Namespace/") || strings.HasPrefix(step.Address, "CustomResourceDefinition/"))
}

// forget drops a unit that has been removed.
func (r *Reconciler) forget(u *unit) {
	c := u.cluster
	r.log.Info("removed", "cluster", c.Name, "unit", u.id().Local())
	if c.drop(u); u.Kind == spec.KindConnect {
		for _, app := range c.existingApps() {
			c.drop(app)
			r.forgetNotes(app)
		}
		c.connection.Close()
		c.connection = nil
	}
	r.forgetNotes(u)
	// A commit may have brought it back in the meantime.
	r.stale = true
}
