package worker

import (
	"path"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/kustomize/kyaml/openapi"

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

var buildYAML = define("kustomize to YAML", func(job yamlJob, _ parent) (objects []string, err error) {
	view := filesys.MakeFsInMemory()
	for name, content := range job.Files {
		if err := view.WriteFile(path.Join("/repo", name), content); err != nil {
			return nil, err
		}
	}
	builtin := openapi.GetSchemaVersion()
	defer func() {
		// A kustomization's own schema must not outlast it.
		if openapi.GetSchemaVersion() != builtin {
			openapi.ResetOpenAPI()
		}
	}()
	options := &krusty.Options{LoadRestrictions: types.LoadRestrictionsNone, PluginConfig: types.DisabledPluginConfig(), Reorder: krusty.ReorderOptionNone}
	resources, err := krusty.MakeKustomizer(options).Run(view, path.Join("/repo", job.Dir))
	if err != nil {
		return nil, err
	}
	for _, resource := range resources.Resources() {
		encoded, err := resource.RNode.String()
		if err != nil {
			return nil, err
		}
		objects = append(objects, encoded)
	}
	return objects, nil
})

// KustomizeToYAML builds a folder of the files, which its errors have under /repo. Unlike JSON, each object keeps 1.10 as it is written.
func KustomizeToYAML(files map[string][]byte, dir string) ([]string, error) {
	return buildYAML(yamlJob{files, dir}, nil)
}
