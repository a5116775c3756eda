// Package helm runs a chart's templates with Helm's own engine, and lets them
// reach nothing but the lookup that they are handed.
package helm

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"text/template"

	"helm.sh/helm/v4/pkg/chart/common"
	commonutil "helm.sh/helm/v4/pkg/chart/common/util"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"
	kubejson "k8s.io/apimachinery/pkg/util/json"

	"github.com/windvane-dev/windvane/render/internal/limit"
	"github.com/windvane-dev/windvane/render/spec"
)

// Release is a chart and what it is installed with.
type Release struct {
	Files           Files
	Name, Namespace string
	// Values are JSON objects. Each goes over those before it.
	Values   []json.RawMessage
	SkipCRDs bool
}

// Template returns the chart's manifests and CRDs. With no KubeVersion it assumes
// what `helm template` does, and any APIVersions on top of that. It tells note of
// each template and schema before it is run.
func (r Release) Template(cluster spec.ChartContext, note func(file string)) (spec.Manifests, error) {
	loaded, err := r.Files.load()
	if err != nil {
		return nil, err
	}
	for file := range templates(loaded) {
		if !strings.HasPrefix(path.Base(file.Name), "_") {
			file.Data = append([]byte("{{windvane .}}"), file.Data...)
		}
	}
	top, err := r.topValues(loaded, cluster)
	if err != nil {
		return nil, err
	}
	if merged, err := top.Table("Values"); err == nil {
		if err := checkSchemas(loaded, merged, note); err != nil {
			return nil, err
		}
	}
	var lookups limit.Budget
	functions := template.FuncMap{"lookup": lookupIn(cluster, &lookups), "windvane": announce(note)}
	manifests, err := engine.Engine{CustomTemplateFuncs: functions}.RenderWithContext(context.Background(), loaded, top)
	if lookups.Err != nil {
		return nil, lookups.Err
	} else if err != nil {
		return nil, err
	}
	maps.DeleteFunc(manifests, func(name, text string) bool {
		return strings.HasSuffix(name, "NOTES.txt") || strings.TrimSpace(text) == ""
	})
	maps.Copy(manifests, r.crds(loaded))
	var output limit.Budget
	for _, name := range slices.Sorted(maps.Keys(manifests)) {
		if err := output.Spend(limit.Text, len(manifests[name])); err != nil {
			note(name)
			return nil, err
		}
	}
	return manifests, nil
}

// topValues are what a template has as its dot. It leaves out the sub-charts that they turn off.
func (r Release) topValues(loaded *chart.Chart, cluster spec.ChartContext) (common.Values, error) {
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
	// Helm installs crds/ before it asks the cluster for its APIs.
	if mentions(loaded, "APIVersions") {
		capabilities.APIVersions = slices.Concat(capabilities.APIVersions, servedBy(r.crds(loaded)))
	}
	options := common.ReleaseOptions{Name: r.Name, Namespace: r.Namespace, Revision: cluster.Revision, IsInstall: !cluster.Upgrade, IsUpgrade: cluster.Upgrade}
	return commonutil.ToRenderValuesWithSchemaValidation(loaded, values, options, capabilities, true)
}

func (r Release) crds(loaded *chart.Chart) spec.Manifests {
	crds := spec.Manifests{}
	for _, crd := range loaded.CRDObjects() {
		if !r.SkipCRDs {
			crds[crd.Filename] = string(crd.File.Data)
		}
	}
	return crds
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

func lookupIn(cluster spec.ChartContext, budget *limit.Budget) func(apiVersion, kind, namespace, name string) (map[string]any, error) {
	return func(apiVersion, kind, namespace, name string) (map[string]any, error) {
		if err := budget.Spend(limit.Lookups, 1); err != nil {
			return nil, err
		}
		object := map[string]any{}
		found, err := cluster.Lookup(apiVersion, kind, namespace, name)
		if err == nil && len(found) > 0 {
			// As in Helm, a whole number is an integer.
			err = kubejson.Unmarshal(found, &object)
		}
		return object, err
	}
}

// announce is called at the start of each template, as the engine does not say
// which one it is at. One that is included still has the name of the outer one in its dot.
func announce(note func(file string)) func(dot any) string {
	last := ""
	return func(dot any) string {
		top, _ := dot.(common.Values)
		current, _ := top["Template"].(common.Values)
		if name, _ := current["Name"].(string); name != "" && name != last {
			last = name
			note(name)
		}
		return ""
	}
}
