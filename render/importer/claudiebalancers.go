package importer

import (
	"cmp"
	"slices"
	"strings"

	"github.com/windvane-dev/windvane/render/spec"
)

func (c *claudie) balancer(s *site, from *value) *value {
	from.take("targetedK8s")
	var ports []*value
	for _, item := range from.list("roles") {
		if port := c.port(s, item, ports); port != nil {
			ports = append(ports, port)
		}
	}
	var pools []string
	if len(ports) > 0 {
		for _, item := range from.list("pools") {
			pools = append(pools, c.pool(s, item, spec.RoleLoadBalancer))
		}
	}
	if texts(pools...) == nil {
		c.leftOut(from.take("").at, "the load balancer %s: none of its pools, or none of its roles, is carried over", from.peek("name"))
		return nil
	}
	return newMap().set("pools", texts(pools...)).set("ports", listOf(ports...)).set("dns", c.dns(from.get("dns")))
}

func (c *claudie) port(s *site, item *value, others []*value) *value {
	role := named(c.manifest.list("loadBalancers.roles"), "name", item.str(""))
	if role == nil {
		c.leftOut(item.at, "there is no role %s under spec.loadBalancers.roles", item.text)
		return nil
	}
	role.take("name")
	forward := spec.Forward{Port: spec.Port(role.intOr("port", 0)), Protocol: spec.Protocol(strings.ToLower(cmp.Or(role.str("protocol"), "tcp")))}
	forward.TargetPort = spec.Port(role.intOr("targetPort", int(forward.Port)))
	// A role can be in the load balancers of several clusters, and name the pools of all.
	for _, pool := range role.strs("targetPools") {
		forward.TargetPools = append(forward.TargetPools, s.nodes[pool]...)
	}
	port := newMap().set("port", integer(int(forward.Port))).set("targetPort", integer(int(forward.TargetPort))).set("protocol", text(string(forward.Protocol)))
	taken := slices.ContainsFunc(others, func(other *value) bool {
		return equal(other.get("port"), port.get("port")) && equal(other.get("protocol"), port.get("protocol"))
	})
	switch err := cmp.Or(forward.Port.Check(), forward.TargetPort.Check(), forward.Protocol.Check()); {
	case err != nil:
		c.leftOut(role.at, "the role %s: %v", item.text, err)
	case taken || forward.Port == 22 && forward.Protocol == spec.TCP:
		c.leftOut(item.at, "the role %s: its port is taken on this load balancer, by another role or by SSH", item.text)
	case len(forward.TargetPools) == 0:
		c.leftOut(item.at, "the role %s: the cluster %s has none of its targetPools", item.text, s.name)
	default:
		// Claudie's default is on only where a role has no settings at all, and it never holds for UDP or the API.
		proxied := role.boolOr("settings.proxyProtocol", role.get("settings") == nil) && forward.Protocol == spec.TCP && !forward.IsAPI()
		return port.set("targetPools", texts(forward.TargetPools...)).set("proxyProtocol", flag(proxied)).set("sticky", flag(role.on("settings.stickySessions")))
	}
	return nil
}

func (c *claudie) dns(from *value) *value {
	if from.isEmpty() {
		return nil
	}
	dns := spec.DNS{Zone: spec.Domain(from.str("dnsZone"))}
	dns.Hostname = strings.TrimSuffix(strings.TrimSuffix(from.str("hostname"), "."), "."+dns.Zone.Bare())
	if err := cmp.Or(dns.Zone.Check(), dns.Check()); err != nil {
		c.leftOut(from.take("").at, "this name: %v", err)
		return nil
	}
	provider, _ := c.provider(from.get("provider"), "")
	if provider == "" {
		c.leftOut(from.take("").at, "this name, since its provider is not carried over. Point it at the load balancer's machines yourself")
		return nil
	}
	if dns.Hostname == "" {
		c.check(from.at, "Claudie chose a random hostname, and here it is LOADBALANCER.CLUSTER")
	} else {
		c.check(from.where("hostname"), "while Claudie's cluster runs it has this name, and the two would fight over it. Use another until you switch")
	}
	return newMap().set("provider", text(provider)).set("zone", text(dns.Zone.Bare())).set("hostname", text(dns.Hostname))
}
