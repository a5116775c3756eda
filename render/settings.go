package render

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/windvane-dev/windvane/render/internal/node"
	"github.com/windvane-dev/windvane/render/spec"
)

// settingFormats check the settings for which the kind of the default says too little.
var settingFormats = map[string]func(value *node.Node, path string) spec.Problems{
	"range":   func(value *node.Node, path string) spec.Problems { return node.Decode(value, path, new(spec.Range)) },
	"address": func(value *node.Node, path string) spec.Problems { return node.Decode(value, path, new(spec.IPv4)) },
	"boolean": func(value *node.Node, path string) spec.Problems { return node.Decode(value, path, new(bool)) },
	"targets": checkTargets,
}

// checkTargets leaves an item's other keys to the chart.
func checkTargets(value *node.Node, path string) (problems spec.Problems) {
	if !value.Is(node.List) {
		return spec.Problems{value.At.Problemf("%s must be %s, and is %s", path, node.List, value.Kind)}
	}
	for _, target := range value.Elements() {
		if !target.Opaque && (target.Get("name").Absent() || target.Get("url").Absent()) {
			problems = append(problems, target.At.Problemf("each of %s needs a name and a url. Write it as `{name: shop, url: \"https://shop.example.com\"}`", path))
		}
	}
	return problems
}

func (a *addOn) given(setting string) *node.Node { return a.app.Get("catalog", "settings", setting) }

func (s *scope) checkSettings() {
	a := s.addOn
	written, names := a.app.Get("catalog", "settings"), slices.Sorted(maps.Keys(a.Settings))
	if written != nil && !written.Is(node.Map) {
		s.problemf(written.At, "catalog.settings cannot be one reference. Write its keys out")
		return
	}
	for key := range written.Fields() {
		if !slices.Contains(names, key.Text) {
			s.problemf(key.At, "%s has no setting %q%s", a.name, key.Text, spec.Suggest(key.Text, names))
		}
	}
	for _, name := range names {
		fallback, about := a.get("settings", name, "default"), strings.TrimSuffix(a.Settings[name].Description, ".")
		switch given := a.given(name); {
		case given != nil:
			s.checkSetting(name, s.substitute(given), fallback)
		case fallback == nil:
			s.problemf(a.at, "%s needs the setting %s: %s. Add it to catalog.settings", a.name, name, about)
		case !s.isBuilt() && strings.Contains(fallback.Text, "${{ built."):
			s.problemf(a.at, "%s needs the setting %s on cluster %s, which Windvane does not build: %s. Add it to catalog.settings", a.name, name, s.cluster.Name, about)
		}
	}
}

// checkSetting goes by the kind of the default. One with none is text, for which any scalar does.
func (s *scope) checkSetting(name string, value, fallback *node.Node) {
	path := "spec.catalog.settings." + name
	switch format := settingFormats[s.addOn.Settings[name].Format]; {
	case value.Opaque || value.Absent():
	case format != nil:
		s.report(format(value, path)...)
	case fallback == nil && value.Kind >= node.List:
		s.problemf(value.At, "%s must be %s, and is %s", path, node.String, value.Kind)
	case fallback == nil && value.Text == "":
		s.problemf(value.At, "%s is empty, and %s needs it. Give it a value", path, s.addOn.name)
	case fallback.Absent() || fallback.Kind == value.Kind || fallback.Kind == node.String && value.Kind < node.List:
	case value.Kind == node.String && !value.Plain:
		s.problemf(value.At, "%s must be %s, and is text (quotes make a value text, also around a reference)", path, fallback.Kind)
	default:
		s.problemf(value.At, "%s must be %s, and is %s", path, fallback.Kind, value.Kind)
	}
}

// holds reports whether a setting, or a fact of a built cluster, is neither false nor empty.
func (s *scope) holds(condition string) bool {
	switch first, _, isFact := strings.Cut(condition, "."); {
	case first != "built":
		condition = "settings." + condition
	case !isFact || !s.isBuilt():
		return s.isBuilt()
	}
	value, problems := s.resolve(condition, s.addOn.at)
	s.report(problems...)
	return !value.Absent() && (value.Opaque || len(value.Items) > 0 || value.Text != "" && string(value.JSON()) != "false")
}

// entryReference resolves what only an entry of the catalog can refer to.
func (s *scope) entryReference(r reference, kind string, path []string) (*node.Node, spec.Problems) {
	switch a := s.addOn; kind {
	case "built":
		return s.fact(r, strings.Join(path, "."))
	case "mirror":
		const image = "/a/b"
		return node.Text(strings.TrimSuffix(mirrored(s.cluster.mirror, strings.Join(path, ".")+image), image), r.at), nil
	default:
		// It is resolved at each use, so that a secret in it is seen where it goes.
		written := cmp.Or(a.given(path[0]), a.document.Get("settings", path[0], "default"))
		if written == nil {
			return r.fail("%s has no such setting%s", a.name, spec.Suggest(path[0], slices.Collect(maps.Keys(a.Settings))))
		}
		return s.expand(r, "setting", written, cmp.Or(a.given(path[0]), written.PlacedAt(a.at)), path[1:])
	}
}
