package reconcile

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/windvane-dev/windvane/apply/machines"
	"github.com/windvane-dev/windvane/apply/stacks"
	"github.com/windvane-dev/windvane/reconcile/api"
	"github.com/windvane-dev/windvane/render/spec"
)

// State reads or repairs the state of a stack, or of a pool, a network or a DNS name, under the stack's lock.
func (r *Reconciler) State(ctx context.Context, cluster, stack string, request api.StateRequest) (api.StateResult, error) {
	if err := request.Check(); err != nil {
		return api.StateResult{}, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	answer, err := r.submit(ctx, cluster, order{Stack: stack, State: &request})
	return answer.State, err
}

func (r *Reconciler) state(caller context.Context, name, stack string, request api.StateRequest) (result api.StateResult, err error) {
	var u *unit
	var t task
	var ctx context.Context
	var cancel context.CancelFunc
	err = r.withOwned(name, func(c *cluster) (err error) {
		// No stack has a slash in its name.
		local := "stack/" + stack
		if strings.Contains(stack, "/") {
			local = "machines"
		}
		if u, err = c.find(local); err == nil {
			t = r.task(u)
			ctx, cancel = r.work(caller, c)
		}
		return err
	})
	if err != nil {
		return result, err
	}
	defer cancel()
	defer context.AfterFunc(caller, cancel)()

	runner, wanted := r.planner.stacks.On(t.store), stacks.Stack{ID: t.record, Log: t.log, Progress: func(string) {}}
	if t.desired != nil && t.desired.Awaits != nil {
		t.desired = nil
	}
	rented := t.id.Kind == spec.KindMachines
	if rented {
		wanted, err = machines.Stack(r.planner.machinesOf(t), stack)
	} else if t.desired != nil {
		wanted.Desired, wanted.Secrets = t.desired.Stack, t.desired.Secrets
	}
	var state *stacks.State
	if err == nil {
		// A pool's is imported to with what its last apply was given.
		state, err = runner.OpenState(ctx, wanted, request.Operation == api.StateImport && !rented)
	}
	if err == nil {
		result, err = operate(ctx, state, request)
		state.Close()
	}
	summary, summaryErr := runner.Summary(wanted.ID)
	stopping := r.inLoop(func() {
		r.rest(u.cluster)
		if request.Operation == api.StateList || err != nil && result.Steps == nil {
			return
		}
		u.cluster.remember(u, api.HistoryEntry{Event: api.HistoryOperated, By: request.By, Message: describe(request), Steps: result.Steps})
		r.log.Warn(describe(request), "cluster", name, "unit", u.id().Local(), "by", request.By)
		if summary != nil && request.Operation != api.StatePull {
			if !rented {
				r.takeSummary(u, summary)
			}
			u.Touched, u.poked, u.failures, u.Outcome = true, true, 0, api.Unit{Phase: api.Progressing}
			r.fleet.decide(time.Now())
		}
		summaryErr = errors.Join(summaryErr, r.recordNow(u.cluster))
	})
	if err != nil {
		err = fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	return result, errors.Join(err, summaryErr, stopping)
}

func operate(ctx context.Context, state *stacks.State, request api.StateRequest) (result api.StateResult, err error) {
	switch request.Operation {
	case api.StateList:
	case api.StatePull:
		var text string
		if text, err = state.Pull(request.Previous); err == nil && text == "" {
			err = errors.New("the stack has no such state yet")
		}
		result.State = json.RawMessage(text)
	case api.StateRemove:
		result.Steps, err = state.Remove(ctx, request.Addresses)
	case api.StateMove:
		result.Steps, err = state.Move(ctx, request.Addresses[0], request.Addresses[1])
	case api.StateImport:
		result.Steps, err = state.Import(ctx, request.Addresses[0], request.ID)
	case api.StatePush:
		result.Steps, err = state.Push(ctx, string(request.State), request.Force)
	}
	if result.Addresses = state.List(); err != nil {
		result.State = nil
	}
	return result, err
}

// describe leaves out what may be secret: an imported ID can be a password.
func describe(request api.StateRequest) string {
	words := []string{"state", string(request.Operation)}
	if request.Force {
		words = append(words, "--force")
	} else if request.Previous {
		words = append(words, "--previous")
	}
	return strings.Join(words, " ")
}
