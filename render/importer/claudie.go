package importer

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/windvane-dev/windvane/render/spec"
)

// claudie is one import from Claudie.
type claudie struct {
	*job
	// manifest is the spec of the InputManifest that is being read.
	manifest *value
	// providers has each Provider's definition, by name, and providerNames the name that each entry of a manifest has got.
	providers       *value
	providerNames   map[*value]string
	clusters, hosts []string
	// withWorkers and autoscaled are the clusters that need Longhorn and the autoscaler.
	withWorkers, autoscaled []string
}

// Claudie translates InputManifests, of version 0.9 or later.
func Claudie(in Input) (*Repo, error) {
	c := &claudie{job: newJob(in), providers: newMap(), providerNames: map[*value]string{}}
	c.enter(c.dir())
	names, err := c.filesIn(c.Path, ".yaml", ".yml", ".json")
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		s, err := c.readSource(name, "", spec.Position{File: name})
		if err != nil {
			return nil, err
		}
		for _, document := range s.documents {
			switch kind := document.peek("kind"); {
			case kind == "InputManifest":
				c.inputManifest(document)
			case kind == "Secret":
				c.leftOut(document.at, "Secret %s: no credential is copied. Those that are needed are listed below", document.peek("metadata.name"))
			case strings.HasPrefix(document.peek("apiVersion"), "claudie.io/"):
				reason, _ := claudieFields.find(kind)
				c.leftOut(document.at, "%s %s: %s", kind, document.peek("metadata.name"), cmp.Or(reason, "import does not know this kind of Claudie's"))
			default:
				c.leftOut(document.at, "this document is no InputManifest. If it is for the cluster, copy it and give it an App")
			}
		}
	}
	if len(c.clusters) == 0 {
		return nil, fmt.Errorf("%s has no InputManifest with a cluster under spec.kubernetes.clusters. "+
			"Save yours with `kubectl get inputmanifests --all-namespaces -o yaml`", c.shownPath())
	}
	for name, body := range c.providers.fields() {
		c.define("providers", "Provider", name, body)
	}
	for _, name := range []string{"cilium", "node-local-dns", "metrics-server"} {
		c.catalogApp(name, c.clusters, nil)
	}
	c.catalogApp("longhorn", c.withWorkers, nil)
	c.catalogApp("cluster-autoscaler", c.autoscaled, nil)
	return c.finish(), nil
}

func (c *claudie) inputManifest(document *value) {
	takeEnvelope(document)
	c.manifest = document.get("spec")
	for _, cluster := range c.manifest.list("kubernetes.clusters") {
		c.cluster(cluster)
	}
	for _, field := range []string{"providers", "nodePools.dynamic", "nodePools.static", "loadBalancers.roles", "loadBalancers.clusters"} {
		for _, item := range c.manifest.list(field) {
			if !item.has(func(v *value) bool { return v.used }) {
				c.leftOut(item.take("").at, "spec.%s %s: no cluster that is imported uses it", field, item.peek("name"))
			}
		}
	}
	c.leftovers("InputManifest "+document.peek("metadata.name"), document, claudieFields)
}

// nodeTypes are Claudie's words for the roles.
var nodeTypes = map[spec.Role]string{spec.RoleControlPlane: "control", spec.RoleWorker: "compute"}

// site is a cluster that is being put together.
type site struct {
	name  string
	pools *value
	// nodes has the pools of nodes that each of Claudie's has become.
	nodes map[string][]string
	// addresses are those of its static hosts, and hetzner its pools there.
	addresses []netip.Prefix
	hetzner   []*value
}

func (s *site) has(role spec.Role) bool { return named(s.pools.items, "role", string(role)) != nil }

func (c *claudie) cluster(from *value) {
	s := &site{pools: newMap(), nodes: map[string][]string{}}
	s.name = unique(label(from.str("name")), func(name string) bool {
		return slices.Contains(c.clusters, name) || name == "addons" || name == "providers"
	})
	c.clusters = append(c.clusters, s.name)
	if s.name != from.peek("name") {
		c.check(from.at, "this cluster is named %s, since its own name is taken or not valid", s.name)
	}
	for _, role := range []spec.Role{spec.RoleControlPlane, spec.RoleWorker} {
		for _, item := range from.list("pools." + nodeTypes[role]) {
			if name := c.pool(s, item, role); name != "" {
				s.nodes[item.text] = append(s.nodes[item.text], name)
			}
		}
	}
	if !s.has(spec.RoleControlPlane) {
		c.standInControlPlane(s, from)
	}
	balancers := newMap()
	for _, balancer := range c.manifest.list("loadBalancers.clusters") {
		if balancer.peek("targetedK8s") == from.peek("name") {
			name := unique(label(balancer.str("name")), balancers.hasKey)
			balancers.put(name, c.balancer(s, balancer))
		}
	}
	build := newMap().set("version", c.version(from.str("version"), from.where("version"))).set("network", c.network(s, from)).set("proxy", c.proxy(s, from))
	c.define(s.name, "Cluster", s.name, newMap().set("build", build.set("pools", s.pools).set("loadBalancers", balancers.orNil())))

	c.check(from.at, "the catalog's Cilium runs beside kube-proxy and has Hubble off, unlike Claudie's")
	if s.has(spec.RoleWorker) {
		c.withWorkers = append(c.withWorkers, s.name)
		c.leftOut(from.at, "Claudie's StorageClass for each provider, longhorn-PROVIDER-zone: there is only the class longhorn. Add those that your claims name")
	}
	if slices.ContainsFunc(s.pools.items, func(pool *value) bool { return pool.get("autoscale") != nil }) {
		c.autoscaled = append(c.autoscaled, s.name)
		c.check(from.at, "for its pools to be scaled, run the daemon with --autoscaler-listen and --autoscaler-address. See docs/autoscaling.md")
	}
}

