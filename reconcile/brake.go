package reconcile

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/windvane-dev/windvane/apply/kube"
	"github.com/windvane-dev/windvane/reconcile/api"
	"github.com/windvane-dev/windvane/render/spec"
)

// rollback is an operator's. It is the one thing that is done to a paused app.
type rollback struct {
	To   kube.Release `json:"to"`
	Done bool         `json:"done"`
	// WithCluster is set if it ends when the cluster is resumed.
	WithCluster bool `json:"withCluster"`
}

func (u *unit) rollingBack() bool { return u.Rollback != nil && !u.Rollback.Done }

func (c *cluster) rollingBack() bool {
	return slices.ContainsFunc(c.sortedUnits(), (*unit).rollingBack)
}

// braked decides for a unit that an operator has paused or is rolling back.
func (u *unit) braked() (obstacle api.Unit, decided bool) {
	c := u.cluster
	switch {
	case u.rollingBack() && c.connection == nil:
		return waitingFor("connect"), true
	case u.rollingBack():
		return api.Unit{}, true
	case u.Kind == spec.KindConnect && c.connection == nil && u.digest != "" && u.Applied == u.digest && c.rollingBack():
		return api.Unit{}, true
	case u.Pause != nil:
		return pausedBy(u.Pause), true
	case c.Pause != nil:
		return api.Unit{Phase: api.Paused}, true
	}
	return api.Unit{}, false
}

func pausedBy(pause *api.Pause) api.Unit {
	until := "`windvane resume`"
	if !pause.Until.IsZero() {
		until = pause.Until.Format(time.RFC3339)
	}
	if pause.RollbackTo != "" {
		return api.Unit{Phase: api.Paused, Message: "rolled back to " + pause.RollbackTo + ", and paused until " + until}
	}
	return api.Unit{Phase: api.Paused, Message: "paused until " + until}
}

// timedPauses are those that end by themselves.
func (f *fleet) timedPauses() (pauses []*api.Pause) {
	for _, c := range f.clusters {
		if !c.owned() {
			continue
		}
		pauses = append(pauses, c.Pause)
		for _, u := range c.Units {
			pauses = append(pauses, u.Pause)
		}
	}
	return slices.DeleteFunc(pauses, func(pause *api.Pause) bool { return !isTimed(pause) })
}

func isTimed(pause *api.Pause) bool { return pause != nil && !pause.Until.IsZero() }

func (r *Reconciler) expirePauses(now time.Time) {
	over := func(pause *api.Pause) bool { return isTimed(pause) && !now.Before(pause.Until) }
	for _, c := range r.fleet.clusters {
		if !c.owned() {
			continue
		}
		if over(c.Pause) {
			r.resume(c, nil, "")
		}
		for _, u := range c.Units {
			if over(u.Pause) {
				r.resume(c, u, "")
			}
		}
	}
}

// Do carries out an operator's action on a cluster, or on one of its apps. It
// needs nothing from Git, and what it sets is in the store when it returns.
func (r *Reconciler) Do(ctx context.Context, action api.Action, cluster string, command api.Command) (api.Receipt, error) {
	answer, err := r.submit(ctx, cluster, order{Action: action, Command: &command})
	return answer.Receipt, err
}

func (r *Reconciler) do(ctx context.Context, action api.Action, name string, command api.Command) (receipt api.Receipt, err error) {
	pause := api.Pause{Since: time.Now().UTC().Truncate(time.Second)}
	if command.For != "" {
		length, err := time.ParseDuration(command.For)
		if err != nil || length <= 0 || action != api.ActionPause {
			return receipt, fmt.Errorf("%w: only a pause lasts for a time, such as 90m or 2h", ErrInvalid)
		}
		pause.Until = pause.Since.Add(length + time.Second).Truncate(time.Second)
	}
	var restart func() (api.Receipt, error)
	err = r.withOwned(name, func(c *cluster) error {
		_, u, err := r.fleet.find(name, command.App)
		switch {
		case err != nil:
		case action == api.ActionPause:
			receipt.Messages = r.pause(c, u, pause, command.By)
		case action == api.ActionResume:
			receipt.Messages = r.resume(c, u, command.By)
		case action == api.ActionRollback && (c.behind || r.fleet.desired == nil):
			err = fmt.Errorf("%w: the way to cluster %s is in a commit that has yet to be fetched. Nothing is done to it until then", ErrInvalid, name)
		case action == api.ActionRollback:
			receipt.Messages, err = r.rollBack(c, u, pause, command.By)
		case action != api.ActionRestart:
			err = fmt.Errorf("%w: action %q", ErrNotFound, action)
		case u == nil:
			err = fmt.Errorf("%w: a restart is of one app. Name it", ErrInvalid)
		case c.connection == nil:
			err = fmt.Errorf("%w: cluster %s is not connected. See `windvane status`", ErrInvalid, name)
		default:
			restart = r.restarter(ctx, u)
			r.tell(c, u, command.By, "its workloads are restarted")
		}
		r.fleet.decide(time.Now())
		return cmp.Or(err, r.recordNow(c))
	})
	if restart != nil {
		return restart()
	}
	if err != nil {
		return api.Receipt{}, err
	}
	return receipt, nil
}

