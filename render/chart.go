package render

import (
	"encoding/json"
	"errors"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/windvane-dev/windvane/render/internal/helm"
	"github.com/windvane-dev/windvane/render/internal/limit"
	"github.com/windvane-dev/windvane/render/internal/node"
	"github.com/windvane-dev/windvane/render/internal/worker"
	"github.com/windvane-dev/windvane/render/spec"
	"github.com/windvane-dev/windvane/secrets"
)

// chartRenderer makes an app's objects from its chart. It holds nothing of the
// pass that made it, since the run of the app's unit calls it later.
type chartRenderer struct {
	release helm.Release
	// name is the chart's, and dir is what messages call its folder.
	name, dir string
	inRepo    bool
	unit      spec.UnitID
	at        spec.Position
	builder   appBuilder

	mu       sync.Mutex
	built    string // the fingerprint of the manifests that rendered is from
	rendered spec.Rendered
}

// buildChart reads the chart with from, and the values from the cluster repo.
func (b appBuilder) buildChart(from appBuilder, releaseName string, secretValues bool) (*builtApp, string) {
	at := b.resolved.Where("chart")
	known := len(b.unit.Secrets) + len(b.fileSecrets)
	files, described, complete := from.chartFiles(at)
	secretFiles := len(b.unit.Secrets)+len(b.fileSecrets) > known
	values := b.chartValues()
	secretValues = secretValues || len(b.unit.Secrets)+len(b.fileSecrets) > known
	if !complete || b.failed() || secretFiles && b.pass.options.MaskChartValues {
		return nil, ""
	}
	if described.IsLibrary {
		b.problemf(at, "%s is a library chart, which has nothing to install. Name a chart that uses it", described.Name)
		return nil, ""
	}
	c := &chartRenderer{
		release: helm.Release{Files: files, Name: releaseName, Namespace: b.namespace(), SkipCRDs: b.release.Chart.SkipCRDs},
		name:    described.Name, dir: described.Name + "-" + described.Version, unit: b.unit.ID, at: at, builder: b,
	}
	if dir := b.release.Chart.Path; dir != "" && !hasExtension(dir, ".tgz") {
		c.dir, c.inRepo = from.tree().show(path.Clean(dir)), true
	}
	for _, layer := range values {
		if secretValues && b.pass.options.MaskChartValues {
			layer, b.blind = maskValues(layer, secrets.NewMask(b.unit.Secrets, b.fileSecrets)), true
		}
		c.release.Values = append(c.release.Values, layer.JSON())
	}
	c.builder.scope = &scope{cluster: &cluster{mirror: b.cluster.mirror}, tenant: b.tenant, blind: b.partial()}

	built := &builtApp{
		chart:      &spec.DesiredChart{Inputs: fingerprint(c.release), Version: described.Version, Template: c.template, Build: c.build},
		hideValues: secretValues,
	}
	draft, needsCluster, err := c.draft(described.APIs)
	built.Rendered = draft
	switch problems, _ := errors.AsType[spec.Problems](err); {
	case err == nil:
	case limit.Is(err):
		b.refuse(err, problems...)
		return nil, ""
	case b.partial():
		// The problem's text is left out: it may have a secret in some other form.
		b.warn(problems[0].At.Problemf("chart %s was not checked: it fails here, perhaps only because a secret or an output has a stand-in. `windvane plan` has the real values", c.name))
		return nil, ""
	case needsCluster:
		built.warnings = spec.Problems{at.Problemf("the chart was not checked: it looks things up, and cannot be rendered without its cluster")}
	default:
		b.report(problems...)
		return nil, ""
	}
	// The draft is no part of this: it may have random values in it.
	finishing := only(b.resolved, "images", "patches", "prune", "health", "defaults").JSON()
	finishing = append(finishing, b.entry.digest()...)
	return built, fingerprint([]string{built.chart.Inputs, string(finishing), string(node.ListOf(b.derived...).JSON()), fingerprint(b.cluster.mirror), fingerprint(b.tenant)})
}

func (b appBuilder) chartValues() (layers []*node.Node) {
	if b.entry.Values != nil {
		layers = append(layers, b.entry.Values)
	}
	for i, name := range b.release.ValuesFiles {
		for _, document := range b.readYAML(name, b.resolved.Get("valuesFiles").Items[i].At) {
			if layers = append(layers, document.AsKubectl()); !document.Is(node.Map) {
				b.problemf(document.At, "a file of values must be a map, and this is %s", document.Kind)
			}
		}
	}
	if values := b.resolved.Get("values"); values.Is(node.Map) {
		layers = append(layers, values)
	}
	return layers
}

func maskValues(values *node.Node, mask *secrets.Mask) *node.Node {
	return values.Rewrite(func(scalar node.Node) node.Node {
		if masked := mask.Value(scalar.Text); masked != scalar.Text && scalar.Kind != node.Null {
			scalar.Kind, scalar.Text = node.String, masked
		}
		return scalar
	})
}

