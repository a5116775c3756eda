package kube

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/windvane-dev/windvane/apply"
)

// Do implements [apply.Plan].
func (p *AppPlan) Do(ctx context.Context) error {
	if err := p.do(ctx); err != nil {
		return p.failed(ctx, err)
	}
	if p.release.rejection != "" {
		return errors.New(p.release.rejection)
	}
	if waiting := cmp.Or(p.heldBack(), p.prune.deferred); waiting != "" {
		return waiting
	}
	return nil
}

func (p *AppPlan) do(ctx context.Context) error {
	if err := p.own(ctx); err != nil {
		return err
	}
	// What was compared before one of these waits is out of date after it.
	if waited, err := p.awaitTerminating(ctx); waited {
		return cmp.Or(err, apply.ErrPlanAgain)
	}
	if len(p.release.before) > 0 {
		return cmp.Or(p.runEarlyHooks(ctx), apply.ErrPlanAgain)
	}

	// What a rollback would need is pruned only once the release has proved itself.
	pruneLast := p.rollsBack() && p.canProve()
	err := p.locked(ctx, func() error {
		if err := p.begin(); err != nil {
			return err
		}
		early, _ := p.phases()
		if err := p.send(ctx, early); err != nil || pruneLast {
			return err
		}
		return p.doPruning(ctx)
	})
	p.cluster.follow(ctx)
	if err != nil || p.desired == nil {
		return err
	}
	if err := p.prove(ctx); err != nil {
		return p.reject(ctx, err)
	}
	return p.locked(ctx, func() error {
		if pruneLast {
			if err := p.doPruning(ctx); err != nil {
				return err
			}
		}
		return p.complete(ctx)
	})
}

// locked makes changes and records them, with no repair in between.
func (p *AppPlan) locked(ctx context.Context, change func() error) error {
	unlock, err := p.cluster.lock(ctx, p.app.ID)
	if err != nil {
		return err
	}
	defer unlock()
	return errors.Join(change(), p.save())
}

// checkpoint records how far the release has come.
func (p *AppPlan) checkpoint(ctx context.Context) error {
	return p.locked(ctx, func() error { return nil })
}

// own adds the objects to the inventory, which comes before applying them.
func (p *AppPlan) own(ctx context.Context) error {
	entries := p.entries()
	listed := p.cluster.inventory.current()[p.app.Name]
	trial := owners{p.app.Name: listed}
	if trial.add(p.app.Name, true, entries...); slices.Equal(trial[p.app.Name], listed) && len(p.Steps()) == 0 {
		return nil
	}
	return p.cluster.inventory.update(ctx, func(o owners) { o.add(p.app.Name, true, entries...) })
}

// entries are all that the app is to own.
func (p *AppPlan) entries() (entries []entry) {
	for _, t := range p.targets {
		if !t.Implied {
			entries = append(entries, entryFor(t.Object))
		}
	}
	if p.desired != nil {
		for _, hook := range p.desired.Owned()[len(p.desired.Objects):] {
			entries = append(entries, entryFor(hook))
		}
	}
	return entries
}
