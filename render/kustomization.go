package render

import (
	"cmp"
	"path"
	"reflect"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/windvane-dev/windvane/render/internal/node"
	"github.com/windvane-dev/windvane/render/spec"
)

// role is what a kustomization uses a file for.
type role int

const (
	roleData role = iota // the input of a generator, to be kept byte for byte
	roleManifests
	roleYAML
	roleEnv
)

// isFile reports whether kustomize would never take it for a folder or a repo.
func (r role) isFile() bool { return r == roleData || r == roleEnv }

// entry is a file that a kustomization names.
type entry struct {
	role    role
	namedAt spec.Position
}

// pathFields are the fields that name files, in a kustomization or in the
// configuration of a built-in plugin. A list stands for each of its items.
var pathFields = map[string]role{
	"resources": roleManifests, "bases": roleManifests, "components": roleManifests,
	"generators": roleYAML, "transformers": roleYAML, "validators": roleYAML, "configurations": roleYAML,
	"patchesStrategicMerge": roleYAML, "patches.path": roleYAML, "patchesJson6902.path": roleYAML, "replacements.path": roleYAML,
	"path": roleYAML, "paths": roleYAML, "targetFilePath": roleYAML,
	"crds": roleData, "openapi.path": roleData,
	"configMapGenerator.files": roleData, "secretGenerator.files": roleData, "files": roleData,
	"configMapGenerator.envs": roleEnv, "secretGenerator.envs": roleEnv, "envs": roleEnv,
	"configMapGenerator.env": roleEnv, "secretGenerator.env": roleEnv, "env": roleEnv,
}

var kustomizationFields = func() (names []string) {
	for _, field := range reflect.VisibleFields(reflect.TypeFor[types.Kustomization]()) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
			names = append(names, name)
		}
	}
	return names
}()

// modestFields make no more of their files than a few times their size. Components
// are not among them: each quotes the error of the one within it, which doubles that.
var modestFields = []string{
	"apiVersion", "kind", "metadata", "resources", "bases",
	"namespace", "namePrefix", "nameSuffix", "images", "replicas", "configMapGenerator", "secretGenerator",
}

// prepare returns a file as kustomize should read it.
func (v *kustomizeFS) prepare(in place, e entry) ([]byte, error) {
	b, name := in.builder, in.name
	at := cmp.Or(e.namedAt, spec.Position{File: b.tree().show(name), Line: 1})
	var documents []*node.Node
	switch {
	case e.role == roleManifests:
		for _, document := range b.readManifests(name, at) {
			b.checkPlugin(document)
			documents = append(documents, withOrigin(document))
		}
	case e.role == roleYAML:
		documents = b.readYAML(name, at)
		for _, document := range documents {
			b.checkPlugin(document)
		}
	case e == entry{} && slices.Contains(konfig.RecognizedKustomizationFileNames(), path.Base(name)):
		for _, document := range b.readYAML(name, at) {
			v.multiplies = v.multiplies || slices.ContainsFunc(document.Names(), func(field string) bool { return !slices.Contains(modestFields, field) })
			b.checkKustomization(document)
			documents = append(documents, v.followPaths(in.with(path.Dir(name)), document))
		}
	default:
		data := b.readFile(name, at)
		if e.role == roleEnv {
			return node.UTF8(data), nil
		}
		if !b.release.Substitute || !b.trusted() || !isYAML(name) || !node.HasReference(string(node.UTF8(data))) {
			return data, nil
		}
		documents = b.parseYAML(name, data)
	}
	return node.YAML(documents...)
}

// checkKustomization finds the faults for which kustomize gives no line.
func (b appBuilder) checkKustomization(kustomization *node.Node) {
	for key := range kustomization.Fields() {
		switch {
		case strings.HasPrefix(key.Text, "helm"):
			b.problemf(key.At, "%s needs the helm program, which Windvane does not run. Give the chart an App of its own, with `chart`", key.Text)
		case !slices.Contains(kustomizationFields, key.Text):
			b.problemf(key.At, "unknown field %q in a kustomization%s", key.Text, spec.Suggest(key.Text, kustomizationFields))
		}
	}
}

// checkPlugin keeps kustomize from fetching anything itself. A plugin's paths are
// relative to whichever kustomization uses it, so they cannot be followed here.
func (b appBuilder) checkPlugin(document *node.Node) {
	if document.Get("apiVersion").String() != "builtin" {
		return
	}
	eachPath("", document, func(_ role, value *node.Node, name string) {
		if remote.MatchString(name) {
			b.problemf(value.At, "a plugin's configuration cannot name %s, which is outside the repo. Commit a copy, or name it in the kustomization", value.Text)
		}
	})
}

// followPaths notes what each file of a kustomization is for. It returns the
// kustomization with each remote entry turned into a path to where that is mounted.
func (v *kustomizeFS) followPaths(dir place, kustomization *node.Node) *node.Node {
	b, local := dir.builder, map[*node.Node]string{}
	eachPath("", kustomization, func(r role, value *node.Node, name string) {
		target := dir.with(name)
		isLocal := func() bool {
			return !strings.Contains(name, "://") && (r.isFile() || b.tree().exists(path.Join(dir.name, name)))
		}
		switch {
		case r == roleYAML && strings.ContainsAny(name, "\n{"):
			// It is not a path, but the YAML itself.
			documents, _ := node.Parse("", []byte(name))
			for _, document := range documents {
				b.checkPlugin(document.PlacedAt(value.At))
			}
			return
		case remote.MatchString(name) && isLocal():
			// It is a name such as logo@2x.png, which must not be taken for a user and a server.
			target.name, local[value] = path.Join(dir.name, name), strings.TrimSuffix(value.Text, name)+"./"+name
		case remote.MatchString(name):
			var mounted bool
			if target, mounted = v.mount(b, r, name, value.At); !mounted {
				v.incomplete = true
				return
			}
			local[value] = strings.TrimSuffix(value.Text, name) + dir.pathTo(target)
		case value.Opaque:
			return
		case !path.IsAbs(name):
			target.name = path.Join(dir.name, name)
		}
		tree := target.builder.tree()
		resolved, mode, err := tree.resolve(target.name)
		if err != nil {
			b.problemf(value.At, "%v", err)
		} else if mode.IsDir() && !target.builder.isKustomization(resolved) {
			b.problemf(value.At, "the folder %s has no kustomization.yaml. Add one, or name its files", tree.show(target.name))
		}
		v.entries[target.with(resolved).String()] = entry{r, value.At}
	})
	return replaceScalars(kustomization, local)
}

// replaceScalars goes by the node, since the same text elsewhere may be no path.
func replaceScalars(n *node.Node, texts map[*node.Node]string) *node.Node {
	if text, found := texts[n]; found {
		return node.Text(text, n.At)
	}
	return n.MapItems(func(_ int, item *node.Node) *node.Node { return replaceScalars(item, texts) })
}

func eachPath(field string, n *node.Node, visit func(r role, value *node.Node, name string)) {
	for _, item := range n.Elements() {
		eachPath(field, item, visit)
	}
	for key, value := range n.Fields() {
		eachPath(strings.TrimPrefix(field+"."+key.Text, "."), value, visit)
	}
	// kustomize matches the names of fields in any case.
	for known, r := range pathFields {
		if n.Kind < node.List && n.String() != "" && strings.EqualFold(known, field) {
			name := n.Text
			if _, file, keyed := strings.Cut(name, "="); keyed && strings.HasSuffix(known, "files") {
				name = file
			}
			visit(r, n, name)
		}
	}
}