// draft renders the chart with no cluster, to check it and to learn which objects
// it claims. A chart that insists on an API is given all that it mentions.
func (c *chartRenderer) draft(mentioned []string) (rendered spec.Rendered, needsCluster bool, err error) {
	cluster := spec.ChartContext{Revision: 1, Lookup: func(_, _, _, _ string) (json.RawMessage, error) {
		needsCluster = true
		return nil, nil
	}}
	manifests, err := c.template(cluster)
	if err != nil && !limit.Is(err) {
		cluster.APIVersions = mentioned
		manifests, err = c.template(cluster)
	}
	if err != nil {
		return rendered, needsCluster, err
	}
	rendered, err = c.build(manifests)
	return rendered, false, err
}

var templateLine = regexp.MustCompile(`([^\s:("]+/templates/[^\s:]+):(\d+)`)

func (c *chartRenderer) template(cluster spec.ChartContext) (spec.Manifests, error) {
	manifests, err := worker.Template(c.release, cluster)
	if err != nil {
		return nil, c.failure(err)
	}
	return manifests, nil
}

// stoppedChart has the problems of a chart for which a worker was ended.
type stoppedChart struct{ spec.Problems }

func (s stoppedChart) Unwrap() []error { return []error{s.Problems, limit.Exceeded("")} }

// failure turns a worker's error into problems.
func (c *chartRenderer) failure(err error) error {
	at := c.at
	if stopped, ok := errors.AsType[*worker.Stopped](err); ok {
		if stopped.At != "" {
			at = c.position(stopped.At)
		}
		return stoppedChart{spec.Problems{at.Problemf("chart %s %v", c.name, stopped)}}
	}
	if match := templateLine.FindStringSubmatch(err.Error()); match != nil && c.inRepo {
		at = c.position(match[1])
		at.Line, _ = strconv.Atoi(match[2])
	}
	return spec.Problems{at.Problemf("chart %s: %s", c.name, strings.Join(strings.Fields(err.Error()), " "))}
}

func (c *chartRenderer) position(template string) spec.Position {
	return spec.Position{File: c.dir + strings.TrimPrefix(template, c.name)}
}

func (c *chartRenderer) build(manifests spec.Manifests) (spec.Rendered, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	sum := fingerprint(manifests)
	if sum == c.built {
		return c.rendered, nil
	}
	outputs, err := worker.ChartDocuments(manifests)
	if err != nil {
		return spec.Rendered{}, c.failure(err)
	}
	b := c.builder
	b.unit, b.budgets = &spec.Unit{ID: c.unit}, budgets{}
	var documents []*node.Node
	for _, name := range slices.Sorted(maps.Keys(manifests)) {
		documents = append(documents, c.read(b, name, outputs[name])...)
	}
	if !b.failed() {
		if rendered, complete := b.finish(documents); complete {
			c.built, c.rendered = sum, rendered
			return rendered, nil
		}
	}
	if !b.failed() {
		b.problemf(c.at, "the chart's objects cannot be told until the outputs that it needs exist")
	}
	problems := b.unit.Problems[:min(len(b.unit.Problems), limit.Problems+1)]
	if b.budgets.stopped {
		return spec.Rendered{}, stoppedChart{problems}
	}
	return spec.Rendered{}, problems
}

// read returns the objects in one template's output, but for the hooks that are never run.
func (c *chartRenderer) read(b appBuilder, template string, output helm.Output) (objects []*node.Node) {
	at := c.position(template)
	if output.Broken != "" {
		b.problemf(at, "the template gives broken YAML: %s. See its output with `helm template --debug`", output.Broken)
	}
	if b.budgets.read.Err != nil {
		return nil
	}
	documents, problems := node.ParseJSON(at.File, output.JSON)
	for _, problem := range problems {
		b.problemf(at, "in its output, %s", problem.Message)
	}
	for _, document := range documents {
		if !b.spend(&b.budgets.read, "this template", at, document.Extent().Spend) {
			return nil
		}
		if annotation(document, helmHook) != nil {
			if chartHookPoints(document) == nil {
				continue
			}
			if prefix := document.Get("metadata", "generateName"); prefix != nil && document.Get("metadata", "name") == nil {
				document = document.WithAt([]string{"metadata", "name"}, node.Text(prefix.Text+"hook", at))
			}
		}
		objects = append(objects, b.objectsIn(document.PlacedAt(at))...)
	}
	return objects
}

// keptByHelm reports whether Helm would leave a chart's object when the release goes.
func keptByHelm(m manifest) bool {
	inCRDs := strings.Contains(m.At.File, "/crds/") && !strings.Contains(m.At.File, "/templates/")
	return inCRDs || strings.EqualFold(strings.TrimSpace(annotation(m.document, "helm.sh/resource-policy").String()), "keep")
}
