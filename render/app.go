package render

import (
	"cmp"
	"errors"
	"io/fs"
	"path"
	"slices"

	"github.com/windvane-dev/windvane/render/internal/node"
	"github.com/windvane-dev/windvane/render/spec"
	"github.com/windvane-dev/windvane/secrets"
)

// appBuilder makes the objects of one app on one cluster.
type appBuilder struct {
	*scope
	release  spec.Release
	resolved *node.Node // the release, for its positions
	// foreign is the repo being read, if it is not the cluster repo.
	foreign *files
	// derived are the Secrets that hold the app's credentials.
	derived []*node.Node
	entry   addOnParts
}

// builtApp is the part of an app that is dear to make.
type builtApp struct {
	spec.Rendered
	chart      *spec.DesiredChart
	hideValues bool
	warnings   spec.Problems
}

func (s *scope) renderApp() {
	app := s.cluster.apps[s.unit.ID.Name]
	s.need(spec.UnitID{Cluster: s.cluster.Name, Kind: spec.KindConnect}, app.spec.Where("clusters"))
	s.findTenant(app)
	var problems spec.Problems
	if s.addOn, problems = s.addOnOf(app); len(app.problems) > 0 {
		problems = app.problems
	}
	if s.report(problems...); s.failed() {
		return
	}
	written, values := s.override(app.spec)
	if s.addOn != nil {
		if written = s.underlay(app.spec); s.failed() {
			return
		}
	}
	s.askForCredentials(written.Get("dependsOn"))
	b := appBuilder{scope: s, release: spec.DefaultRelease()}
	b.resolved = decode(s, written, "spec", &b.release)
	s.release = b.release
	s.readPause()
	s.dependOn(b.release.DependsOn, b.resolved.Get("dependsOn"))
	b.entry = s.resolveAddOn()
	known := len(s.unit.Secrets)
	if s.addOn != nil {
		b.entry.Values = s.substitute(s.addOn.values)
	}
	if values != nil {
		b.resolved = b.resolved.With("values", decode(s, values, "spec.values", &b.release.Values))
	}
	secretValues := len(s.unit.Secrets) > known
	b.checkRelease(app.at)
	b.derived = b.credentialSecrets()
	desired := b.settings()
	if s.failed() || slices.ContainsFunc([]string{"path", "namespace", "releaseName"}, func(field string) bool { return isOpaque(b.resolved.Get(field)) }) {
		return
	}
	for _, field := range []string{"source", "chart"} {
		if slices.ContainsFunc(slices.Collect(b.resolved.Get(field).Scalars()), isOpaque) {
			s.warnUnfetched("the "+field, b.resolved.Where(field))
			return
		}
	}

	inputs := only(b.resolved, "path", "chart", "values", "valuesFiles", "source", "namespace", "images", "patches", "prune", "substitute",
		"health", "stopped", "supportMode", "defaults")
	settings := fingerprint([]string{
		string(inputs.JSON()), string(node.ListOf(b.derived...).JSON()), desired.ReleaseName, fingerprint(s.cluster.mirror), fingerprint(s.tenant),
		b.entry.digest(), b.entry.At.String(),
	})
	built := rebuild(s, s.pass.last.apps, s.pass.next.apps, settings, func() (*builtApp, string) { return b.build(desired.ReleaseName, secretValues) })
	if s.failed() || built.value == nil {
		return
	}
	s.pass.warn(built.value.warnings...)
	if desired.Sources = s.resolvedSources(); desired.Version == "" && built.value.chart != nil {
		desired.Version = built.value.chart.Version
	}
	s.unit.Fingerprint = fingerprint([]string{fingerprint(desired), built.fingerprint})
	desired.Rendered, desired.Chart, desired.HideValues = built.value.Rendered, built.value.chart, secretValues || built.value.hideValues
	s.unit.App = desired
}