// standInControlPlane keeps the rest of a cluster whose control planes are in a cloud with no template.
func (c *claudie) standInControlPlane(s *site, from *value) {
	at, name := from.where("pools.control"), unique("control", s.pools.hasKey)
	c.check(at, "none of these control planes is carried over. The pool %s stands in for them, with one host to fill in", name)
	s.pools.put(name, newMap().set("role", text(string(spec.RoleControlPlane))).
		set("sshKey", c.fillIn(s.name+"-control", "privateKey", "the SSH key for root on a control plane", at)).
		set("hosts", newMap().put(name+"-1", newMap().set("address", c.fillIn(s.name+"-control", "address", "the address of a control plane", at)))))
	for _, written := range from.strs("pools.control") {
		s.nodes[written] = []string{name}
	}
}

// cloudNetwork is the templates' default for the machines' own addresses.
var cloudNetwork = netip.MustParsePrefix("10.0.0.0/16")

func (c *claudie) network(s *site, from *value) *value {
	if slices.ContainsFunc(s.pools.items, func(pool *value) bool { return pool.get("provider") != nil }) {
		s.addresses = append(s.addresses, cloudNetwork)
	}
	mesh := spec.Range(from.str("network")).Prefix().Masked()
	if !mesh.IsValid() || (spec.Network{Mesh: spec.Range(mesh.String())}).Check() != nil || slices.ContainsFunc(s.addresses, mesh.Overlaps) {
		mesh = spec.Range(freeRange(s.addresses, "10.200.0.0/24", "192.168.200.0/24", "172.30.0.0/24")).Prefix()
		c.leftOut(from.where("network"), "the mesh needs an IPv4 range from /8 to /29 with no machine's own address in it, so it has %s", mesh)
	}
	network := newMap().set("mesh", text(mesh.String())).set("plugin", text(string(spec.PluginNone)))
	clusterRanges(network, append(s.addresses, mesh))
	return network
}

// claudieProxy is the one that Claudie's makers run.
const claudieProxy = "http://proxy.claudie.io:8880"

func (c *claudie) proxy(s *site, cluster *value) *value {
	from, at := cluster.get("installationProxy"), cluster.where("installationProxy")
	mode, address := spec.ProxyAuto, from.str("endpoint")
	switch strings.ToLower(from.peek("mode")) {
	case "on", "true":
		mode = spec.ProxyOn
	case "off", "false":
		mode = spec.ProxyOff
	case "default", "":
	default:
		return nil
	}
	from.take("mode")
	switch {
	case address != "" && spec.URL(address).Check() != nil:
		c.leftOut(at, "the proxy's endpoint: %v", spec.URL(address).Check())
		return nil
	case address == "" && mode == spec.ProxyOn:
		address = claudieProxy
		c.check(at, "the proxy is Claudie's own, which lets only some hosts through. Give it one of yours, unless it lets dl.k8s.io through")
	case address == "" && mode == spec.ProxyAuto:
		if len(s.hetzner) > 0 {
			c.leftOut(at, "Claudie's own proxy, which it uses where there are Hetzner machines. If a registry refuses their addresses, set build.proxy to one of yours")
		}
		return nil
	}
	for _, pool := range s.hetzner {
		pool.set("needsProxy", flag(mode == spec.ProxyAuto))
	}
	var direct []string
	for word := range strings.FieldsSeq(strings.ReplaceAll(from.str("noProxy"), ",", " ")) {
		if err := spec.Word(word).Check(); err != nil {
			c.leftOut(from.where("noProxy"), "%v", err)
		} else {
			direct = append(direct, word)
		}
	}
	return newMap().set("mode", text(string(mode))).set("url", text(address)).set("noProxy", texts(direct...))
}
