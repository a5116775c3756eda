package render

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/windvane-dev/windvane/render/internal/node"
	"github.com/windvane-dev/windvane/render/spec"
)

func balancersOf(build spec.Build, cluster string) (balancers []spec.Balancer) {
	for _, name := range slices.Sorted(maps.Keys(build.LoadBalancers)) {
		balancer := spec.Balancer{Name: name, LoadBalancer: build.LoadBalancers[name]}
		for i := range balancer.Ports {
			port := &balancer.Ports[i]
			port.TargetPort, port.Protocol = cmp.Or(port.TargetPort, port.Port), cmp.Or(port.Protocol, spec.TCP)
			if port.TargetPools == nil && port.IsAPI() {
				port.TargetPools = poolsOf(build, spec.RoleControlPlane)
			} else if port.TargetPools == nil {
				port.TargetPools = poolsOf(build, spec.RoleWorker)
			}
		}
		if dns := balancer.DNS; dns != nil {
			dns.Zone, dns.Hostname = spec.Domain(dns.Zone.Bare()), strings.ToLower(cmp.Or(dns.Hostname, name+"."+cluster))
			dns.TTL, dns.Inputs = cmp.Or(dns.TTL, time.Minute), nil
		}
		balancers = append(balancers, balancer)
	}
	return balancers
}

func poolsOf(build spec.Build, role spec.Role) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(build.Pools)), func(name string) bool { return build.Pools[name].Role != role })
}

func (c buildCheck) checkBalancers(build spec.Build) {
	// taken has what listens on each pool's port, and who has each DNS name.
	taken := map[string]string{}
	for _, name := range poolsOf(build, spec.RoleLoadBalancer) {
		taken[portOf(name, spec.TCP, 22)] = "SSH"
		if c.desired.Network.Mesh != "" {
			taken[portOf(name, spec.UDP, c.desired.Network.MeshPort)] = "the mesh"
		}
		if !c.partial() && !slices.ContainsFunc(c.desired.Balancers, func(b spec.Balancer) bool { return slices.Contains(b.Pools, name) }) {
			c.pass.warn(c.resolved.Where("pools", name).Problemf("no load balancer has the pool %s, so its machines forward nothing. List it under loadBalancers", name))
		}
	}
	for _, balancer := range c.desired.Balancers {
		path := []string{"loadBalancers", balancer.Name}
		written := c.resolved.Get(path...)
		c.require(path, "pools", "ports")
		c.require(append(path, "dns"), "provider", "zone")
		c.checkPoolNames(build, written.Get("pools"), false)
		for i, item := range written.Get("ports").Elements() {
			c.checkForward(build, balancer, balancer.Ports[i], item, taken)
		}
		if dns := balancer.DNS; dns != nil && dns.Zone != "" {
			if other := taken[dns.Name()]; other != "" {
				c.problemf(written.Where("dns"), "the load balancer %s has the name %s too. Change one, or put both in one load balancer", other, dns.Name())
			}
			taken[dns.Name()] = balancer.Name
		}
	}
}

func portOf(pool string, protocol spec.Protocol, port spec.Port) string {
	return fmt.Sprintf("%s port %d of pool %s", strings.ToUpper(string(protocol)), port, pool)
}

func (c buildCheck) checkPoolNames(build spec.Build, names *node.Node, nodes bool) {
	for name := range names.Scalars() {
		switch pool, known := build.Pools[name.Text]; {
		case name.Opaque || known && pool.Role == "":
		case !known:
			c.problemf(name.At, "there is no pool %q%s", name.Text, spec.Suggest(name.Text, slices.Collect(maps.Keys(build.Pools))))
		case nodes && !pool.Role.IsNode():
			c.problemf(name.At, "the pool %s is of load balancers, and cannot be a target. Name a pool of nodes", name.Text)
		case !nodes && pool.Role.IsNode():
			c.problemf(name.At, "the pool %s is of nodes. A load balancer runs on pools with `role: load-balancer`", name.Text)
		}
	}
}

func (c buildCheck) checkForward(build spec.Build, balancer spec.Balancer, port spec.Forward, written *node.Node, taken map[string]string) {
	c.checkPoolNames(build, written.Get("targetPools"), true)
	switch {
	case slices.ContainsFunc(slices.Collect(written.Scalars()), isOpaque):
		return
	case port.Port == 0:
		c.problemf(written.At, "the entry has no port. Set it")
		return
	case len(port.TargetPools) == 0 && !c.partial():
		c.problemf(written.At, "port %d leads to no pool. Set its targetPools", port.Port)
	case port.ProxyProtocol && (port.Protocol == spec.UDP || port.IsAPI()):
		c.problemf(written.Where("proxyProtocol"), "proxyProtocol works neither for UDP nor for the Kubernetes API. Remove it")
	case port.IsAPI() && port.HealthCheck != spec.TargetCheck{}:
		c.problemf(written.Where("healthCheck"), "the Kubernetes API is checked by its /readyz. Remove healthCheck")
	case port.Protocol == spec.UDP && port.HealthCheck.Path != "" && port.HealthCheck.Port == 0:
		c.problemf(written.Where("healthCheck"), "a UDP port is checked at a TCP port of its target. Set healthCheck.port")
	}
	for _, pool := range slices.Compact(slices.Sorted(slices.Values(balancer.Pools))) {
		key := portOf(pool, port.Protocol, port.Port)
		if other := taken[key]; other != "" {
			c.problemf(written.At, "%s is taken by %s. Choose another port", key, other)
		}
		taken[key] = "the load balancer " + balancer.Name
	}
}