// layers returns an App's own spec, and those of its overrides for this cluster.
func (s *scope) layers(app *node.Node) []*node.Node {
	layers := []*node.Node{app.With("clusters", nil).With("selector", nil).With("overrides", nil)}
	for _, override := range app.Get("overrides").Elements() {
		if target, _ := readTarget(override); target.Matches(spec.Metadata{Name: s.cluster.writtenName, Labels: s.cluster.Labels}) && !override.Get("spec").Absent() {
			layers = append(layers, override.Get("spec"))
		}
	}
	return layers
}

// override returns an App's spec for this cluster. Its values are apart, since a
// null in them must reach the chart, to remove one of its defaults.
func (s *scope) override(app *node.Node) (written, values *node.Node) {
	for _, layer := range s.layers(app) {
		written, values = node.Merge(written, layer), node.MergeKeepingNull(values, layer.Get("values"))
	}
	if values.Absent() {
		values = nil
	}
	return written.With("values", nil), values
}

// checkRelease judges what only the App as a whole can tell.
func (b appBuilder) checkRelease(at spec.Position) {
	has := func(path ...string) bool { return b.resolved.Get(path...) != nil }
	demand := func(holds bool, field, message string) {
		if !holds && !isOpaque(b.resolved.Get(field)) {
			b.problemf(b.resolved.Where(field), "%s", message)
		}
	}
	if !has("path") && !has("chart") && b.entry.Manifest == "" {
		b.problemf(at, "the App has no path. Set spec.path to a folder of manifests or a kustomization, or set spec.chart or spec.catalog")
	}
	demand(!has("path") || !has("chart"), "chart", "set either path or chart. A chart in a repo goes in chart.path")
	for _, field := range []string{"values", "valuesFiles", "releaseName"} {
		demand(has("chart") || !has(field), field, field+" is for a chart. Remove it, or set chart")
	}
	packaged := has("chart") && !has("chart", "path")
	demand(!packaged || has("chart", "repo") && has("chart", "name") && has("chart", "version"), "chart", "a chart needs either path, or repo, name and version")
	demand(!has("chart", "path") || !has("chart", "name") && !has("chart", "version"), "chart", "a chart at a path has its name and version in Chart.yaml. Remove them here")
	demand(!has("source") || has("source", "repo"), "source", "source has no repo. Set it to an https or ssh URL")
	demand(!has("source") || b.entry.Manifest == "", "source", "source is where path is read. Set that too, or remove source")
	demand(!has("source") || !packaged, "source", "source is where path or chart.path is read, and this chart comes from chart.repo. Remove one")
	demand(!b.release.Stopped || !b.release.SupportMode, "supportMode", "a stopped app has no pods to work in. Set either stopped or supportMode")
	for i := range b.release.Health {
		if item := b.resolved.Get("health").Items[i]; item.Get("kind") == nil || item.Get("condition") == nil {
			b.problemf(item.At, "a health check needs a kind and a condition, such as {kind: Certificate, condition: Ready}")
		}
	}
}

// settings returns all of the app that is not built.
func (b appBuilder) settings() *spec.DesiredApp {
	r := b.release
	desired := &spec.DesiredApp{
		Path: path.Clean(r.Path), Namespace: r.Namespace, NamespaceLabels: r.NamespaceLabels, Version: r.Version, ServiceAccount: b.serviceAccount(),
		Wait: r.Wait, Timeout: r.Timeout, Rollback: r.Rollback, Adopt: r.Adopt, Stopped: r.Stopped, SupportMode: r.SupportMode,
	}
	if r.Chart != nil {
		desired.Path, desired.ReleaseName = path.Clean(r.Chart.Path), cmp.Or(r.ReleaseName, b.unit.ID.Name)
		if r.Chart.Path == "" {
			desired.Path = chartSource(*r.Chart).Location()
		}
	}
	if r.Source != nil {
		desired.Path = r.Source.Repo + "//" + desired.Path
	}
	if b.addOn != nil {
		desired.Path = catalogPath + b.addOn.name
	}
	return desired
}

