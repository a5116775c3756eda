package machines

import (
	"cmp"
	"maps"
	"slices"

	"github.com/windvane-dev/windvane/apply/hosts"
	"github.com/windvane-dev/windvane/render/spec"
)

// asked changes with what the definition asks of a host, and not with the other machines.
func (s situation) asked(m spec.Machine) string {
	var inputs []string
	for _, part := range (hosts.Node{Cluster: s.desired, Machine: m}).Parts() {
		inputs = append(inputs, part.Name, part.Inputs)
	}
	return s.digest(inputs...)
}

// A chore is a part to put in place, or with no digest to take away.
type chore struct {
	hosts.Part
	digest string
	// drifted is set if the host has been given this very part before.
	drifted bool
}

func (s situation) node(m spec.Machine, facts hosts.Facts) hosts.Node {
	cluster := *s.desired
	cluster.Version = s.versionOf(m.Name)
	return hosts.Node{Cluster: &cluster, Machine: m, Peers: s.record.peers(), Relay: s.record.Relay, SSHPort: int(facts.At.Port()), Keys: s.record.Keys}
}

// chores are what a host lacks, given the machines that are in the record now.
func (s situation) chores(m spec.Machine, seen *sighting) (chores []chore) {
	facts, extra := seen.facts, maps.Clone(seen.facts.Parts)
	joined := facts.Membership.Name == m.Name
	// A kubelet registers only as it starts.
	unregistered := joined && !seen.registering && s.nodes != nil && s.nodes[m.Name] == nil
	for _, part := range s.node(m, facts).Parts() {
		has, digest := facts.Parts[part.Name], s.digest(part.Inputs)
		// In mid-upgrade, these would go by the former version, or restart a kubelet before it has its configuration.
		if joined && (part.Name == hosts.ControlPlane && s.serverOf(m.Name) != s.versionOf(m.Name) || part.Disruptive && cmp.Or(s.record.Machines[m.Name], &machine{}).Upgrading) {
			delete(extra, part.Name)
			continue
		}
		if drifted := has.Drifted || part.Name == hosts.Kubelet && unregistered; has.Digest != digest || drifted && (!joined || !s.reportDrift) {
			chores = append(chores, chore{part, digest, has.Digest == digest})
		}
		delete(extra, part.Name)
	}
	if joined {
		// Its range may merely be unknown.
		delete(extra, hosts.PodNetwork)
	}
	// These go first: a proxy that does not work would keep the others from being set up.
	for _, name := range slices.Sorted(maps.Keys(extra)) {
		chores = slices.Insert(chores, 0, chore{Part: hosts.Part{Name: name}})
	}
	return chores
}