// restarter returns what must then be called, beside the loop.
func (r *Reconciler) restarter(ctx context.Context, u *unit) func() (api.Receipt, error) {
	t := r.task(u)
	ctx, cancel := r.work(ctx, u.cluster)
	return func() (api.Receipt, error) {
		defer func() { r.events <- func() { r.rest(u.cluster) } }()
		defer cancel()
		return r.restart(ctx, t)
	}
}

func (r *Reconciler) restart(ctx context.Context, t task) (receipt api.Receipt, err error) {
	workloads, err := t.connection.Restart(ctx, t.app())
	for _, workload := range workloads {
		receipt.Messages = append(receipt.Messages, "restarting "+workload)
	}
	if err == nil && workloads == nil {
		err = fmt.Errorf("%w: app %s has no Deployment, StatefulSet or DaemonSet to restart", ErrInvalid, t.id.Name)
	}
	return receipt, err
}

// tell records what an operator has done, and returns it for the receipt.
func (r *Reconciler) tell(c *cluster, u *unit, by, text string) string {
	c.remember(u, api.HistoryEntry{Event: api.HistoryOperated, By: by, Message: text})
	if u == nil {
		r.log.Warn(text, "cluster", c.Name)
		return c.Name + ": " + text
	}
	r.log.Warn(text, "cluster", c.Name, "unit", u.id().Local())
	r.note(r.storeOf(c), u.ID, text)
	return c.Name + " " + u.id().Local() + ": " + text
}

// pause sets a new one, and never changes the old: the last status shares that.
func (r *Reconciler) pause(c *cluster, u *unit, pause api.Pause, by string) []string {
	if u == nil {
		c.Pause = &pause
	} else if u.Pause = &pause; u.Rollback != nil {
		pause.RollbackTo, u.Rollback.WithCluster = u.Rollback.To.String(), false
	}
	return []string{r.tell(c, u, by, pausedBy(&pause).Message)}
}

// resume ends one pause, and names those that still hold.
func (r *Reconciler) resume(c *cluster, only *unit, by string) (messages []string) {
	if only == nil && c.Pause != nil {
		c.Pause, messages = nil, []string{r.tell(c, nil, by, "resumed")}
	}
	for _, u := range c.sortedUnits() {
		switch {
		case u.Pause != nil && (u == only || only == nil && u.Rollback != nil && u.Rollback.WithCluster):
			if u.Rollback != nil {
				u.Outcome, u.Hold = api.Unit{Phase: api.Progressing}, nil
			}
			u.Pause, u.Rollback, u.poked = nil, nil, true
			messages = append(messages, r.tell(c, u, by, "resumed"))
		case u.Pause != nil && only == nil:
			messages = append(messages, fmt.Sprintf("%s %s: still paused on its own. Resume it with --app", c.Name, u.id().Local()))
		}
		if u.PausedInGit && (only == nil || u == only) {
			messages = append(messages, fmt.Sprintf("%s %s: still paused in Git", c.Name, u.id().Local()))
		}
	}
	if c.Pause != nil {
		messages = append(messages, c.Name+": still paused as a whole. Resume it with no --app")
	} else if c.desired != nil && c.desired.Paused {
		messages = append(messages, c.Name+": still paused in Git")
	}
	if messages == nil {
		return []string{"nothing was paused"}
	}
	return messages
}

// rollBack of a whole cluster takes the apps that have not proved themselves, and
// those that the last change to any app has changed.
func (r *Reconciler) rollBack(c *cluster, only *unit, pause api.Pause, by string) (messages []string, err error) {
	apps, standings := c.existingApps(), map[*unit]kube.Standing{}
	if only != nil {
		apps = []*unit{only}
	}
	var last kube.Standing
	for _, u := range apps {
		if standings[u], err = kube.StandingOf(r.planner.store, u.ID); err != nil {
			return nil, err
		}
		if standings[u].Since.After(last.Since) {
			last = standings[u]
		}
	}
	for _, u := range apps {
		switch standing := standings[u]; {
		case u.Rollback != nil:
			messages = append(messages, fmt.Sprintf("%s %s: already going back to %s", c.Name, u.id().Local(), u.Rollback.To))
		case standing.Fallback.ID != "" && (!standing.Proven || standing.Commit == last.Commit):
			u.Rollback, u.Pause = &rollback{To: standing.Fallback, WithCluster: only == nil}, &api.Pause{Since: pause.Since, RollbackTo: standing.Fallback.String()}
			u.Outcome, u.Hold, u.Applied, u.poked = api.Unit{Phase: api.Progressing}, nil, "", true
			messages = append(messages, r.tell(c, u, by, "going back to "+u.Pause.RollbackTo+", and paused until `windvane resume`"))
		}
	}
	if messages == nil {
		return nil, fmt.Errorf("%w: there is no earlier good release to go back to, so nothing was done. `windvane pause` stops further changes", ErrInvalid)
	}
	if only == nil {
		messages = append(messages, r.pause(c, nil, pause, by)...)
	}
	return messages, nil
}
