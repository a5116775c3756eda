package render

import (
	"maps"
	"slices"
	"strings"

	"github.com/windvane-dev/windvane/render/internal/limit"
	"github.com/windvane-dev/windvane/render/internal/node"
	"github.com/windvane-dev/windvane/render/spec"
)

// cluster is a Cluster with its Profiles merged in and its references unresolved.
type cluster struct {
	spec.Metadata
	at       spec.Position
	spec     *node.Node
	files    []string
	problems spec.Problems
	apps     map[string]*definition
	pass     *pass
	// writtenName is the name in its tree, which a rename at the head leaves alone.
	writtenName string
	// head is the same Cluster at the head, if this one is from another tree. That
	// one is then pinned.
	head   *cluster
	pinned bool

	// self is what ${{ cluster.KEY }} reads.
	self *node.Node

	// These are resolved before the units are rendered.
	mirror  spec.Mirror
	tenants map[string]spec.Tenant
}

func (p *pass) inherit(d *definition) *cluster {
	c := &cluster{Metadata: d.Metadata, at: d.at, apps: map[string]*definition{}, pass: p, writtenName: d.Name}
	labels := map[string]*node.Node{}
	for key, value := range d.Labels {
		labels[key] = node.Text(value, d.at)
	}
	c.self = (*node.Node)(nil).With("name", node.Text(d.Name, d.at)).With("labels", node.MapOf(d.at, labels))
	merged := map[*definition]bool{}
	var layer func(d *definition, chain []string)
	layer = func(d *definition, chain []string) {
		c.files, c.problems = append(c.files, d.at.File), append(c.problems, d.problems...)
		tooDeep := limit.Check(limit.Depth, len(chain)+1)
		for name := range d.spec.Get("extends").Scalars() {
			switch profile := p.definitions["Profile"][name.Text]; {
			case profile == nil:
				c.problems = append(c.problems, name.At.Problemf("unknown Profile %q%s", name.Text, p.suggest("Profile", name.Text)))
			case slices.Contains(chain, name.Text):
				c.problems = append(c.problems, name.At.Problemf("Profiles extend each other in a circle: %s -> %s. Remove one link", strings.Join(chain, " -> "), name.Text))
			case tooDeep != nil:
				c.problems = append(c.problems, name.At.Problemf("the chain of Profiles %v", tooDeep))
			case !merged[profile]:
				// A Profile that two others extend must not undo the first of them.
				merged[profile] = true
				layer(profile, append(slices.Clone(chain), name.Text))
			}
		}
		c.spec = node.Merge(c.spec, d.spec)
	}
	layer(d, nil)
	return c
}

func (p *pass) suggest(kind, name string) string {
	return spec.Suggest(name, slices.Collect(maps.Keys(p.definitions[kind])))
}

// placeApps gives each cluster its apps. A selector passes over a cluster that
// has no API server, or no tenant for the App's folder.
func (p *pass) placeApps() {
	for _, app := range p.definitions["App"] {
		target, ok := p.target(app.spec)
		for _, override := range app.spec.Get("overrides").Elements() {
			p.target(override)
		}
		if !ok {
			p.loose(app.problems...)
			continue
		}
		for _, c := range p.clusters {
			open := (c.spec.Get("connect") != nil || c.spec.Get("build") != nil) && (p.tenantFolder(app) == "" || c.tenantFor(app) != "")
			if target.Matches(c.Metadata) && (target.Selector == nil || open) {
				c.apps[app.Name] = app
			}
		}
	}
}

// target reads the clusters or selector of an App or override, and reports each
// name that is no cluster's: a typo there must not read as a removal.
func (p *pass) target(n *node.Node) (spec.Target, bool) {
	target, ok := readTarget(n)
	for name := range n.Get("clusters").Scalars() {
		if p.clusters[name.Text] == nil && !slices.Contains(p.known.Clusters, name.Text) {
			p.loose(name.At.Problemf("unknown Cluster %q%s", name.Text, p.suggest("Cluster", name.Text)))
		}
	}
	return target, ok
}

func readTarget(n *node.Node) (target spec.Target, ok bool) {
	return target, len(node.Decode(only(n, "clusters", "selector"), "", &target)) == 0
}

// only returns a map with just some of n's keys.
func only(n *node.Node, keys ...string) *node.Node {
	picked := &node.Node{Kind: node.Map, At: n.At}
	for key, value := range n.Fields() {
		if slices.Contains(keys, key.Text) {
			picked.Keys, picked.Items = append(picked.Keys, key), append(picked.Items, value)
		}
	}
	return picked
}

