package render

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/windvane-dev/windvane/render/internal/limit"
	"github.com/windvane-dev/windvane/render/internal/node"
	"github.com/windvane-dev/windvane/render/spec"
)

// buildCheck refuses what cannot work. It asks the definition whether a field is
// there, and not the value, which is empty where a secret cannot be opened.
type buildCheck struct {
	*scope
	desired  *spec.DesiredMachines
	resolved *node.Node
}

func (s *scope) checkBuild(build spec.Build, desired *spec.DesiredMachines, resolved *node.Node) {
	c := buildCheck{s, desired, resolved}
	c.require(nil, "version", "pools")
	c.require([]string{"ca"}, "certificate", "key")
	c.require([]string{"etcd", "external"}, "endpoints")
	c.require([]string{"etcd", "external", "client"}, "certificate", "key")
	c.require([]string{"hardening", "syslog"}, "address")
	for name := range build.Hardening.Accounts {
		c.require([]string{"hardening", "accounts", name}, "sshKeys")
	}
	c.checkPatches(nil)
	for name, pool := range build.Pools {
		c.checkPool(name, pool)
	}
	machines := len(desired.Machines)
	for _, pool := range desired.CloudPools {
		machines += mostOf(pool)
	}
	if err := limit.Check(limit.Machines, machines); err != nil {
		c.problemf(resolved.Where("pools"), "the cluster %v", err)
		return
	}
	c.checkHosts()
	c.checkNetworks()
	c.checkBalancers(build)
	c.checkServices()
	if !c.failed() && !c.partial() {
		c.checkRoles()
	}
}

// require asks for fields of a map, if that is there.
func (c buildCheck) require(path []string, fields ...string) {
	for _, field := range fields {
		if parent := c.resolved.Get(path...); parent.Is(node.Map) && (parent.Get(field).Absent() || parent.Get(field).Is(node.List) && len(parent.Get(field).Items) == 0) {
			c.problemf(c.resolved.Where(path...), "%s has no %s. Set it", strings.Join(append([]string{"spec.build"}, path...), "."), field)
		}
	}
}

func (c buildCheck) checkPool(name string, pool spec.Pool) {
	path := []string{"pools", name}
	c.require(path, "role")
	c.require(append(path, "bastion"), "address")
	c.checkPatches(path)
	c.checkKindOfPool(name, pool)
	for host := range pool.Hosts {
		c.require(append(path, "hosts", host), "address")
	}
	seen := map[[2]string]bool{}
	for i, taint := range c.resolved.Get("pools", name, "taints").Elements() {
		id := [2]string{pool.Taints[i].Key, pool.Taints[i].Effect}
		if taint.Get("key").Absent() || taint.Get("effect").Absent() {
			c.problemf(taint.At, "a taint needs a key and an effect")
		} else if seen[id] && !c.partial() {
			c.problemf(taint.At, "the taint %s:%s is listed twice. Remove one", id[0], id[1])
		}
		seen[id] = true
	}
}

// refuse reports each of a pool's fields that is set.
func (c buildCheck) refuse(pool, why string, fields ...string) {
	for _, field := range fields {
		if !c.resolved.Get("pools", pool, field).Absent() {
			c.problemf(c.resolved.Where("pools", pool, field), "pool %s cannot have %s: %s", pool, field, why)
		}
	}
}

// longestCloudPool leaves room for a number in the name of a node.
const longestCloudPool = 56

