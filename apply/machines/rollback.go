package machines

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/windvane-dev/windvane/apply/machines/internal/pools"
)

// isUndone reports whether a rented machine is to be rolled back. Where there is no cluster, none is of any use.
func (p *Plan) isUndone(name string, m pools.Machine) bool {
	known, node, seen := cmp.Or(p.record.Machines[name], &machine{}), p.seen.nodes[name], p.seen.holder(p.record, name)
	// A mark that the record does not know is from after a backup.
	atWork := known.hasWorked() || node != nil && isReady(node) || seen != nil && seen.facts.Owner.ID != "" && !p.record.owns(seen)
	if m.Stage == pools.Proven || m.Stage == pools.Doomed || atWork {
		return false
	}
	return p.api == nil || p.failures[name] != nil && p.seen.unreachable == nil
}

// planRetreat is for a plan that is stopped. It reports whether there are machines to delete all the same.
func (p *Plan) planRetreat(ctx context.Context) (needed bool, err error) {
	p.cause, p.steps = p.rental.Problem(), nil
	if err := p.rental.Retreat(ctx); err != nil {
		return false, err
	}
	p.rented = p.rental.List()
	for _, name := range slices.Sorted(maps.Keys(p.rented)) {
		if m := p.rented[name]; m.Stage == pools.Doomed || p.isUndone(name, m) {
			p.steps = append(p.steps, sweepStep(name, m))
		}
	}
	return len(p.steps) > 0, nil
}

func (p *Plan) rollBack(ctx context.Context) error {
	if undone, err := p.undo(ctx, p.remove); err != nil || undone == nil || p.api == nil || p.stopped() {
		return err
	}
	return p.converge(ctx)
}

// undo takes the new machines out again that have not come to work, and dooms them.
func (p *Plan) undo(ctx context.Context, remove func(context.Context, removal) error) (undone []string, _ error) {
	rented, failures := p.rental.List(), map[string]error{}
	for _, name := range slices.Sorted(maps.Keys(rented)) {
		if !p.isUndone(name, rented[name]) {
			continue
		}
		if known := p.record.Machines[name]; known != nil {
			seen := p.seen.holder(p.record, name)
			err := remove(ctx, removal{name: name, was: known, seen: seen, alive: p.record.holds(seen, name), deleted: true})
			if p.conclude(name, err); err != nil {
				p.logf("%s: not rolled back: %v", name, err)
				continue
			}
		} else if err := p.rental.Doom(name); err != nil {
			return undone, err
		}
		p.logf("%s: rolled back", name)
		p.locked(func() {
			if undone = append(undone, name); p.failures[name] != nil {
				failures[name] = p.mask.Error(fmt.Errorf("%s: %w", name, p.failures[name]))
			}
			delete(p.failures, name)
			p.listRented()
		})
	}
	if why := p.Problem(); len(failures) == 0 && why != nil && !p.stopped() {
		// A host's failure would else have them rented again at each retry.
		for _, name := range undone {
			failures[name] = why
		}
	}
	return undone, p.rental.RollBack(failures)
}
