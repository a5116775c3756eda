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

const controlPlaneRole = "node-role.kubernetes.io/control-plane"

func (s *scope) renderMachines() {
	var build spec.Build
	written, keys := splitKeys(s.cluster.spec.Get("build"))
	resolved := decode(s, written, "spec.build", &build)
	// A key is read from the head, so that a cluster on an old tag gets a rotated one at once.
	access := map[string]spec.PrivateKey{}
	for _, path := range keys {
		access[strings.Join(path, ".")] = fromHead(s, func(s *scope) (key spec.PrivateKey, found bool) {
			written := s.cluster.spec.Get("build").Get(path...)
			decode(s, written, "spec.build."+strings.Join(path, "."), &key)
			return key, written != nil
		})
	}
	if s.failed() {
		return
	}

	desired := &spec.DesiredMachines{Build: withDefaults(build), AddOns: s.addOnsOfNodes()}
	desired.Pools, desired.LoadBalancers, desired.Balancers = nil, nil, balancersOf(build, s.cluster.writtenName)
	for _, name := range slices.Sorted(maps.Keys(build.Pools)) {
		pool := build.Pools[name]
		like := likeOf(desired, name, pool, access)
		if like.At = resolved.Where("pools", name); resolved.Get("pools", name, "provider").Absent() {
			desired.Machines = append(desired.Machines, hostsOf(desired, like, pool, resolved, access)...)
			continue
		}
		desired.CloudPools = append(desired.CloudPools, spec.CloudPool{
			Like: like, RenamedFrom: pool.RenamedFrom, Count: int(cmp.Or(pool.Autoscale, &spec.Autoscale{Min: pool.Count}).Min), Autoscale: pool.Autoscale,
			Region: pool.Region, Zones: pool.Zones, Hardware: pool.Machine,
		})
	}
	slices.SortStableFunc(desired.Machines, func(a, b spec.Machine) int { return strings.Compare(a.Name, b.Name) })
	if s.checkBuild(build, desired, resolved); s.failed() {
		return
	}
	if addFiles := s.readTemplates(desired, resolved); !s.failed() && s.unit.Fetching == "" {
		s.unit.Machines, s.unit.Fingerprint = desired, fingerprint(desired)
		addFiles()
	}
}

// splitKeys takes each sshKey out of a build, and returns their paths.
func splitKeys(build *node.Node) (rest *node.Node, paths [][]string) {
	for _, pool := range build.Get("pools").Names() {
		paths = append(paths, []string{"pools", pool, "sshKey"}, []string{"pools", pool, "bastion", "sshKey"})
		for _, host := range build.Get("pools", pool, "hosts").Names() {
			paths = append(paths, []string{"pools", pool, "hosts", host, "sshKey"})
		}
	}
	paths = slices.DeleteFunc(paths, func(path []string) bool { return build.Get(path...).Absent() })
	rest = build.Clone()
	for _, path := range paths {
		*rest.Get(path...) = node.Node{Kind: node.Null}
	}
	return rest, paths
}

func withDefaults(b spec.Build) spec.Build {
	b.Version = spec.Version(b.Version.Bare())
	b.Network.Pods, b.Network.Services = cmp.Or(b.Network.Pods, "10.244.0.0/16"), cmp.Or(b.Network.Services, "10.96.0.0/12")
	b.Network.Plugin, b.Network.MeshPort = cmp.Or(b.Network.Plugin, spec.PluginBuiltin), cmp.Or(b.Network.MeshPort, 51820)
	b.Mirror.Binaries = spec.URL(strings.TrimSuffix(cmp.Or(string(b.Mirror.Binaries), "https://dl.k8s.io/release"), "/"))
	b.Mirror.Images = spec.Word(strings.TrimSuffix(string(b.Mirror.Images), "/"))
	b.Parallel, b.Rollout.DrainTimeout = cmp.Or(b.Parallel, spec.DefaultParallel), cmp.Or(b.Rollout.DrainTimeout, 30*time.Minute)
	b.Rollout.BootTimeout, b.Rollout.MaxSurge = cmp.Or(b.Rollout.BootTimeout, 10*time.Minute), cmp.Or(b.Rollout.MaxSurge, new(spec.Size(1)))
	b.Repair.After, b.Repair.MaxUnhealthy = cmp.Or(b.Repair.After, 10*time.Minute), cmp.Or(b.Repair.MaxUnhealthy, "40%")
	b.Etcd.Snapshots.Every, b.Etcd.Snapshots.Keep = cmp.Or(b.Etcd.Snapshots.Every, 6*time.Hour), cmp.Or(b.Etcd.Snapshots.Keep, new(spec.Size(8)))
	b.Hardening.EncryptSecrets = cmp.Or(b.Hardening.EncryptSecrets, new(true))
	if syslog := b.Hardening.Syslog; syslog != nil {
		syslog.Port, syslog.Protocol = cmp.Or(syslog.Port, 514), cmp.Or(syslog.Protocol, "udp")
	}
	return b
}

