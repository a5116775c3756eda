package pools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/windvane-dev/windvane/apply/stacks"
	"github.com/windvane-dev/windvane/render/spec"
)

// MakeDestruction plans to delete all. Of the definition, only the credentials count.
func (p *Plan) MakeDestruction(ctx context.Context) error {
	p.desired = &spec.DesiredMachines{}
	if err := p.identify(); err != nil {
		return err
	}
	for _, m := range p.Machines {
		m.Stage = Doomed
	}
	if err := p.planGenerations(ctx, nil); err != nil {
		return err
	}
	p.planLeavingSites(ctx)
	p.planNames(ctx, nil)
	return ctx.Err()
}

// Destroy deletes the machines even if a name cannot be, since it is they that cost money. What fails is among the problems.
func (p *Plan) Destroy(ctx context.Context) error {
	err := p.update(func() {})
	if err == nil {
		if err = p.Publish(ctx, nil); errors.Is(err, ErrStillPublished) {
			err = nil
		}
	}
	if err == nil {
		err = p.Sweep(ctx)
	}
	if err != nil || p.Problem() != nil {
		return err
	}
	return p.Forget()
}

// Forget drops the record, unless something is still rented.
func (p *Plan) Forget() error {
	if err := p.MayForget(); err != nil {
		return err
	}
	return errors.Join(p.cluster.Store.Delete(scalesKey(p.cluster.ID)), p.cluster.Store.Delete(recordKey(p.cluster.ID)))
}

// MayForget refuses to lose track of what is rented.
func (p *Plan) MayForget() error {
	if labels := keys(p.states()); len(labels) > 0 {
		return fmt.Errorf("the Cluster has no build any more, and still rents %s, which nothing could then delete. Put build back. To delete them, also set `destroy: true`", strings.Join(labels, ", "))
	}
	return nil
}

// states are those that may have something in them, by label.
func (r *record) states() map[string]*state {
	all := map[string]*state{}
	add := func(label string, s *state) {
		if s.Begun {
			all[label] = s
		}
	}
	for _, g := range r.Generations {
		add(g.label(), &g.state)
	}
	for _, s := range r.Sites {
		add(s.label(), &s.state)
	}
	for _, n := range r.Names {
		add(n.label(), &n.state)
	}
	return all
}

// Stack finds a state by its label, or by a start of one that no other has.
func (p *Plan) Stack(label string) (stacks.Stack, error) {
	all := p.states()
	var found []string
	for _, name := range keys(all) {
		if all[label] == nil && strings.HasPrefix(name, label+"/") || name == label {
			found = append(found, name)
		}
	}
	if len(found) != 1 {
		return stacks.Stack{}, fmt.Errorf("%s is not one state of the cluster's machines. They have: %s", label, cmp.Or(strings.Join(keys(all), ", "), "none"))
	}
	j := p.newJob(all[found[0]], found[0], nil)
	j.stack.Remove = false
	return j.stack, nil
}
