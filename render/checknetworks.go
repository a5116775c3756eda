package render

import (
	"net/netip"
	"slices"

	"github.com/windvane-dev/windvane/render/internal/node"
	"github.com/windvane-dev/windvane/render/spec"
)

func (c buildCheck) checkNetworks() {
	network := c.desired.Network
	pods, services := network.Pods.Prefix(), network.Services.Prefix()
	if c.partial() && c.resolved.Get("network") != nil && slices.ContainsFunc(slices.Collect(c.resolved.Get("network").Scalars()), func(n *node.Node) bool { return n.Opaque }) {
		return
	}
	ranges := map[string]netip.Prefix{"pods": pods, "services": services, "mesh": network.Mesh.Prefix()}
	for _, pair := range [][2]string{{"pods", "services"}, {"pods", "mesh"}, {"services", "mesh"}} {
		if a, b := ranges[pair[0]], ranges[pair[1]]; a.Overlaps(b) {
			c.problemf(c.resolved.Where("network"), "the networks of %s (%s) and %s (%s) overlap. Change one", pair[0], a, pair[1], b)
		}
	}
	nodes := len(slices.DeleteFunc(c.all(), func(m spec.Machine) bool { return !m.Role.IsNode() }))
	if room := 1 << (24 - pods.Bits()); nodes > room && network.Plugin == spec.PluginBuiltin {
		c.problemf(c.resolved.Where("network", "pods"), "%s has a /24 for %d nodes, and there are %d. Use a larger range", pods, room, nodes)
	}
	c.checkMesh()
	for _, m := range c.desired.Machines {
		for _, address := range []string{nodeAddressOf(m), string(m.Login.Address)} {
			ip, _ := netip.ParseAddr(address) // no range contains a name
			for name, prefix := range ranges {
				if prefix.Contains(ip) {
					c.problemf(m.At, "the address of host %s is in the network of %s (%s). Set spec.build.network.%s to a range that nothing else uses", m.Name, name, prefix, name)
				}
			}
		}
	}
}

func (c buildCheck) checkMesh() {
	mesh, all := c.desired.Network.Mesh.Prefix(), c.all()
	if !mesh.IsValid() {
		for _, field := range []string{"meshPort", "meshMTU"} {
			if !c.resolved.Get("network", field).Absent() {
				c.problemf(c.resolved.Where("network", field), "%s is for a mesh. Set network.mesh to a range, or remove it", field)
			}
		}
		sites := map[string]bool{}
		for _, m := range c.desired.Machines {
			sites[""] = true
			if c.resolved.Get("pools", m.Pool, "behindNAT").String() == "true" {
				c.problemf(c.resolved.Where("pools", m.Pool, "behindNAT"), "hosts behind NAT need a mesh. Set network.mesh to a range")
			}
		}
		for _, pool := range c.desired.CloudPools {
			sites[pool.Like.Provider+" "+pool.Region] = true
		}
		if len(sites) > 1 {
			c.pass.warn(c.resolved.Where("pools").Problemf("the pools are in several networks, and there is no mesh. Unless their private addresses reach each other, set network.mesh: it cannot be added later"))
		}
		return
	}
	if room := 1<<(32-mesh.Bits()) - 2; len(all) > room {
		c.problemf(c.resolved.Where("network", "mesh"), "%s has %d addresses, and there are %d machines. Use a larger range", mesh, room, len(all))
	}
	other := slices.IndexFunc(all, func(m spec.Machine) bool { return m.Reach.Site != all[0].Reach.Site })
	if other >= 0 && !slices.ContainsFunc(all, func(m spec.Machine) bool { return !m.Reach.BehindNAT }) {
		c.problemf(all[other].At, "the pools %s and %s are behind different NATs, and no machine can relay between them. Add one that all can reach, or set `behindNAT: false`", all[0].Pool, all[other].Pool)
	}
}
