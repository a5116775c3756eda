package worker

import (
	"encoding/json"
	"fmt"

	"github.com/windvane-dev/windvane/render/internal/chartindex"
	"github.com/windvane-dev/windvane/render/internal/helm"
	"github.com/windvane-dev/windvane/render/internal/kustomize"
	"github.com/windvane-dev/windvane/render/internal/limit"
	"github.com/windvane-dev/windvane/render/internal/tofu"
	"github.com/windvane-dev/windvane/render/spec"
)

var describeChart = define("chart", func(files helm.Files, _ parent) (helm.Description, error) { return files.Describe() })

// DescribeChart is [helm.Files.Describe].
func DescribeChart(files helm.Files) (helm.Description, error) { return describeChart(files, nil) }

type templateJob struct {
	Release helm.Release
	Cluster spec.ChartContext
}

var template = define("template", func(job templateJob, p parent) (spec.Manifests, error) {
	job.Cluster.Lookup = func(apiVersion, kind, namespace, name string) (json.RawMessage, error) {
		return p.ask(apiVersion, kind, namespace, name)
	}
	return job.Release.Template(job.Cluster, p.note)
})

// Template is [helm.Release.Template].
func Template(release helm.Release, cluster spec.ChartContext) (spec.Manifests, error) {
	return template(templateJob{release, cluster}, func(question ...string) ([]byte, error) {
		return cluster.Lookup(question[0], question[1], question[2], question[3])
	})
}

var chartDocuments = define("documents", func(manifests spec.Manifests, p parent) (map[string]helm.Output, error) {
	outputs, budget := map[string]helm.Output{}, limit.Budget{}
	for name, text := range manifests {
		p.note(name)
		outputs[name] = helm.Documents(text)
		if err := budget.Spend(limit.Text, len(outputs[name].JSON)); err != nil {
			return nil, err
		}
	}
	return outputs, nil
})

// ChartDocuments is [helm.Documents] for each template.
func ChartDocuments(manifests spec.Manifests) (map[string]helm.Output, error) {
	return chartDocuments(manifests, nil)
}

// parentFiles are the files that the parent lets kustomize see.
type parentFiles struct{ parent }

func (p parentFiles) Read(name string) ([]byte, error) { return p.ask("read", name) }

func (p parentFiles) Resolve(name string) (string, error) {
	resolved, err := p.ask("resolve", name)
	return string(resolved), err
}

var build = define("kustomize", func(dir string, p parent) ([]byte, error) { return kustomize.Build(parentFiles{p}, dir) })

// Kustomize is [kustomize.Build].
func Kustomize(files kustomize.Files, dir string) ([]byte, error) {
	return build(dir, func(question ...string) ([]byte, error) {
		if question[0] == "read" {
			return files.Read(question[1])
		}
		resolved, err := files.Resolve(question[1])
		return []byte(resolved), err
	})
}

var outlineModule = define("module", func(files tofu.Files, p parent) (tofu.Outline, error) { return files.Outline(p.note), nil })

// OutlineModule is [tofu.Files.Outline].
func OutlineModule(files tofu.Files) (tofu.Outline, error) { return outlineModule(files, nil) }

type backendJob struct {
	Files  tofu.Files
	Inputs map[string]json.RawMessage
}

var backendSettings = define("backend", func(job backendJob, p parent) (map[string]string, error) {
	return job.Files.BackendSettings(job.Inputs, p.note), nil
})

// BackendSettings is [tofu.Files.BackendSettings].
func BackendSettings(files tofu.Files, inputs map[string]json.RawMessage) (map[string]string, error) {
	return backendSettings(backendJob{files, inputs}, nil)
}

var readIndex = define("index", func(path string, _ parent) (chartindex.Charts, error) { return chartindex.ReadFile(path) })

// ReadIndex is [chartindex.ReadFile].
func ReadIndex(path string) (chartindex.Charts, error) {
	charts, err := readIndex(path, nil)
	if err != nil {
		return nil, fmt.Errorf("its index.yaml %w", err)
	}
	return charts, nil
}
