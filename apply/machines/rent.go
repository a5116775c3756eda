package machines

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/windvane-dev/windvane/apply"
	"github.com/windvane-dev/windvane/apply/hosts"
	"github.com/windvane-dev/windvane/apply/machines/internal/pools"
	"github.com/windvane-dev/windvane/apply/stacks"
	"github.com/windvane-dev/windvane/apply/store"
	"github.com/windvane-dev/windvane/render/spec"
)

// deleteAnnotation, on a node, makes its machine the first of its pool to go.
const deleteAnnotation = "windvane.dev/delete-machine"

func (p *Plan) openRental() (err error) {
	c := p.cluster
	p.rental, err = pools.Open(pools.Cluster{
		Store: c.Store, Stacks: pools.OpenTofu{Runner: c.Stacks}, ID: c.ID, Name: c.Name, Desired: c.Desired, Secrets: c.Secrets, PlanEnv: c.PlanEnv,
		Preview: c.Preview, Thorough: c.Thorough, Again: c.Again && c.Thorough, CaughtUp: c.CaughtUp, Rented: c.Rented, Lasting: c.Lasting,
		Log: func(text string) { p.logf("%s", text) },
		Progress: func(text string) {
			if c.Progress != nil {
				c.Progress(p.mask.Text(text))
			}
		},
	})
	return err
}

// Stack finds the OpenTofu state of a pool, a network or a DNS name, by the label that steps have.
func Stack(cluster Cluster, label string) (stacks.Stack, error) {
	p, err := open(cluster)
	if err != nil {
		return stacks.Stack{}, err
	}
	return p.rental.Stack(label)
}

// NoteRestore has each built cluster doubt what it rents, until it has caught up.
func NoteRestore(s *store.Store, taken time.Time) error {
	ids, err := pools.IDs(s)
	built, failure := s.List(recordKey(""))
	for _, key := range built {
		ids = append(ids, strings.TrimPrefix(key, recordKey("")))
	}
	for _, id := range ids {
		err = cmp.Or(err, pools.NoteRestore(s, id, taken))
	}
	return cmp.Or(err, failure)
}

// listRented has the definition list the rented machines that can be reached, as it does a static pool's hosts.
func (p *Plan) listRented() {
	desired := *p.cluster.Desired
	desired.Machines, p.rented = slices.DeleteFunc(slices.Clone(desired.Machines), func(m spec.Machine) bool { return m.Provider != "" }), p.rental.List()
	for _, m := range p.rented {
		if (m.Stage == pools.Booted || m.Stage == pools.Proven) && m.Surplus == "" {
			desired.Machines = append(desired.Machines, m.Machine)
		}
	}
	slices.SortStableFunc(desired.Machines, func(a, b spec.Machine) int { return strings.Compare(a.Name, b.Name) })
	p.cluster.Desired = &desired
}

// planRental follows the survey, since it is the sick machines that a pool gives up first.
func (p *Plan) planRental(ctx context.Context) error {
	seen := pools.Observation{Addresses: p.record.publicAddresses, Frozen: p.seen.unreachable != nil, Restoring: p.record.Restoring != ""}
	seen.Standing = func(name string) pools.Standing {
		known := p.record.Machines[name]
		if known == nil {
			return pools.Standing{}
		}
		state, _ := p.judge(p.seen.nodes[name])
		sick := !p.record.holds(p.seen.holder(p.record, name), name) || known.Role.IsNode() && p.seen.nodes != nil && state == Failed
		node := cmp.Or(p.seen.nodes[name], &corev1.Node{})
		_, marked := node.Annotations[deleteAnnotation]
		return pools.Standing{
			Enlisted: true, Worked: known.hasWorked(), Leaving: known.Leaving, Marked: marked, Sick: sick, Broken: p.diagnosis.broken[name], Capacity: capacityOf(node),
		}
	}
	for name := range p.seen.nodes {
		if p.record.Machines[name] == nil {
			seen.Strangers = append(seen.Strangers, name)
		}
	}
	if err := p.rental.Make(ctx, seen); err != nil {
		return err
	}
	p.listRented()
	for name, m := range p.rented {
		if seen := p.seen.wanted[name]; seen != nil && (m.Surplus != "" || m.Stage == pools.Doomed) {
			p.seen.former[name] = p.seen.holder(p.record, name)
			delete(p.seen.wanted, name)
		}
	}
	return nil
}

// coming names the machines that are yet to be made, or to boot.
func (s situation) coming() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.rented)), func(name string) bool { return !s.rented[name].Stage.IsComing() })
}

func (s situation) awaitsControlPlane() bool {
	return slices.ContainsFunc(s.coming(), func(name string) bool { return isControlPlane(s.rented[name].Machine) })
}

func (p *Plan) hasLaterWave() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(p.rented)), func(m pools.Machine) bool { return m.Stage == pools.Queued || m.Later != "" })
}

// stages changes when a wave gets anywhere.
func stages(rented map[string]pools.Machine) (all []string) {
	for name, m := range rented {
		if m.Stage != pools.Queued {
			all = append(all, name+" "+string(m.Stage))
		}
	}
	return slices.Sorted(slices.Values(all))
}

// provision makes the new machines. The plan that follows finds them as it would any new host.
func (p *Plan) provision(ctx context.Context) error {
	coming := p.situation().coming()
	if err := p.rental.Begin(ctx); err != nil {
		return err
	}
	futile := func() bool { return p.first && p.record.Restoring == "" && len(p.rental.Blocked()) > 0 }
	if !futile() {
		for _, name := range coming {
			p.say(name, "is being created")
		}
		err := p.rental.Create(ctx)
		if p.locked(func() { clear(p.doing) }); err != nil {
			return err
		}
	}
	if len(coming) == 0 {
		return nil
	}
	if !futile() {
		if err := p.awaitBoots(ctx); err != nil {
			return err
		}
	}
	if err := p.rental.Sweep(ctx); err != nil || slices.Equal(stages(p.rented), stages(p.rental.List())) {
		return cmp.Or(err, apply.ErrPlanAgain)
	}
	return apply.ErrNextWave
}

func (p *Plan) awaitBoots(ctx context.Context) error {
	timeout := p.cluster.Desired.Rollout.BootTimeout
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	made := p.rental.List()
	maps.DeleteFunc(made, func(_ string, m pools.Machine) bool { return m.Stage != pools.Made })
	failures := map[string]error{}
	await := func(name string) {
		defer p.conclude(name, nil)
		// No key that was pinned to its address counts: that may have been another machine's.
		host := p.pool.Host(hosts.Target{Login: made[name].Login, Bastion: p.record.targetFor(made[name].Machine).Bastion})
		err := p.timed(name, "boots", "booted", func() error { return host.AwaitBoot(limited) })
		if err == nil {
			err = p.rental.Admit(name, host.Target().Login.HostKey)
		}
		if err != nil {
			p.locked(func() { failures[name] = fmt.Errorf("%s did not let Windvane in within %s: %w", name, timeout, err) })
		}
	}
	// All wait at once, so that one that never comes takes no other's time.
	var group sync.WaitGroup
	for name := range made {
		group.Go(func() { await(name) })
	}
	if group.Wait(); ctx.Err() != nil {
		return ctx.Err()
	}
	return p.rental.RollBack(failures)
}
