package spec

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
)

var (
	accountName  = regexp.MustCompile(`^[a-z_][-a-z0-9_]{0,31}$`)
	registryName = regexp.MustCompile(`^(_default|[a-z0-9][-a-z0-9.]*(:[0-9]+)?)$`)
	// oldestVersion is the first whose kubeadm reads v1beta4.
	oldestVersion = semver.MustParse("1.31.0")
)

// checkKeys reports the first key that a pattern does not match.
func checkKeys[V any](m map[string]V, pattern *regexp.Regexp, format string) error {
	for _, key := range slices.Sorted(maps.Keys(m)) {
		if !pattern.MatchString(key) {
			return fmt.Errorf(format, key)
		}
	}
	return nil
}

// oneOf lets an empty value through, since inheritance could still supply it.
func oneOf[T ~string](value T, known ...T) error {
	if value == "" || slices.Contains(known, value) {
		return nil
	}
	var names []string
	for _, name := range known {
		names = append(names, string(name))
	}
	return fmt.Errorf("unknown value %q%s", value, Suggest(string(value), names))
}

// Version is one of Kubernetes, with or without its v.
type Version string

// Check validates the version.
func (v Version) Check() error {
	version, err := semver.StrictNewVersion(v.Bare())
	if err != nil || version.Major() != 1 || version.Metadata() != "" {
		return fmt.Errorf("%q is no version of Kubernetes. Write it in full, such as 1.34.3", v)
	} else if version.LessThan(oldestVersion) {
		return fmt.Errorf("%s is too old. Use %s or later", v, oldestVersion)
	}
	return nil
}

// Compare orders versions. One that is not valid comes first.
func (v Version) Compare(other Version) int { return v.parsed().Compare(other.parsed()) }

// Minor is the 34 of 1.34.3.
func (v Version) Minor() int { return int(v.parsed().Minor()) }

func (v Version) parsed() *semver.Version {
	parsed, _ := semver.StrictNewVersion(v.Bare())
	return cmp.Or(parsed, &semver.Version{})
}

// Bare is the version with no v.
func (v Version) Bare() string { return strings.TrimPrefix(string(v), "v") }

// Check validates the names of the pools and the load balancers.
func (b Build) Check() error {
	const advice = " name %q is not valid. Use 1 to 63 lower-case letters, digits and inner dashes"
	return cmp.Or(checkKeys(b.Pools, dnsLabel, "the pool"+advice), checkKeys(b.LoadBalancers, dnsLabel, "the load balancer"+advice))
}

// Check validates that the ranges have room.
func (n Network) Check() error {
	if pods := n.Pods.Prefix(); n.Pods != "" && (!pods.Addr().Is4() || pods.Bits() < 8 || pods.Bits() > 24) {
		return fmt.Errorf("pods must be an IPv4 range from /8 to /24, and is %s", n.Pods)
	}
	if services := n.Services.Prefix(); n.Services != "" && (!services.Addr().Is4() || services.Bits() < 12 || services.Bits() > 28) {
		return fmt.Errorf("services must be an IPv4 range from /12 to /28, and is %s", n.Services)
	}
	if mesh := n.Mesh.Prefix(); n.Mesh != "" && (!mesh.Addr().Is4() || !mesh.Addr().IsGlobalUnicast() || mesh.Bits() < 8 || mesh.Bits() > 29) {
		return fmt.Errorf("mesh must be an IPv4 range from /8 to /29, and is %s", n.Mesh)
	}
	if n.MeshMTU != 0 && (n.MeshMTU < 1000 || n.MeshMTU > 8920) {
		return fmt.Errorf("meshMTU must be from 1000 to 8920, and is %d", n.MeshMTU)
	}
	return nil
}

// Check validates the plugin.
func (p Plugin) Check() error { return oneOf(p, PluginBuiltin, PluginNone) }

// Check validates the role.
func (r Role) Check() error { return oneOf(r, RoleControlPlane, RoleWorker, RoleLoadBalancer) }

// Check validates the mode.
func (m ProxyMode) Check() error { return oneOf(m, ProxyOn, ProxyOff, ProxyAuto) }

// Check validates the protocol.
func (s Syslog) Check() error { return oneOf(s.Protocol, "udp", "tcp") }

// Check validates the names of the hosts, the region and the zones.
func (p Pool) Check() error {
	for i, zone := range p.Zones {
		if err := (Labels{"zones": zone}).Check(); err != nil {
			return err
		} else if zone != "" && slices.Index(p.Zones, zone) < i {
			return fmt.Errorf("the zone %s is listed twice. Remove one", zone)
		}
	}
	return cmp.Or(Labels{"region": p.Region}.Check(),
		checkKeys(p.Hosts, dnsLabel, "the host name %q is not valid. It names the node: use 1 to 63 lower-case letters, digits and inner dashes"))
}

// Check validates the zone.
func (h Host) Check() error { return Labels{"zone": h.Zone}.Check() }

// Check validates the taint.
func (t Taint) Check() error {
	if t.Key != "" {
		if err := (Labels{t.Key: t.Value}).Check(); err != nil {
			return err
		}
	}
	return oneOf(t.Effect, "NoSchedule", "PreferNoSchedule", "NoExecute")
}

// Check validates the names of the registries.
func (m BuildMirror) Check() error {
	return checkKeys(m.Registries, registryName, "%q is no registry. Write it as docker.io or registry.example.com:5000, or as _default for all")
}

// Check validates the names of the accounts.
func (h Hardening) Check() error {
	return checkKeys(h.Accounts, accountName, "the account name %q is not valid. Use up to 32 lower-case letters, digits, dashes and underscores, led by a letter")
}