func (c buildCheck) checkKindOfPool(name string, pool spec.Pool) {
	path := []string{"pools", name}
	if !pool.Role.IsNode() {
		c.refuse(name, "a load balancer is no node. Remove it", "labels", "annotations", "taints", "patches")
	}
	if c.resolved.Get("pools", name, "provider").Absent() {
		c.refuse(name, "it has no provider. Set that, or list hosts", "count", "autoscale", "zones", "machine", "inputs")
		return
	}
	c.refuse(name, "its machines come from a provider, whose template says how they are reached. Remove one of the two", "hosts", "bastion", "behindNAT")
	c.require(path, "machine")
	c.require(append(path, "autoscale"), "max")
	if c.resolved.Get("pools", name, "autoscale").Absent() {
		c.require(path, "count")
	} else if c.refuse(name, "it has autoscale. Remove one of the two", "count"); pool.Role != spec.RoleWorker && pool.Role != "" {
		c.refuse(name, "only workers can be scaled. Set count", "autoscale")
	}
	c.require(append(path, "machine"), "type", "image")
	if len(name) > longestCloudPool {
		c.problemf(c.resolved.Where(path...), "the pool's name leads those of its machines, so it can have at most %d characters", longestCloudPool)
	}
	for other := range c.resolved.Get("pools").Fields() {
		if former := pool.RenamedFrom; other.Text == former {
			c.problemf(c.resolved.Where("pools", name, "renamedFrom"), "the pool %s is still defined. Remove it, or remove renamedFrom", former)
		} else if other.Text != name && former != "" && c.resolved.Get("pools", other.Text, "renamedFrom").String() == former {
			c.problemf(c.resolved.Where("pools", name, "renamedFrom"), "the pool %s is renamed from %s too. Remove one renamedFrom", other.Text, former)
		}
	}
}

func mostOf(pool spec.CloudPool) int {
	return max(pool.Count, int(cmp.Or(pool.Autoscale, &spec.Autoscale{}).Max))
}

// all has a stand-in for each machine that a cloud pool can have.
func (c buildCheck) all() []spec.Machine {
	all := slices.Clone(c.desired.Machines)
	for _, pool := range c.desired.CloudPools {
		all = append(all, slices.Repeat([]spec.Machine{pool.Like}, mostOf(pool))...)
	}
	return all
}

func (c buildCheck) checkHosts() {
	seen := map[string]spec.Machine{}
	once := func(m spec.Machine, key, what string) bool {
		other, taken := seen[key]
		if seen[key] = m; taken {
			c.problemf(m.At, "host %s of pool %s has the %s of host %s of pool %s (%s). A host can be in one pool, once", m.Name, m.Pool, what, other.Name, other.Pool, other.At)
		}
		return !taken
	}
	for _, m := range c.desired.Machines {
		via := spec.Login{}
		if m.Bastion != nil {
			via = *m.Bastion
		}
		_ = once(m, "name "+m.Name, "name") &&
			(m.Login.Address == "" || once(m, strings.ToLower(fmt.Sprintln("ssh", via.Address, via.Port, m.Login.Address, m.Login.Port)), "address")) &&
			(nodeAddressOf(m) == "" || once(m, "node "+m.Reach.Site+" "+nodeAddressOf(m), "nodeAddress"))
		if !c.partial() && (m.Login.SSHKey == "" || m.Bastion != nil && via.SSHKey == "") {
			c.problemf(m.At, "there is no SSH key for host %s, or for its bastion. Set sshKey on pool %s, from a secret", m.Name, m.Pool)
		}
	}
}

func nodeAddressOf(m spec.Machine) string {
	return cmp.Or(m.NodeAddress, m.Reach.Local, m.Reach.Remote)
}

