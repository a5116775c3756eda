package render

import (
	"cmp"
	"path"
	"reflect"
	"regexp"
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

// remote matches what kustomize would download, or run git for.
var remote = regexp.MustCompile(`(?i)^(git::|[a-z][a-z0-9+.-]*://|[a-z][a-z0-9-]*@|github\.com[/:])`)

// prepare returns a file as kustomize should read it.
func (v *kustomizeFS) prepare(name string, e entry) ([]byte, error) {
	at := cmp.Or(e.namedAt, spec.Position{File: name, Line: 1})
	var documents []*node.Node
	switch {
	case e.role == roleManifests:
		for _, document := range v.app.readManifests(name, at) {
			v.checkPlugin(document)
			documents = append(documents, withOrigin(document))
		}
	case e.role == roleYAML:
		documents = v.app.readYAML(name, at)
		for _, document := range documents {
			v.checkPlugin(document)
		}
	case e == entry{} && slices.Contains(konfig.RecognizedKustomizationFileNames(), path.Base(name)):
		documents = v.app.readYAML(name, at)
		for _, document := range documents {
			v.checkKustomization(path.Dir(name), document)
		}
	default:
		data, _ := v.app.readFile(name, at)
		if e.role == roleEnv {
			return node.UTF8(data), nil
		}
		if !v.app.release.Substitute || !isYAML(name) || !node.HasReference(string(node.UTF8(data))) {
			return data, nil
		}
		documents = v.app.parseYAML(name, data)
	}
	return node.YAML(documents...)
}

// checkKustomization finds the faults for which kustomize gives no line, and the
// entries that would make it reach out of the repo.
func (v *kustomizeFS) checkKustomization(dir string, kustomization *node.Node) {
	v.ownSchema = v.ownSchema || kustomization.Get("openapi") != nil
	for key := range kustomization.Fields() {
		switch {
		case strings.HasPrefix(key.Text, "helm"):
			v.app.problemf(key.At, "%s needs the helm program, which Windvane does not run. Commit the chart's rendered output", key.Text)
		case !slices.Contains(kustomizationFields, key.Text):
			v.app.problemf(key.At, "unknown field %q in a kustomization%s", key.Text, spec.Suggest(key.Text, kustomizationFields))
		}
	}
	v.checkPaths(dir, kustomization)
}

func (v *kustomizeFS) checkPlugin(document *node.Node) {
	if document.Get("apiVersion").String() != "builtin" {
		return
	}
	// Its paths are relative to whichever kustomization uses it.
	eachPath("", document, func(_ role, value *node.Node, name string) {
		if remote.MatchString(name) {
			v.refuseRemote(value)
		}
	})
}

func (v *kustomizeFS) refuseRemote(value *node.Node) {
	v.app.problemf(value.At, "%s is outside the repo, and Windvane does not fetch it. Commit a copy; `kustomize localize` makes one", value.Text)
}

func (v *kustomizeFS) checkPaths(dir string, kustomization *node.Node) {
	eachPath("", kustomization, func(r role, value *node.Node, name string) {
		switch {
		case r == roleYAML && strings.ContainsAny(name, "\n{"):
			// It is not a path, but the YAML itself.
			documents, _ := node.Parse(value.At.File, []byte(name))
			for _, document := range documents {
				v.checkPlugin(document.PlacedAt(value.At))
			}
		case remote.MatchString(name):
			v.refuseRemote(value)
		case value.Opaque:
		default:
			if !path.IsAbs(name) {
				name = path.Join(dir, name)
			}
			resolved, mode, err := v.app.files.resolve(name)
			if err != nil {
				v.app.problemf(value.At, "%v", err)
			} else if mode.IsDir() && !v.app.isKustomization(resolved) {
				v.app.problemf(value.At, "the folder %s has no kustomization.yaml. Add one, or name its files", name)
			}
			v.entries[resolved] = entry{r, value.At}
		}
	})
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
