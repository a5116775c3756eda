// Package render turns the files of a cluster repo into desired state. It reads
// only the tree that it is handed, and builds again only what a change touched.
//
// Helm, kustomize and the parser of modules run in a second process of the calling
// program, which is ended if it passes a limit. That process never reaches main.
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

	"github.com/windvane-dev/windvane/render/internal/limit"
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
	// NetworkOptional does the same for a source whose server does not answer.
	NetworkOptional bool
	// Draft does the same for a credential that has yet to be filled in.
	Draft bool
	// MaskChartValues hides secrets from charts, so that their objects can be shown.
	MaskChartValues bool
}

// Known is what earlier runs have left. The zero value is a first run.
type Known struct {
	// Outputs are those of each stack that has any yet.
	Outputs map[spec.UnitID]map[string]spec.Output
	Apps    map[spec.UnitID]KnownApp
	// Clusters are those that exist, even if the repo no longer has them.
	Clusters []string
	// TenantFolders are those that the clusters had when they were last rendered.
	TenantFolders []string
	// Sources are those that have been fetched. The result lists all that are
	// wanted, and is complete once each of them is here.
	Sources map[spec.Source]spec.Fetched
	// Pin, if set, is asked of each cluster once its policy has been read. It may
	// give another tree for the cluster's units, which must be comparable, or nil
	// for none at all.
	Pin func(*spec.DesiredCluster) (tree fs.FS, pinned bool)
}

// KnownApp is an app as it was last applied.
type KnownApp struct {
	// Path tells an emptied folder from a typo: Git has no empty folders.
	Path    string
	Version string
	// Needs names the apps that it depends on.
	Needs []string
	Pods  []spec.PodSet
	// Credentials are those generated for it, by name.
	Credentials map[string]Credential
}

// Credential is a password that an app shares with one that it depends on.
type Credential struct {
	Provider string `json:"provider"`
	Password string `json:"password"`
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

// call is one call of [Renderer.Render].
type call struct {
	options    Options
	known      Known
	last, next memory
	fleet      *spec.Fleet

	outputs map[spec.UnitID][]string // those that each module declares
	scopes  []*scope
	pinned  map[fs.FS]*pass
}

// pass is the part of a call that reads one tree.
type pass struct {
	*call
	tree          fs.FS
	definitions   map[string]map[string]*definition // by kind and name
	clusters      map[string]*cluster
	secretFiles   map[string]*secretFile
	tenantFolders []string
	looseProblems spec.Problems
	// partial is set if some definitions were not read.
	partial bool
}

func (p *pass) warn(warnings ...spec.Problem) {
	p.fleet.Warnings = append(p.fleet.Warnings, warnings...)
}

// Render returns what a tree asks for. Faults in the tree are in the result,
// each with the cluster or unit that it stops.
//
// If the tree has a method Hash(name) (string, error), whose result changes with
// a file or folder's content, unchanged work is reused from the call before.
func (r *Renderer) Render(tree fs.FS, known Known) *spec.Fleet {
	p := (&call{
		options: r.options, known: known, last: r.last, next: newMemory(), fleet: &spec.Fleet{},
		outputs: map[spec.UnitID][]string{}, pinned: map[fs.FS]*pass{},
	}).read(tree)
	var atHead []*spec.DesiredCluster
	for _, name := range slices.Sorted(maps.Keys(p.clusters)) {
		c := p.clusters[name]
		desired := p.settle(c)
		if other, pinned := p.pin(desired); pinned {
			desired = p.renderPinned(c, desired, other)
		} else {
			p.renderUnits(c, desired)
			atHead = append(atHead, desired)
		}
		p.fleet.Clusters = append(p.fleet.Clusters, desired)
	}
	p.checkGraph()
	p.reportUnused()
	p.makeProblemsFit()
	p.fleet.Loose, p.fleet.Partial = abridge(p.looseProblems), p.partial || len(p.looseProblems) > limit.Problems
	for _, desired := range atHead {
		desired.Loose = p.fleet.Loose
	}
	for _, desired := range p.fleet.Clusters {
		if len(desired.Loose) > 0 {
			desired.Claims.Unsure = append(desired.Claims.Unsure, desired.Loose[0].At.File)
		}
	}
	r.last = p.next
	return p.fleet
}

// read finds the clusters of a tree, and the apps of each.
func (c *call) read(tree fs.FS) *pass {
	p := &pass{call: c, tree: tree, clusters: map[string]*cluster{}, secretFiles: map[string]*secretFile{}}
	p.readDefinitions()
	for name, definition := range p.definitions["Cluster"] {
		p.clusters[name] = p.inherit(definition)
	}
	p.placeApps()
	return p
}

func (c *call) pin(desired *spec.DesiredCluster) (tree fs.FS, pinned bool) {
	if c.known.Pin == nil || len(desired.Problems) > 0 {
		return nil, false
	}
	return c.known.Pin(desired)
}

// fingerprint digests a value by its JSON.
func fingerprint[T any](value T) string {
	encoded, _ := json.Marshal(value) // only plain data is passed
	return fmt.Sprintf("%x", sha256.Sum256(encoded))
}
