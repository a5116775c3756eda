package machines

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/windvane-dev/windvane/apply/hosts"
	"github.com/windvane-dev/windvane/render/spec"
)

var (
	systems       = []string{"debian 12", "ubuntu 22.04", "ubuntu 24.04"}
	architectures = []string{"x86_64", "aarch64"}
)

const (
	// With more skew, a host finds its own new certificates not yet valid.
	mostSkew = 30 * time.Second
	// These are kubeadm's, for a control plane.
	leastCPUs, leastMemoryMiB = 2, 1700
	shownAddresses            = 10
)

type faults []error

func (f *faults) addf(found bool, format string, args ...any) {
	if found {
		*f = append(*f, fmt.Errorf(format, args...))
	}
}

// nodeAddress stays what it was while the host still has it, however the daemon now gets there.
func (s situation) nodeAddress(m spec.Machine, facts hosts.Facts) string {
	if m.NodeAddress != "" || s.addresses != nil {
		return cmp.Or(m.NodeAddress, s.addresses[m.Name])
	}
	if was, err := netip.ParseAddr(facts.Membership.Address); err == nil && slices.Contains(facts.Addresses, was) {
		return was.String()
	}
	return facts.At.Addr().String()
}

// checkAlways is for members too.
func (s situation) checkAlways(m spec.Machine, seen *sighting) (found faults) {
	facts := seen.facts
	address, _ := netip.ParseAddr(m.NodeAddress)
	network := s.desired.Network
	switch {
	case network.Mesh != "":
		found = s.checkMesh(m, facts)
	case !address.Is4() || !address.IsGlobalUnicast():
		found.addf(true, "it answers SSH at %s, which is no IPv4 address for other nodes. Set its nodeAddress", facts.At.Addr())
	case !slices.Contains(facts.Addresses, address):
		// With IPVS, a node has the address of each Service too.
		others := slices.DeleteFunc(slices.Clone(facts.Addresses), netip.Addr.IsLoopback)
		found.addf(true, "it does not have the address %s. Set nodeAddress to one of %v", address, others[:min(len(others), shownAddresses)])
	case network.Pods.Prefix().Contains(address) || network.Services.Prefix().Contains(address):
		found.addf(true, "its address %s is in the network of pods or of services. Set spec.build.network to ranges that nothing else uses", address)
	}
	public, _ := netip.ParseAddr(s.machineOf(m, seen).Public)
	found.addf(!m.Role.IsNode() && !public.Is4(), "a load balancer needs an IPv4 address for its clients. Set its publicAddress")
	for _, from := range shutOut(s.desired, seen) {
		found.addf(from.IsValid(), "allowSSH would lock Windvane out, which reaches it from %s. Add that address", from)
		found.addf(!from.IsValid(), "it is also a bastion, and allowSSH could lock Windvane out of that. Give the bastion's user a shell, so that this can be checked")
	}
	found.addf(s.desired.Hardening.DisableIPv6 && facts.At.Addr().Is6(), "disableIPv6 would lock Windvane out, which reaches it at %s. Give it an IPv4 address", facts.At.Addr())
	return found
}

// shutOut are the addresses that Windvane comes to a host from, and that allowSSH lacks.
func shutOut(desired *spec.DesiredMachines, seen *sighting) []netip.Addr {
	allowed := desired.Hardening.AllowSSH
	return slices.DeleteFunc(append([]netip.Addr{seen.facts.From}, seen.asBastion...), func(from netip.Addr) bool {
		return allowed == nil || from.IsLoopback() || slices.ContainsFunc(allowed, func(r spec.Range) bool { return r.Prefix().Contains(from) })
	})
}

// checkNew is for a host that is to join.
func (s situation) checkNew(m spec.Machine, seen *sighting) (found faults) {
	facts, ours := seen.facts, s.record.owns(seen)
	found.addf(!slices.Contains(systems, facts.OS), "it runs %s. Install one of: %s", facts.OS, strings.Join(systems, ", "))
	found.addf(!slices.Contains(architectures, facts.Arch), "its processor is %s. Use amd64 or arm64", facts.Arch)
	found.addf(!facts.Systemd, "it was not booted with systemd. Use a server or a VM, and not a container")
	found.addf(facts.Skew > mostSkew, "its clock is more than %s from the daemon's. Set both by NTP", mostSkew)
	if m.Role == spec.RoleControlPlane && !strings.Contains(string(s.desired.Patches.Kubeadm.Init), `"ignorePreflightErrors"`) {
		found.addf(facts.CPUs < leastCPUs, "a control plane needs %d processors, and it has %d", leastCPUs, facts.CPUs)
		found.addf(facts.MemoryMiB < leastMemoryMiB, "a control plane needs %d MiB of memory, and it has %d", leastMemoryMiB, facts.MemoryMiB)
	}
	if m.Role == spec.RoleControlPlane && s.desired.Etcd.External == nil {
		found.addf(facts.OtherEtcd != "", "another etcd has %s. Move that away, or set etcd.external", facts.OtherEtcd)
	}
	if facts.Owner.ID != "" {
		found.addf(!ours, "it belongs to another cluster, named %s. Remove it from that one first. If that is this one, set renamedFrom, or restore the daemon's backup", facts.Owner.Cluster)
	}
	if facts.Owner.ID == "" {
		found.addf(facts.Leftovers != "", "it is a node of a cluster that Windvane did not build: it has %s. Reinstall it, or remove that cluster's files", facts.Leftovers)
	}
	if node := s.nodes[m.Name]; node != nil && s.record.Machines[m.Name] == nil && !ours {
		found.addf(isReady(node), "the cluster has a node of that name, at %s. Choose another name", addressOf(node))
	}
	return found
}

// checkUnique compares a host that is to join with all the others of the definition.
func (s situation) checkUnique(m spec.Machine, facts hosts.Facts) (found faults) {
	for _, other := range s.desired.Machines {
		seen := s.wanted[other.Name]
		if other.Name == m.Name || seen.err != nil {
			continue
		}
		found.addf(facts.MachineID == seen.facts.MachineID, "it has the machine-id of %s. If it is a clone, empty its /etc/machine-id and reboot; if it is the same host, list it once", other.Name)
		found.addf(strings.EqualFold(facts.Hostname, seen.facts.Hostname), "it has the hostname of %s, %s. Give each its own with hostnamectl", other.Name, facts.Hostname)
		found.addf(s.addresses == nil && m.NodeAddress == s.nodeAddress(other, seen.facts), "it has the node address of %s, %s. Set each one's nodeAddress", other.Name, m.NodeAddress)
	}
	return found
}

func (f faults) err() error { return errors.Join(f...) }