func withLoginDefaults(login spec.Login, keys ...spec.PrivateKey) spec.Login {
	login.Port, login.User, login.SSHKey = cmp.Or(login.Port, 22), cmp.Or(login.User, "root"), cmp.Or(keys...)
	return login
}

// likeOf is what every machine of a pool has.
func likeOf(desired *spec.DesiredMachines, name string, pool spec.Pool, access map[string]spec.PrivateKey) spec.Machine {
	m := spec.Machine{
		Pool: name, Role: pool.Role, Provider: pool.Provider, Login: spec.Login{SSHKey: cmp.Or(access["pools."+name+".sshKey"], pool.SSHKey)},
		Annotations: pool.Annotations, Taints: pool.Taints, Patches: pool.Patches,
		Proxied: desired.Proxy.Mode == spec.ProxyOn || desired.Proxy.Mode == spec.ProxyAuto && pool.NeedsProxy,
		// Volumes are bound to a region and a zone, so neither goes by a name that can change.
		Labels: map[string]string{"windvane.dev/pool": name, "node-role.kubernetes.io/" + string(pool.Role): "", spec.RegionLabel: cmp.Or(pool.Region, "default")},
	}
	maps.Copy(m.Labels, pool.Labels)
	if m.Taints == nil && pool.Role == spec.RoleControlPlane {
		m.Taints = []spec.Taint{{Key: controlPlaneRole, Effect: "NoSchedule"}}
	}
	if pool.Bastion != nil {
		m.Bastion = new(withLoginDefaults(*pool.Bastion, access["pools."+name+".bastion.sshKey"], pool.Bastion.SSHKey, m.Login.SSHKey))
	}
	if m.Reach.BehindNAT = *cmp.Or(pool.BehindNAT, new(pool.Bastion != nil)); m.Reach.BehindNAT && m.Bastion != nil {
		m.Reach.Site = "behind " + strings.ToLower(fmt.Sprint(m.Bastion.Address, ":", m.Bastion.Port))
	} else if m.Reach.BehindNAT {
		m.Reach.Site = "pool " + name
	}
	return m
}

func hostsOf(desired *spec.DesiredMachines, like spec.Machine, pool spec.Pool, resolved *node.Node, access map[string]spec.PrivateKey) (machines []spec.Machine) {
	for name, host := range pool.Hosts {
		m := like
		m.Name, m.At, m.PublicAddress = name, resolved.Where("pools", m.Pool, "hosts", name), string(host.PublicAddress)
		m.Login = withLoginDefaults(host.Login, access["pools."+m.Pool+".hosts."+name+".sshKey"], host.SSHKey, like.Login.SSHKey)
		switch address := string(host.NodeAddress); {
		case desired.Network.Mesh == "":
			m.NodeAddress = address
		case m.Reach.BehindNAT:
			m.Reach.Local = address
		default:
			m.Reach.Remote = address
		}
		m.Labels = map[string]string{spec.ZoneLabel: cmp.Or(host.Zone, "default")}
		maps.Copy(m.Labels, like.Labels)
		maps.Copy(m.Labels, host.Labels)
		machines = append(machines, m)
	}
	return machines
}

// renderBuiltConnect gives apps the same unit to need as on any other cluster.
func (s *scope) renderBuiltConnect() {
	s.need(spec.UnitID{Cluster: s.cluster.Name, Kind: spec.KindMachines}, s.unit.At)
	s.unit.Connect, s.unit.Fingerprint = &spec.DesiredConnect{}, fingerprint("built")
}
