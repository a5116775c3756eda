package render

import (
	"cmp"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/windvane-dev/windvane/render/internal/node"
	"github.com/windvane-dev/windvane/render/spec"
	"github.com/windvane-dev/windvane/secrets"
)

// appBuilder makes the objects of one app on one cluster.
type appBuilder struct {
	*scope
	release  spec.Release
	resolved *node.Node // the release, for its positions
}

func (s *scope) renderApp() {
	app := s.cluster.apps[s.unit.ID.Name]
	s.need(spec.UnitID{Cluster: s.cluster.Name, Kind: spec.KindConnect}, app.spec.Where("clusters"))
	if s.report(app.problems...); s.failed() {
		return
	}
	written := node.Merge(nil, app.spec).With("clusters", nil).With("selector", nil).With("overrides", nil)
	for _, override := range app.spec.Get("overrides").Elements() {
		if target, _ := readTarget(override); target.Matches(s.cluster.Metadata) && !override.Get("spec").Absent() {
			written = node.Merge(written, override.Get("spec"))
		}
	}
	b := appBuilder{scope: s, release: spec.DefaultRelease()}
	b.resolved = decode(s, written, "spec", &b.release)
	release := b.release
	s.dependOn(release.DependsOn, b.resolved.Get("dependsOn"))
	s.unit.Paused = release.Paused
	if written.Get("path") == nil {
		s.problemf(app.at, "the App has no path. Set spec.path to a folder of manifests or a kustomization")
	}
	if s.failed() || slices.ContainsFunc([]string{"path", "namespace"}, func(field string) bool { return isOpaque(b.resolved.Get(field)) }) {
		return
	}

	desired := &spec.DesiredApp{
		Path: path.Clean(release.Path), Namespace: release.Namespace, NamespaceLabels: release.NamespaceLabels,
		Version: release.Version, Wait: release.Wait, Timeout: release.Timeout,
	}
	settings := fingerprint(only(b.resolved, "path", "namespace", "images", "patches", "prune", "substitute").JSON())
	built := rebuild(s, s.pass.last.apps, s.pass.next.apps, settings, func() ([]spec.Object, string) {
		objects := b.build()
		return objects, objectsFingerprint(objects)
	})
	if s.failed() || built.value == nil {
		return
	}
	s.unit.Fingerprint = fingerprint([]string{fingerprint(desired), built.fingerprint})
	desired.Objects = built.value
	s.unit.App = desired
}

func isOpaque(n *node.Node) bool { return n != nil && n.Opaque }

// objectsFingerprint leaves out positions: a new comment changes nothing.
func objectsFingerprint(objects []spec.Object) string {
	objects = slices.Clone(objects)
	for i := range objects {
		objects[i].At = spec.Position{}
	}
	return fingerprint(objects)
}

// build returns nil if the objects cannot be told yet.
func (b appBuilder) build() []spec.Object {
	dir, at := b.release.Path, b.resolved.Where("path")
	names, err := b.files.walk(dir, hidden, b.isKustomization)
	if errors.Is(err, fs.ErrNotExist) && !b.files.exists(dir) && b.pass.known.AppPaths[b.unit.ID] == path.Clean(dir) {
		return []spec.Object{}
	}
	if err != nil {
		b.problemf(at, "%v", err)
		return nil
	}

	var documents []*node.Node
	complete := true
	for _, name := range names {
		switch {
		case b.files.isDir(name):
			built, ok := b.kustomize(name, at, nil)
			documents, complete = append(documents, built...), complete && ok
		case hasExtension(name, ".yaml", ".yml", ".json") || name == path.Clean(dir):
			for _, document := range b.readManifests(name, at) {
				documents = append(documents, document.AsKubectl())
			}
		}
	}
	if complete && !b.failed() && len(documents) > 0 && (len(b.release.Images) > 0 || len(b.release.Patches) > 0) {
		documents, complete = b.overlay(documents)
	}
	if !complete || b.failed() {
		return nil
	}

	objects := b.objects(documents)
	for _, object := range objects {
		if id := object.ID.String(); b.partial() && (strings.Contains(id, spec.Unknown) || strings.Contains(id, secrets.Undecrypted)) {
			return nil
		}
	}
	slices.SortFunc(objects, func(a, b spec.Object) int {
		return cmp.Or(strings.Compare(a.ID.String(), b.ID.String()), strings.Compare(a.ID.Group, b.ID.Group))
	})
	return objects
}

// readYAML parses a file and resolves its references.
func (b appBuilder) readYAML(name string, namedAt spec.Position) []*node.Node {
	data, _ := b.readFile(name, namedAt)
	return b.parseYAML(name, data)
}

func (b appBuilder) parseYAML(name string, data []byte) []*node.Node {
	documents, problems := node.Parse(name, data)
	b.report(problems...)
	for i := 0; b.release.Substitute && i < len(documents); i++ {
		documents[i] = b.substitute(documents[i])
	}
	return documents
}
