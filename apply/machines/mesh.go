package machines

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"github.com/windvane-dev/windvane/apply/hosts"
	"github.com/windvane-dev/windvane/render/spec"
)

// leastMTU leaves the mesh the least that meshMTU can be.
const leastMTU = 1080

// meshAddresses gives each machine the one that it has, or else the lowest that is free. Those that
// are yet to be made get theirs too, so that the others have the same in the plan that follows.
func (s situation) meshAddresses() map[string]string {
	mesh := s.desired.Network.Mesh.Prefix()
	if !mesh.IsValid() {
		return nil
	}
	addresses, taken := map[string]string{}, map[string]bool{}
	give := func(name, address string) {
		if parsed, _ := netip.ParseAddr(address); addresses[name] == "" && !taken[address] && mesh.Contains(parsed) {
			addresses[name], taken[address] = address, true
		}
	}
	for _, known := range []map[string]*machine{s.record.Machines, s.record.Gone} {
		for name, m := range known {
			give(name, m.Address)
		}
	}
	names := s.coming()
	for _, m := range s.desired.Machines {
		// The store may be older than the host's joining.
		if names = append(names, m.Name); s.record.holds(s.wanted[m.Name], m.Name) {
			give(m.Name, s.wanted[m.Name].facts.Membership.Address)
		}
	}
	next := mesh.Addr().Next()
	for _, name := range slices.Sorted(slices.Values(names)) {
		// The range's last address is its broadcast.
		for ; addresses[name] == "" && mesh.Contains(next.Next()); next = next.Next() {
			give(name, next.String())
		}
	}
	return addresses
}

// linkOf fills in what the definition leaves to the host.
func linkOf(m spec.Machine, facts hosts.Facts) hosts.Link {
	link, at := hosts.Link{Reach: m.Reach, Key: facts.MeshKey}, facts.At.Addr()
	if link.Site != "" {
		link.Local = cmp.Or(link.Local, at.String())
	}
	if link.Remote = cmp.Or(link.Remote, cmp.Or(facts.Dialled, at).String()); link.BehindNAT {
		link.Remote = ""
	}
	for _, address := range []string{link.Local, link.Remote, at.String()} {
		if parsed, _ := netip.ParseAddr(address); facts.MTUs[parsed] > 0 && !parsed.IsLoopback() {
			link.MTU = min(cmp.Or(link.MTU, facts.MTUs[parsed]), facts.MTUs[parsed])
		}
	}
	return link
}

func (s situation) checkMesh(m spec.Machine, facts hosts.Facts) (found faults) {
	mesh, link := s.desired.Network.Mesh.Prefix(), linkOf(m, facts)
	found.addf(m.NodeAddress == "", "the mesh, %s, has no free address. Remove a machine first", mesh)
	found.addf(link.MTU > 0 && link.MTU < leastMTU && s.desired.Network.MeshMTU == 0,
		"its link has an MTU of %d, which all machines of the mesh would go by. Give it at least %d, or set network.meshMTU", link.MTU, leastMTU)
	for _, address := range slices.Compact([]string{link.Local, link.Remote}) {
		parsed, _ := netip.ParseAddr(address)
		found.addf(address != "" && !parsed.IsGlobalUnicast(), "it answers SSH at %s, where the mesh cannot reach it. Set its nodeAddress", address)
	}
	for _, address := range []netip.Addr{facts.At.Addr(), facts.From} {
		for _, inside := range []spec.Range{s.desired.Network.Mesh, s.desired.Network.Pods, s.desired.Network.Services} {
			found.addf(inside.Prefix().Contains(address) && !s.record.holds(s.wanted[m.Name], m.Name),
				"its SSH connection has the address %s, which is in the cluster's own %s. Set spec.build.network to ranges that nothing else uses", address, inside)
		}
	}
	return found
}

// chooseRelay keeps the one that there is, while it works. A node comes first, since its failure is noticed at once.
func (r *record) chooseRelay(isUp func(name string) bool) {
	merit := func(name string) int {
		m := r.Machines[name]
		return score(isUp(name), !m.Leaving, m.Joined, name == r.Relay, m.Role.IsNode())
	}
	able := slices.DeleteFunc(r.names(), func(name string) bool { return r.Machines[name].Link.BehindNAT })
	if len(able) == 0 || !hosts.NeedRelay(r.peers()) {
		r.Relay = ""
		return
	}
	r.Relay = slices.MaxFunc(able, func(a, b string) int { return merit(a) - merit(b) })
}

// score orders things by the first of these in which they differ.
func score(virtues ...bool) (sum int) {
	for _, good := range virtues {
		if sum *= 2; good {
			sum++
		}
	}
	return sum
}

// takeMeshKey asks a host for the public half of the key that it has just made.
func (p *Plan) takeMeshKey(ctx context.Context, name string) error {
	at := p.sites[name]
	facts, err := at.host.Inspect(ctx)
	if err != nil {
		return err
	}
	return p.update(func() {
		if at.facts.MeshKey = facts.MeshKey; p.record.Machines[name] != nil {
			p.record.Machines[name].Link.Key = facts.MeshKey
		}
	})
}

// awaitMesh tells a closed port from the many other things that a join can fail by.
func (p *Plan) awaitMesh(ctx context.Context, name string) error {
	if p.record.Fixed.Mesh == "" {
		return nil
	}
	var others []string
	p.locked(func() {
		others = slices.DeleteFunc(slices.Collect(maps.Keys(p.sites)), func(other string) bool {
			known := p.record.Machines[other]
			return known == nil || !known.Joined || known.Leaving || p.failures[other] != nil
		})
	})
	p.say(name, "waits for the mesh")
	if err := p.sites[name].host.AwaitMesh(ctx, p.nodeOf(name), others); err != nil {
		return fmt.Errorf("it cannot join: %w", err)
	}
	return nil
}