func defaultCluster() spec.Cluster {
	return spec.Cluster{Policy: spec.Policy{Gate: spec.GateDestructive}, Drift: spec.DriftRepair}
}

// settle reads all of a cluster but its units.
func (p *pass) settle(c *cluster) *spec.DesiredCluster {
	desired := &spec.DesiredCluster{Name: c.Name, At: c.at, Files: c.files, Problems: c.problems, Claims: &spec.Claims{}}
	if len(c.problems) > 0 {
		return desired
	}
	policy := defaultCluster()
	s := &scope{pass: p, cluster: c, unit: &spec.Unit{}}
	resolved := decode(s, only(c.spec, "gate", "follow", "after", "windows", "paused", "drift", "tenants", "mirror", "destroy", "renamedFrom"), "spec", &policy)
	if c.head == nil {
		s.checkPolicy(policy.Policy, resolved)
	}
	if len(s.unit.Needs) > 0 {
		s.problemf(c.at, "only a Cluster's stacks, vars, connect and build can use a stack's output. Write the value out")
	}
	s.checkTenants(policy.Tenants)
	for _, field := range []string{"stacks", "vars", "tenants", "build"} {
		if value := c.spec.Get(field); value != nil && !value.Is(node.Map) {
			s.problemf(value.At, "spec.%s cannot be one reference. Write its keys out", field)
		}
	}
	if c.spec.Get("connect") != nil && c.spec.Get("build") != nil {
		s.problemf(c.spec.Where("build"), "a Cluster has either connect or build. Set an inherited one to null")
	}
	if p.clusters[policy.RenamedFrom] != nil {
		s.problemf(c.spec.Where("renamedFrom"), "the Cluster %s is still defined. Remove it, or remove renamedFrom", policy.RenamedFrom)
	}
	if desired.Problems = s.unit.Problems; len(desired.Problems) > 0 {
		return desired
	}
	desired.Policy, desired.OwnPolicy, desired.Destroy, desired.RenamedFrom = policy.Policy, policy.Policy, policy.Destroy, policy.RenamedFrom
	desired.Drift, c.mirror, c.tenants = policy.Drift, policy.Mirror, policy.Tenants
	for _, name := range slices.Sorted(maps.Keys(c.tenants)) {
		desired.TenantFolders = append(desired.TenantFolders, c.tenants[name].Folder)
	}
	return desired
}

func (p *pass) renderUnits(c *cluster, desired *spec.DesiredCluster) {
	if len(desired.Problems) > 0 {
		return
	}
	add := func(kind spec.Kind, name string, at spec.Position, render func(*scope)) *scope {
		unit := &spec.Unit{ID: spec.UnitID{Cluster: c.Name, Kind: kind, Name: name}, At: at}
		s := &scope{pass: p, cluster: c, unit: unit, files: p.files()}
		render(s)
		desired.Units, p.scopes = append(desired.Units, unit), append(p.scopes, s)
		return s
	}
	for _, name := range slices.Sorted(slices.Values(c.spec.Get("stacks").Names())) {
		add(spec.KindStack, name, c.spec.Where("stacks", name), (*scope).renderStack)
	}
	if c.spec.Get("connect") != nil {
		add(spec.KindConnect, "", c.spec.Where("connect"), (*scope).renderConnect)
	} else if c.spec.Get("build") != nil {
		add(spec.KindMachines, "", c.spec.Where("build"), (*scope).renderMachines)
		add(spec.KindConnect, "", c.spec.Where("build"), (*scope).renderBuiltConnect)
	}
	apps := map[string]*scope{}
	for _, name := range slices.Sorted(maps.Keys(c.apps)) {
		apps[name] = add(spec.KindApp, name, c.apps[name].at, (*scope).renderApp)
		desired.Linked = desired.Linked || apps[name].release.Isolate || apps[name].release.Credentials != ""
		desired.Files = append(desired.Files, c.apps[name].at.File)
	}
	link(apps)
	claim(desired)
}

// claim works out who wants which object, and reports those wanted in two ways.
func claim(cluster *spec.DesiredCluster) {
	cluster.Claims = spec.NewClaims(cluster.Units)
	for _, unit := range cluster.Units {
		if unit.App == nil {
			continue
		}
		for _, object := range unit.App.Owned() {
			unit.Problems = append(unit.Problems, cluster.Claims.Conflicts(object)...)
		}
	}
}
