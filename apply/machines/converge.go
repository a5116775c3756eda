package machines

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/windvane-dev/windvane/apply"
	"github.com/windvane-dev/windvane/apply/hosts"
	"github.com/windvane-dev/windvane/render/spec"
)

func (p *Plan) chores(name string) (chores []chore) {
	p.mu.Lock()
	defer p.mu.Unlock()
	at := p.sites[name]
	chores = p.situation().chores(at.machine, at.sighting)
	if !at.leaving && p.failures[name] == nil {
		return chores
	}
	// One that leaves, or has failed, only has to keep up with the other machines.
	return slices.DeleteFunc(chores, func(c chore) bool {
		if at.leaving && !at.machine.Role.IsNode() {
			// It serves the ports that it had, to its end.
			return c.Name != hosts.Mesh
		}
		return c.digest == "" || !c.LinksPeers() || len(shutOut(p.cluster.Desired, at.sighting)) > 0
	})
}

// sound are the machines that may be worked on, control planes first.
func (p *Plan) sound() []string {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(p.sites)), func(name string) bool { return p.failures[name] != nil })
	slices.SortStableFunc(names, func(a, b string) int {
		return strings.Compare(string(p.sites[a].machine.Role), string(p.sites[b].machine.Role))
	})
	return names
}

// converge gives each host the parts that it lacks. What restarts a node's programs is
// done to one node at a time, and a new setting goes no further than the first that it fails on.
func (p *Plan) converge(ctx context.Context) error {
	joined := func(name string) bool { return p.sites[name].facts.Membership.Name == name }
	sideBySide := func(names []string) {
		p.each(slices.DeleteFunc(names, func(name string) bool { return len(p.chores(name)) == 0 }), func(name string) error {
			return p.work(ctx, name, slices.DeleteFunc(p.chores(name), func(c chore) bool { return joined(name) && c.Disruptive }))
		})
	}
	p.locked(func() { p.record.chooseRelay(func(name string) bool { return p.sites[name] != nil }) })
	sideBySide(p.sound())
	// Some may have made their key for the mesh just now.
	sideBySide(p.sound())
	sideBySide(slices.DeleteFunc(slices.Sorted(maps.Keys(p.sites)), func(name string) bool { return p.failures[name] == nil || !joined(name) }))

	var halted error
	for _, name := range p.sound() {
		chores := p.chores(name)
		if len(chores) == 0 || ctx.Err() != nil {
			continue
		}
		wait := p.mayRestart(ctx, name, chores, halted)
		if wait != nil {
			chores = slices.DeleteFunc(chores, func(c chore) bool { return !c.drifted })
		}
		err := p.work(ctx, name, chores)
		if p.touched[name] = p.touched[name] || len(chores) > 0; err != nil && slices.ContainsFunc(chores, isNew) {
			halted = apply.Waiting("its new settings wait until they work on " + name)
		}
		if err == nil {
			err = wait
		}
		p.conclude(name, err)
	}
	return p.save()
}

func isNew(c chore) bool { return !c.drifted }

func (p *Plan) mayRestart(ctx context.Context, name string, chores []chore, halted error) error {
	if !slices.ContainsFunc(chores, isNew) {
		return nil
	} else if halted != nil || !slices.ContainsFunc(chores, func(c chore) bool { return c.Name == hosts.ControlPlane && isNew(c) }) {
		return halted
	}
	// With one down, a restart could cost etcd its quorum. One that is down for a bad setting needs the next.
	for _, other := range p.record.controlPlanes() {
		if other != name && p.record.Machines[other].Joined && p.seen.holder(p.record, other) != nil && p.seen.holder(p.record, other).err != nil {
			return apply.Waiting("its new settings wait for " + other + " to be reached, or removed")
		}
	}
	if p.record.Fixed.ExternalEtcd {
		return nil
	}
	members, _ := p.etcdMembers(ctx) // with no quorum there is none to lose
	members = p.probe(ctx, members)
	up := slices.ContainsFunc(members, func(m member) bool { return m.healthy && m.address == p.record.Machines[name].Address })
	if down := slices.IndexFunc(members, func(m member) bool { return !m.healthy }); up && down >= 0 {
		return apply.Waiting("its new settings wait for the member of etcd at " + members[down].address + " to be healthy")
	}
	return nil
}

func (p *Plan) work(ctx context.Context, name string, chores []chore) error {
	if len(chores) == 0 {
		return nil
	}
	at := p.sites[name]
	var names []string
	for _, c := range chores {
		if names = append(names, c.Name); c.digest == "" {
			names[len(names)-1] += " (taken away)"
		}
	}
	return p.timed(name, "sets up "+names[0], "set up "+strings.Join(names, ", "), func() (err error) {
		for _, c := range chores {
			if p.say(name, "sets up "+c.Name); c.digest == "" {
				err = at.host.Remove(ctx, p.owner(), c.Name)
			} else {
				err = at.host.Apply(ctx, p.owner(), c.Part, c.digest, p.cluster.Again)
			}
			if err == nil && c.Name == hosts.Mesh && (at.facts.MeshKey == "" || c.drifted) {
				err = p.takeMeshKey(ctx, name)
			}
			if err != nil {
				return fmt.Errorf("%s: %w", c.Name, err)
			}
			p.locked(func() {
				if at.facts.Parts[c.Name] = (hosts.PartState{Digest: c.digest}); c.digest == "" {
					delete(at.facts.Parts, c.Name)
				} else if c.Name == hosts.Kubelet {
					at.registering = true
				}
			})
		}
		return nil
	})
}

// noteAsked marks the machines that have all that the definition asks.
func (p *Plan) noteAsked() error {
	asked := map[string]string{}
	for _, name := range p.sound() {
		if at := p.sites[name]; !at.leaving && len(p.chores(name)) == 0 {
			asked[name] = p.situation().asked(at.machine)
		}
	}
	return p.update(func() {
		for name, digest := range asked {
			p.record.Machines[name].Asked = digest
		}
	})
}

func isControlPlane(m spec.Machine) bool { return m.Role == spec.RoleControlPlane }
