package render

import (
	"cmp"
	"maps"
	"slices"

	"github.com/windvane-dev/windvane/render/internal/node"
	"github.com/windvane-dev/windvane/render/spec"
)

// catalogPath and the entry's name are the Path of an app from the catalog.
const catalogPath = "catalog:"

// addOn is an entry of the catalog as one App uses it on one cluster.
type addOn struct {
	*catalogEntry
	// at is the App's catalog line, where all of the entry is placed.
	at spec.Position
	// app is the App's own spec.
	app *node.Node
	// These are from the entry's layers that apply, with their references unresolved.
	values, dependsOn, objects *node.Node
}

// addOnOf returns nil for an App that names no entry.
func (s *scope) addOnOf(app *definition) (*addOn, spec.Problems) {
	if app.spec.Get("catalog") == nil && app.spec.Get("overrides") == nil {
		return nil, nil
	}
	written, _ := s.override(app.spec)
	if written.Get("catalog") == nil {
		return nil, nil
	}
	entry, problems := findEntry(written.Get("catalog"), written.Where("catalog"))
	if entry == nil {
		return nil, problems
	}
	return &addOn{catalogEntry: entry, at: written.Where("catalog"), app: written}, problems
}

// get returns a part of the entry's file.
func (a *addOn) get(path ...string) *node.Node {
	if n := a.document.Get(path...); n != nil {
		return n.PlacedAt(a.at)
	}
	return nil
}

// underlay returns an App's spec, but for its values, with its entry beneath.
func (s *scope) underlay(app *node.Node) *node.Node {
	a := s.addOn
	if s.checkAddOn(); s.failed() {
		return nil
	}
	var base *node.Node
	growing := map[string]*node.Node{}
	for _, layer := range s.entryLayers() {
		part := layer.Get("spec")
		base, a.values = node.Merge(base, part), node.MergeKeepingNull(a.values, part.Get("values"))
		a.dependsOn, a.objects = joined(a.dependsOn, part.Get("dependsOn")), joined(a.objects, layer.Get("objects"))
		for _, field := range []string{"patches", "health"} {
			growing[field] = joined(growing[field], part.Get(field))
		}
	}
	if a.app.Get("chart", "path") != nil {
		base = base.With("chart", base.Get("chart").With("repo", nil).With("name", nil).With("version", nil))
	}
	written := base.With("dependsOn", nil)
	for _, layer := range s.layers(app) {
		written = node.Merge(written, layer)
	}
	// The entry needs its own items, so the App's are added to them.
	for _, field := range slices.Sorted(maps.Keys(growing)) {
		written = written.With(field, joined(growing[field], a.app.Get(field)))
	}
	return written.With("values", nil)
}

// joined returns the items of two lists, of which either may be absent.
func joined(first, second *node.Node) *node.Node {
	if first.Absent() || second.Absent() {
		return cmp.Or(first, second)
	}
	return &node.Node{Kind: node.List, At: second.At, Items: slices.Concat(first.Elements(), second.Elements())}
}

func (s *scope) entryLayers() []*node.Node {
	layers := []*node.Node{s.addOn.get()}
	for _, field := range []string{"when", "unless"} {
		for condition, layer := range s.addOn.get(field).Fields() {
			if s.holds(condition.Text) == (field == "when") {
				layers = append(layers, layer)
			}
		}
	}
	return layers
}

func (s *scope) checkAddOn() {
	a := s.addOn
	for _, problem := range a.problems {
		s.problemf(a.at, "the catalog's entry is broken: %v. Report this to Windvane's makers", problem)
	}
	switch {
	case a.touchesNodes() && s.tenant != nil:
		s.problemf(a.at, "%s is for all of a cluster's nodes, so tenant %s may not use it. Have it defined outside the tenant's folder", a.name, s.tenant.Name)
		return
	case a.PodNetwork && s.hasBuiltinNetwork():
		s.problemf(a.at, "%s is a pod network, and cluster %s has the builtin one. Set its build.network.plugin to none before it is built, or remove this App", a.name, s.cluster.Name)
	case a.Manifest == "" && a.app.Get("path") != nil:
		s.problemf(a.app.Where("path"), "set either path or catalog. A copy of the entry's chart goes in chart.path")
	case a.Manifest != "" && a.app.Get("chart") != nil:
		s.problemf(a.app.Where("chart"), "%s is made of manifests, and has no chart. A copy of them goes in path", a.name)
	}
	for _, field := range []string{"patches", "health"} {
		if list := a.app.Get(field); list != nil && !list.Is(node.List) && a.get("spec", field) != nil {
			s.problemf(list.At, "%s is added to that of %s, so it cannot be one reference. Write its items out", field, a.name)
		}
	}
	s.checkSettings()
}

// addOnParts is what an entry gives to an app's objects, with its references resolved.
type addOnParts struct {
	// Values go under the App's files of values.
	Values   *node.Node
	Objects  []*node.Node
	Pulls    []string
	Manifest string
	At       spec.Position
}

// resolveAddOn leaves the values to its caller, who has to know whether they hold a secret.
func (s *scope) resolveAddOn() (parts addOnParts) {
	a := s.addOn
	if a == nil {
		return parts
	}
	parts = addOnParts{Objects: s.substitute(a.objects).Elements(), Pulls: a.Pulls, At: a.at}
	if a.app.Get("path") == nil {
		parts.Manifest = s.substitute(a.get("manifest")).String()
	}
	s.dependOnEntries()
	return parts
}

// digest is empty for an app that is not from the catalog. It leaves out the position.
func (p addOnParts) digest() string {
	if p.At.File == "" {
		return ""
	}
	return fingerprint(append([]string{string(node.ListOf(p.Objects...).JSON()), string(p.Values.JSON()), p.Manifest}, p.Pulls...))
}

// isLate picks the entry's own custom resources, whose webhook may be the chart's.
// Its other objects may be what the chart's pods need to start.
func (p addOnParts) isLate(id spec.ObjectID) bool {
	return id.IsCustom() && slices.ContainsFunc(p.Objects, func(object *node.Node) bool {
		return object.Get("kind").String() == id.Kind && object.Get("metadata", "name").String() == id.Name
	})
}

// notePulls adds the images that the add-on starts by itself. The entry has pointed
// all of them at the mirror, so some of its objects may show one by its name there.
func (b appBuilder) notePulls(images map[string]string) {
	for _, image := range b.entry.Pulls {
		there := mirrored(b.cluster.mirror, image)
		delete(images, there)
		images[image] = there
	}
}

func (b appBuilder) readEntryManifest() (documents []*node.Node, complete bool) {
	source := spec.Source{Kind: spec.SourceFile, URL: b.entry.Manifest}
	from, ok := b.reading(source, b.entry.At)
	if !ok {
		return nil, false
	}
	return from.readAsKubectl(downloadName(source), b.entry.At), true
}