func (c buildCheck) checkServices() {
	if proxy := c.resolved.Get("proxy"); proxy.Get("url") != nil && proxy.Get("mode") == nil {
		c.problemf(proxy.At, "the proxy has no mode. Set it to on, off or auto")
	} else if c.desired.Proxy.Mode == spec.ProxyOn || c.desired.Proxy.Mode == spec.ProxyAuto {
		c.require([]string{"proxy"}, "url")
	}
	for _, field := range []string{"snapshots", "restoreFrom"} {
		if set := c.resolved.Get("etcd", field); c.desired.Etcd.External != nil && !set.Absent() {
			c.problemf(set.At, "%s is for the control planes' own etcd. Remove it: an external one is saved by whoever runs it", field)
		}
	}
	if ca := c.desired.CA; ca != nil {
		if certificates, err := ca.Certificate.Parse(); err == nil && !certificates[0].IsCA {
			c.problemf(c.resolved.Where("ca", "certificate"), "the certificate may not sign others. Give one with CA:TRUE")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.desired.Hardening.Accounts)) {
		if slices.ContainsFunc(c.desired.Machines, func(m spec.Machine) bool { return m.Login.User == name }) || name == "root" {
			c.problemf(c.resolved.Where("hardening", "accounts", name), "%s is root, or the user that Windvane logs in as. Choose another name", name)
		}
	}
	for _, list := range []string{"allowSSH", "allowAPI"} {
		if written := c.resolved.Get("hardening", list); written.Is(node.List) && len(written.Items) == 0 {
			c.problemf(written.At, "an empty %s would lock Windvane out. List its address, or remove the field", list)
		}
	}
}

func (c buildCheck) checkRoles() {
	planes, open := 0, false
	for _, m := range c.all() {
		if m.Role == spec.RoleControlPlane {
			planes++
		}
		open = open || m.Role.IsNode() && !slices.ContainsFunc(m.Taints, func(taint spec.Taint) bool { return taint.Effect != "PreferNoSchedule" })
	}
	at := c.resolved.Where("pools")
	if planes == 0 {
		c.problemf(at, "the cluster has no control plane. Give a pool `role: control-plane` and a machine. To tear a cluster down, set `destroy: true`")
		return
	}
	if planes%2 == 0 && c.desired.Etcd.External == nil {
		c.pass.warn(at.Problemf("etcd on %d control planes survives no more failures than on %d. Use an odd number", planes, planes-1))
	}
	if !open {
		c.pass.warn(at.Problemf("every node has a taint, so ordinary pods cannot run. Add a worker, or set `taints: []` on a pool"))
	}
}

// ownFields are those of each patch that Windvane has to set, with the field to use for each.
var ownFields = map[string]map[string]string{
	"kubelet": {"staticPodPath": "", "containerRuntimeEndpoint": "", "healthzPort": "", "healthzBindAddress": ""},
	"kubeadm.clusterConfiguration": {
		"kubernetesVersion": "version", "imageRepository": "mirror.images", "networking.podSubnet": "network.pods", "networking.serviceSubnet": "network.services",
		"etcd.external": "etcd.external", "controlPlaneEndpoint": "api.hostname", "certificatesDir": "", "etcd.local.dataDir": "",
	},
	"kubeadm.initConfiguration": {
		"localAPIEndpoint": "a host's nodeAddress", "nodeRegistration.name": "the host's name", "nodeRegistration.taints": "a pool's taints", "bootstrapTokens": "", "certificateKey": "",
	},
	"kubeadm.joinConfiguration": {
		"controlPlane": "a pool's role", "nodeRegistration.name": "the host's name", "nodeRegistration.taints": "a pool's taints", "discovery": "",
	},
	"kubeadm.kubeProxyConfiguration": {"clusterCIDR": "network.pods"},
}

func (c buildCheck) checkPatches(parent []string) {
	for name, own := range ownFields {
		patch := c.resolved.Get(append(parent, "patches")...).Get(strings.Split(name, ".")...)
		if patch.Absent() || patch.Opaque {
			continue
		}
		if json.Unmarshal(patch.JSON(), new(map[string]json.RawMessage)) != nil {
			c.problemf(patch.At, "patches.%s must be a map of the fields to change", name)
		}
		for _, field := range append(slices.Collect(maps.Keys(own)), "apiVersion", "kind") {
			if set := patch.Get(strings.Split(field, ".")...); set != nil && own[field] != "" {
				c.problemf(set.At, "Windvane sets %s itself. Use %s", field, own[field])
			} else if set != nil {
				c.problemf(set.At, "Windvane sets %s itself. Remove it", field)
			}
		}
	}
}
