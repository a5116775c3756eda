package render

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"

	"github.com/windvane-dev/windvane/render/internal/limit"
	"github.com/windvane-dev/windvane/render/internal/node"
	"github.com/windvane-dev/windvane/render/spec"
)

const (
	// originAnnotation carries an object's file and line through a build.
	originAnnotation = "internal.windvane.dev/origin"
	// overlayDir holds the kustomization that an App's images and patches make.
	overlayDir = ".windvane-overlay"
)

func (b appBuilder) kustomizationIn(dir string) string {
	for _, name := range konfig.RecognizedKustomizationFileNames() {
		if b.tree().exists(path.Join(dir, name)) {
			return path.Join(dir, name)
		}
	}
	return ""
}

func (b appBuilder) isKustomization(dir string) bool { return b.kustomizationIn(dir) != "" }

// kustomize builds a folder of the repo, or of the generated files.
func (b appBuilder) kustomize(dir string, at spec.Position, generated map[string][]byte) (documents []*node.Node, ok bool) {
	if generated == nil {
		at = spec.Position{File: b.tree().show(b.kustomizationIn(dir)), Line: 1}
	}
	before := len(b.unit.Problems)
	view := &kustomizeFS{
		mounts: map[string]appBuilder{rootMount: b}, generated: generated, entries: map[string]entry{},
		multiplies: generated != nil && len(b.release.Patches) > 0,
	}
	built, err := view.build(path.Join("/", rootMount, dir))
	// The view's own problems are the cause, and say where. A stand-in for a value
	// may not be of the type that kustomize wants.
	switch {
	case limit.Is(err):
		b.refuse(err, at.Problemf("building this with kustomize %v", err))
	case err != nil && len(b.unit.Problems) == before && !b.partial():
		b.problemf(at, "kustomize: %s. Try `kustomize build` on this folder", view.show(err.Error()))
	}
	if err != nil {
		return nil, false
	}
	documents, problems := node.ParseJSON(at.File, built)
	b.report(problems...)
	for i, document := range documents {
		if generated == nil && !b.spend(&b.budgets.built, "this kustomization", at, document.Extent().Spend) {
			return nil, false
		}
		documents[i] = takeOrigin(document, at)
	}
	return documents, problems == nil
}

func withOrigin(document *node.Node) *node.Node {
	metadata := document.Get("metadata")
	origin := node.Text(fmt.Sprintf("%d %s", document.At.Line, document.At.File), document.At)
	return document.With("metadata", metadata.With("annotations", metadata.Get("annotations").With(originAnnotation, origin)))
}

// takeOrigin places all of a built object at its origin, or else at fallback.
func takeOrigin(document *node.Node, fallback spec.Position) *node.Node {
	at, metadata := fallback, document.Get("metadata")
	if line, file, found := strings.Cut(metadata.Get("annotations", originAnnotation).String(), " "); found {
		at.File = file
		at.Line, _ = strconv.Atoi(line)
		annotations := metadata.Get("annotations").With(originAnnotation, nil)
		if len(annotations.Keys) == 0 {
			annotations = nil
		}
		document = document.With("metadata", metadata.With("annotations", annotations))
	}
	return document.PlacedAt(at)
}

// inlinePatches returns the App's patches, with the text of each that is a file.
func (b appBuilder) inlinePatches() *node.Node {
	patches := &node.Node{Kind: node.List, At: b.resolved.Where("patches")}
	for i, patch := range b.release.Patches {
		written := b.resolved.Get("patches").Items[i]
		if patch.Path != "" {
			content, err := node.YAML(b.readYAML(patch.Path, written.Where("path"))...)
			if err != nil {
				b.problemf(written.At, "%v", err)
			}
			written = written.With("path", nil).With("patch", node.Text(string(content), written.At))
		}
		patches.Items = append(patches.Items, written)
	}
	return patches
}

// overlay applies the App's images and patches to its objects.
func (b appBuilder) overlay(documents []*node.Node) ([]*node.Node, bool) {
	at := b.resolved.Where("patches")
	text := func(value string) *node.Node { return node.Text(value, at) }
	images := node.ListOf()
	for _, name := range slices.Sorted(maps.Keys(b.release.Images)) {
		image := b.release.Images[name]
		images.Items = append(images.Items, (*node.Node)(nil).With("name", text(name)).
			With("newName", text(image.Name)).With("newTag", text(image.Tag)).With("digest", text(image.Digest)))
	}
	var objects []byte
	for _, document := range documents {
		objects = append(append(append(objects, "---\n"...), withOrigin(document).JSON()...), '\n')
	}
	kustomization := (*node.Node)(nil).With("resources", node.ListOf(text("objects.yaml"))).
		With("images", images).With("patches", b.resolved.Get("patches"))
	return b.kustomize(overlayDir, at, map[string][]byte{
		path.Join(overlayDir, "kustomization.yaml"): kustomization.JSON(),
		path.Join(overlayDir, "objects.yaml"):       objects,
	})
}
