package helm

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"sort"
	"strings"

	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"
	"sigs.k8s.io/yaml"

	"github.com/windvane-dev/windvane/render/spec"
)

// Output is what one template gave.
type Output struct {
	// JSON is a stream of its documents.
	JSON []byte
	// Broken says why it is not YAML.
	Broken string
}

// Documents reads one template's output as Helm does.
func Documents(text string) (output Output) {
	// YAML takes a lone CR for a line's end, and Helm does not: it would drop documents.
	split := releaseutil.SplitManifests(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text))
	order := releaseutil.BySplitManifestsOrder(slices.Collect(maps.Keys(split)))
	sort.Sort(order)
	for _, key := range order {
		document, err := yaml.YAMLToJSON([]byte(split[key] + "\n"))
		if err != nil {
			return Output{Broken: err.Error()}
		}
		if string(document) != "null" {
			output.JSON = append(append(output.JSON, document...), '\n')
		}
	}
	return output
}

// servedBy lists the APIs that CRDs add, as .Capabilities has them.
func servedBy(crds spec.Manifests) (apis []string) {
	for _, name := range slices.Sorted(maps.Keys(crds)) {
		for stream := json.NewDecoder(bytes.NewReader(Documents(crds[name]).JSON)); stream.More(); {
			var crd struct {
				Spec struct {
					Group    string
					Names    struct{ Kind string }
					Versions []struct {
						Name   string
						Served bool
					}
				}
			}
			_ = stream.Decode(&crd) // what is no CRD has no versions
			for _, version := range crd.Spec.Versions {
				if api := crd.Spec.Group + "/" + version.Name; version.Served {
					apis = append(apis, api, api+"/"+crd.Spec.Names.Kind)
				}
			}
		}
	}
	return apis
}

// InstallRank orders kinds as Helm installs them.
func InstallRank(kind string) int {
	if i := slices.Index(releaseutil.InstallOrder, kind); i >= 0 {
		return i
	}
	return len(releaseutil.InstallOrder)
}
