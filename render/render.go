// Package render turns the files of a cluster repo into desired state. It reads
// only the tree that it is handed, and builds again only what a change touched.
package render

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"

	"github.com/windvane-dev/windvane/render/spec"
	"github.com/windvane-dev/windvane/secrets"
)

// Options configure a [Renderer].
type Options struct {
	// Root is the folder of the tree that paths are relative to.
	Root    string
	Keyring *secrets.Keyring
	// KeyOptional makes a file that no key opens a warning, and not a problem.
	KeyOptional bool
}

// Known is what earlier runs have left. The zero value is a first run.
type Known struct {
	// Outputs are those of each stack that has any yet.
	Outputs map[spec.UnitID]map[string]spec.Output
	// AppPaths is the folder that each app was last applied from. Git has no
	// empty folders, so this is what tells an emptied one from a typo.
	AppPaths map[spec.UnitID]string
	// Clusters are those that exist, even if the repo no longer has them.
	Clusters []string
}

// Renderer renders one tree after another. It is for one goroutine at a time.
type Renderer struct {
	options Options
	last    memory
}

// New returns a renderer that has rendered nothing.
func New(options Options) *Renderer {
	options.Root = path.Clean(cmp.Or(options.Root, "."))
	return &Renderer{options: options}
}

// pass is one call of [Renderer.Render].
type pass struct {
	options    Options
	tree       fs.FS
	known      Known
	last, next memory
	fleet      *spec.Fleet

	definitions map[string]map[string]*definition // by kind and name
	clusters    map[string]*cluster
	secretFiles map[string]*secretFile
	outputs     map[spec.UnitID][]string // those that each module declares
	scopes      []*scope
}

// Render returns what a tree asks for. Faults in the tree are in the result,
// each with the cluster or unit that it stops.
//
// If the tree has a method Hash(name) (string, error), whose result changes with
// a file or folder's content, unchanged work is reused from the call before.
func (r *Renderer) Render(tree fs.FS, known Known) *spec.Fleet {
	p := &pass{
		options: r.options, tree: tree, known: known, last: r.last, next: newMemory(), fleet: &spec.Fleet{},
		clusters: map[string]*cluster{}, secretFiles: map[string]*secretFile{}, outputs: map[spec.UnitID][]string{},
	}
	p.readDefinitions()
	for name, definition := range p.definitions["Cluster"] {
		p.clusters[name] = p.inherit(definition)
	}
	p.placeApps()
	for _, name := range slices.Sorted(maps.Keys(p.clusters)) {
		p.fleet.Clusters = append(p.fleet.Clusters, p.renderCluster(p.clusters[name]))
	}
	p.checkGraph()
	p.reportUnused()
	r.last = p.next
	return p.fleet
}

// fingerprint digests a value by its JSON.
func fingerprint[T any](value T) string {
	encoded, _ := json.Marshal(value) // only plain data is passed
	return fmt.Sprintf("%x", sha256.Sum256(encoded))
}
