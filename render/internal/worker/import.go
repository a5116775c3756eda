package worker

import (
	"github.com/windvane-dev/windvane/render/internal/kustomize"
	"github.com/windvane-dev/windvane/render/internal/rootmodule"
)

// These jobs are the importer's.

var readRootModule = define("root module", func(files rootmodule.Files, p parent) (rootmodule.Module, error) { return files.Read(p.note), nil })

// ReadRootModule is [rootmodule.Files.Read].
func ReadRootModule(files rootmodule.Files) (rootmodule.Module, error) {
	return readRootModule(files, nil)
}

type yamlJob struct {
	Files map[string][]byte
	Dir   string
}

var buildYAML = define("kustomize to YAML", func(job yamlJob, _ parent) ([]string, error) { return kustomize.BuildYAML(job.Files, job.Dir) })

// KustomizeToYAML builds a folder of the files, which its errors have under /repo. Unlike JSON, each object keeps 1.10 as it is written.
func KustomizeToYAML(files map[string][]byte, dir string) ([]string, error) {
	return buildYAML(yamlJob{files, dir}, nil)
}
