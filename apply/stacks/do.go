package stacks

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"github.com/windvane-dev/windvane/apply"
	"github.com/windvane-dev/windvane/apply/store"
)

// Do implements [apply.Plan]. If ctx ends, it interrupts OpenTofu and waits for it.
func (p *Plan) Do(ctx context.Context) error {
	var err error
	switch {
	case p.lock == nil:
		err = errors.New("a preview cannot be applied")
	case p.former != nil:
		err = p.moveState(ctx)
	case p.work != nil:
		err = p.apply(ctx)
	}
	if err == nil && p.stack.Remove {
		s := p.runner.options.Store
		// The record goes first: without its state, it would read as a loss.
		err = cmp.Or(s.Delete(recordKey(p.stack.ID)), s.Delete(backupKey(p.stack.ID)), s.Delete(relayKey(p.stack.ID)))
		if err == nil && p.runner.shared != nil {
			err = p.runner.shared.remove(ctx, p.stack.ID)
		}
		if err == nil {
			err = os.RemoveAll(p.runner.home(p.stack.ID))
		}
	}
	return p.mask.Error(err)
}

func (p *Plan) apply(ctx context.Context) error {
	p.record.Desired, p.record.Secrets = p.work.desired, p.allSecrets()
	if p.record.Crash != nil {
		p.record.Crash.Accepted = true
	}
	if slices.ContainsFunc(p.steps, func(step apply.Step) bool { return !step.Unsure }) {
		if err := p.prepare(); err != nil {
			return err
		}
		relay, err := p.announce()
		if err == nil {
			err = errors.Join(os.RemoveAll(journalFile(p.work.home)), p.unlock(ctx, 0))
		}
		if err != nil {
			return err
		}
		p.record.Applying, p.record.Resources = true, len(p.state.addresses())
		if err := p.save(); err != nil {
			return err
		}
		failure := p.runDetached(ctx, relay)
		// What the apply left is taken in even while the daemon is stopping.
		ctx := context.WithoutCancel(ctx)
		err = p.mendState()
		if err == nil {
			err = p.recover(ctx)
		}
		if c := p.record.Crash; c != nil && !c.Accepted && !p.record.Applying {
			return apply.ErrPlanAgain
		} else if err != nil || failure != nil {
			return cmp.Or(p.releaseOwnLock(ctx, errors.Join(failure, err)), apply.ErrPlanAgain)
		}
	}
	p.record.Summary, p.record.Crash, p.record.Edited = p.summarize(p.state), nil, false
	if p.stack.CaughtUp {
		p.record.Restored = time.Time{}
	}
	if !p.stack.Remove {
		p.record.Secrets = p.stack.Secrets
	}
	if err := p.save(); err != nil {
		return err
	}
	return p.dropJournal()
}

func (p *Plan) save() error {
	return store.Put(p.runner.options.Store, recordKey(p.stack.ID), p.record)
}

func (p *Plan) allSecrets() []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(p.stack.Secrets, p.record.Secrets))))
}

func (p *Plan) summarize(s state) Summary {
	return Summary{Resources: len(s.addresses()), Outputs: p.classify(s.Outputs)}
}
