// Package kustomize builds a kustomization with kustomize's own library, and lets
// that see nothing but the files that it is handed.
package kustomize

import (
	"cmp"
	"fmt"
	"path"
	"sync"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/kustomize/kyaml/openapi"
	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/windvane-dev/windvane/render/internal/limit"
)

// Files are what a build can read, by absolute names.
type Files interface {
	Read(name string) ([]byte, error)
	// Resolve returns the name with no links in it. That of a folder ends in a slash.
	Resolve(name string) (string, error)
}

// lock guards kustomize's global schema.
var lock sync.Mutex

// Build returns the objects as a stream of JSON.
func Build(files Files, dir string) (built []byte, err error) {
	err = run(fileSystem{filesys.MakeFsInMemory(), files}, dir, func(object *yaml.RNode) error {
		encoded, err := object.MarshalJSON()
		built = append(built, encoded...)
		return cmp.Or(err, limit.Check(limit.Text, len(built)))
	})
	return built, err
}

// BuildYAML is for files that are all at hand. Its errors have them under /repo.
func BuildYAML(files map[string][]byte, dir string) (objects []string, err error) {
	view := filesys.MakeFsInMemory()
	for name, content := range files {
		if err := view.WriteFile(path.Join("/repo", name), content); err != nil {
			return nil, err
		}
	}
	err = run(view, path.Join("/repo", dir), func(object *yaml.RNode) error {
		encoded, err := object.String()
		objects = append(objects, encoded)
		return err
	})
	return objects, err
}

func run(files filesys.FileSystem, dir string, take func(object *yaml.RNode) error) (err error) {
	lock.Lock()
	defer lock.Unlock()
	builtin := openapi.GetSchemaVersion()
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("it crashed on this input: %v", cause)
		}
		// A reset is dear, and only a schema of one's own calls for it.
		if openapi.GetSchemaVersion() != builtin {
			openapi.ResetOpenAPI()
		}
	}()
	// The files keep reads inside the repo.
	options := &krusty.Options{LoadRestrictions: types.LoadRestrictionsNone, PluginConfig: types.DisabledPluginConfig(), Reorder: krusty.ReorderOptionNone}
	resources, err := krusty.MakeKustomizer(options).Run(files, dir)
	if err != nil {
		return err
	}
	for _, resource := range resources.Resources() {
		if err := take(&resource.RNode); err != nil {
			return err
		}
	}
	return nil
}

// IsClusterScoped reports whether a kind is one of Kubernetes's own that has no namespace.
func IsClusterScoped(apiVersion, kind string) bool {
	lock.Lock()
	defer lock.Unlock()
	return openapi.IsCertainlyClusterScoped(yaml.TypeMeta{APIVersion: apiVersion, Kind: kind})
}

// fileSystem has the two methods that a build reads with. What it writes goes nowhere.
type fileSystem struct {
	filesys.FileSystem
	files Files
}

func (f fileSystem) ReadFile(name string) ([]byte, error) { return f.files.Read(name) }

func (f fileSystem) CleanedAbs(name string) (filesys.ConfirmedDir, string, error) {
	resolved, err := f.files.Resolve(name)
	if err != nil {
		return "", "", err
	}
	dir, file := path.Split(resolved)
	return filesys.ConfirmedDir(path.Clean(dir)), file, nil
}