func (b appBuilder) namespace() string { return cmp.Or(b.release.Namespace, "default") }

func isOpaque(n *node.Node) bool { return n != nil && n.Opaque }

// build returns nil if the objects cannot be told yet.
func (b appBuilder) build(releaseName string, secretValues bool) (*builtApp, string) {
	b.resolved = b.resolved.With("patches", b.inlinePatches())
	from, ok := b.openSource()
	if !ok {
		return nil, ""
	}
	if b.release.Chart != nil {
		return b.buildChart(from, releaseName, secretValues)
	}
	read := from.readFolder
	if b.entry.Manifest != "" {
		read = b.readEntryManifest
	}
	documents, complete := read()
	if !complete || b.failed() {
		return nil, ""
	}
	rendered, complete := b.finish(documents)
	if !complete {
		return nil, ""
	}
	return &builtApp{Rendered: rendered}, fingerprint([]string{rendered.Release, objectsFingerprint(rendered.Objects)})
}

func (b appBuilder) readFolder() (documents []*node.Node, complete bool) {
	dir, at := b.release.Path, b.resolved.Where("path")
	names, err := b.tree().walk(dir, hidden, b.isKustomization)
	if errors.Is(err, fs.ErrNotExist) && b.foreign == nil && !b.files.exists(dir) && b.pass.known.Apps[b.unit.ID].Path == path.Clean(dir) {
		return nil, true
	}
	if err != nil {
		b.problemf(at, "%v", err)
		return nil, false
	}
	complete = true
	for _, name := range names {
		switch {
		case b.budgets.stopped || b.budgets.read.Err != nil || b.budgets.built.Err != nil:
			return nil, false
		case b.tree().isDir(name):
			built, ok := b.kustomize(name, at, nil)
			documents, complete = append(documents, built...), complete && ok
		case path.Base(name) == "Chart.yaml":
			b.problemf(at, "%s is a Helm chart. Name it as `chart: {path: %[1]s}`", path.Dir(name))
			return nil, false
		case hasExtension(name, ".yaml", ".yml", ".json") || name == path.Clean(dir):
			documents = append(documents, b.readAsKubectl(name, at)...)
		}
	}
	return documents, complete
}

// tree is the repo being read.
func (b appBuilder) tree() *files { return cmp.Or(b.foreign, b.files) }

// trusted reports whether the repo being read may be given secrets.
func (b appBuilder) trusted() bool {
	return b.foreign == nil || b.release.Substitute && b.resolved.Get("substitute") != nil
}

// readFile returns a file, decrypted if it is a SOPS file.
func (b appBuilder) readFile(name string, namedAt spec.Position) []byte {
	data, ok := b.read(b.tree(), name, namedAt)
	switch {
	case !ok:
	case !secrets.Encrypted(data):
		return data
	case !b.trusted():
		b.problemf(namedAt, "%s is encrypted, and is from another repo. If that repo may read this one's secrets, set `substitute: true`", b.tree().show(name))
	default:
		resolved, _, _ := b.tree().resolve(name)
		return b.open(b.tree().show(resolved), data, namedAt)
	}
	return nil
}

// readYAML parses a file and resolves its references.
func (b appBuilder) readYAML(name string, namedAt spec.Position) []*node.Node {
	return b.parseYAML(name, b.readFile(name, namedAt))
}

func (b appBuilder) parseYAML(name string, data []byte) []*node.Node {
	documents, problems := node.Parse(b.tree().show(name), data)
	b.report(problems...)
	for i, document := range documents {
		if b.release.Substitute && b.trusted() {
			documents[i] = b.substitute(document)
		}
		if !b.spend(&b.budgets.read, "this document", document.At, documents[i].Extent().Spend) {
			return nil
		}
	}
	return documents
}
