// Package helm runs a chart's templates with Helm's own engine, and lets them
// reach nothing but the lookup that they are handed.
package helm

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"sort"
	"strings"
	"text/template"

	"helm.sh/helm/v4/pkg/chart/common"
	commonutil "helm.sh/helm/v4/pkg/chart/common/util"
	"helm.sh/helm/v4/pkg/chart/loader/archive"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"
	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"
	kubejson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/windvane-dev/windvane/render/spec"
)

// Files are a chart's, by their paths in it.
type Files map[string][]byte

// Unpack reads a chart's archive.
func Unpack(packed []byte) (Files, error) {
	read, err := archive.LoadArchiveFiles(bytes.NewReader(packed))
	files := Files{}
	for _, file := range read {
		files[file.Name] = file.Data
	}
	return files, err
}

// Load makes a chart of the files. Rendering changes a chart, so each takes its own.
func (f Files) Load() (*chart.Chart, error) {
	var buffered []*archive.BufferedFile
	for _, name := range slices.Sorted(maps.Keys(f)) {
		buffered = append(buffered, &archive.BufferedFile{Name: name, Data: f[name]})
	}
	return loader.LoadFiles(buffered)
}

// Release is a chart and what it is installed with.
type Release struct {
	Files           Files
	Name, Namespace string
	// Values are JSON objects. Each goes over those before it.
	Values   []json.RawMessage
	SkipCRDs bool
}

// Template returns the chart's manifests and CRDs. With no KubeVersion it assumes
// what `helm template` does, and any APIVersions on top of that.
func (r Release) Template(cluster spec.ChartContext) (manifests spec.Manifests, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the chart crashes Helm: %v", cause)
		}
	}()
	loaded, err := r.Files.Load()
	if err != nil {
		return nil, err
	}
	capabilities, err := capabilitiesFor(loaded, cluster)
	if err != nil {
		return nil, err
	}
	values := common.Values{}
	for _, layer := range r.Values {
		var over common.Values
		if err := json.Unmarshal(layer, &over); err != nil {
			return nil, err
		}
		values = loader.MergeMaps(values, over)
	}
	if err := chartutil.ProcessDependencies(loaded, values); err != nil {
		return nil, err
	}
	options := common.ReleaseOptions{Name: r.Name, Namespace: r.Namespace, Revision: cluster.Revision, IsInstall: !cluster.Upgrade, IsUpgrade: cluster.Upgrade}
	top, err := commonutil.ToRenderValuesWithSchemaValidation(loaded, values, options, capabilities, true)
	if err != nil {
		return nil, err
	}
	if merged, err := top.Table("Values"); err == nil {
		if err := checkSchemas(loaded, merged); err != nil {
			return nil, err
		}
	}
	manifests, err = engine.Engine{CustomTemplateFuncs: template.FuncMap{"lookup": lookupIn(cluster)}}.RenderWithContext(context.Background(), loaded, top)
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(manifests, func(name, text string) bool { return path.Base(name) == "NOTES.txt" || strings.TrimSpace(text) == "" })
	for _, crd := range loaded.CRDObjects() {
		if !r.SkipCRDs {
			manifests[crd.Filename] = string(crd.File.Data)
		}
	}
	return manifests, nil
}

func capabilitiesFor(loaded *chart.Chart, cluster spec.ChartContext) (*common.Capabilities, error) {
	capabilities := common.DefaultCapabilities.Copy()
	if cluster.KubeVersion == "" {
		capabilities.APIVersions = slices.Concat(capabilities.APIVersions, cluster.APIVersions)
		return capabilities, nil
	}
	version, err := common.ParseKubeVersion(cluster.KubeVersion)
	if err != nil {
		return nil, err
	}
	if wanted := loaded.Metadata.KubeVersion; wanted != "" && !chartutil.IsCompatibleRange(wanted, version.String()) {
		return nil, fmt.Errorf("the chart needs Kubernetes %s, and the cluster has %s. Use another version of the chart", wanted, version)
	}
	capabilities.KubeVersion, capabilities.APIVersions = *version, cluster.APIVersions
	return capabilities, nil
}

func lookupIn(cluster spec.ChartContext) func(apiVersion, kind, namespace, name string) (map[string]any, error) {
	return func(apiVersion, kind, namespace, name string) (map[string]any, error) {
		object := map[string]any{}
		found, err := cluster.Lookup(apiVersion, kind, namespace, name)
		if err == nil && found != nil {
			// As in Helm, a whole number is an integer.
			err = kubejson.Unmarshal(found, &object)
		}
		return object, err
	}
}

var apiName = regexp.MustCompile(`"([a-z0-9.-]+/v\d\w*(?:/\w+)?)"`)

// MentionedAPIs lists what looks like an API version in the chart's templates.
func MentionedAPIs(loaded *chart.Chart) (names []string) {
	for _, file := range loaded.Templates {
		for _, match := range apiName.FindAllSubmatch(file.Data, -1) {
			names = append(names, string(match[1]))
		}
	}
	for _, sub := range loaded.Dependencies() {
		names = append(names, MentionedAPIs(sub)...)
	}
	return names
}

// Documents reads one template's output as Helm does, and returns a stream of JSON.
func Documents(text string) (stream []byte, err error) {
	// YAML takes a lone CR for a line's end, and Helm does not: it would drop documents.
	split := releaseutil.SplitManifests(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text))
	order := releaseutil.BySplitManifestsOrder(slices.Collect(maps.Keys(split)))
	sort.Sort(order)
	for _, key := range order {
		document, err := yaml.YAMLToJSON([]byte(split[key] + "\n"))
		if err != nil {
			return nil, err
		}
		if string(document) != "null" {
			stream = append(append(stream, document...), '\n')
		}
	}
	return stream, nil
}

// InstallRank orders kinds as Helm installs them.
func InstallRank(kind string) int {
	if i := slices.Index(releaseutil.InstallOrder, kind); i >= 0 {
		return i
	}
	return len(releaseutil.InstallOrder)
}
