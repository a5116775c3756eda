// Package importer translates other tools' definitions into a cluster repo. It
// reads no network and no cluster.
//
// Two invariants hold for every format. Reading a field marks it, and whatever has
// no mark at the end is reported. A secret is swapped for a token as soon as it is
// parsed, so no later step can write or print it.
//
// Start at [Claudie], [Radiant] or [Flux]. Each has the files that begin with its name.
// The first two read one document, field by field. The last does what Flux would:
// it finds each cluster's root (fluxroots.go), builds each Kustomization as a layer
// (fluxlayer.go), and makes Apps of the HelmReleases and of what else a layer has
// (fluxhelm.go, fluxkustomization.go). All read and write through value.go.
package importer

import (
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/windvane-dev/windvane/render/spec"
	"github.com/windvane-dev/windvane/secrets"
)

// Input is what is to be imported.
type Input struct {
	// Tree has all that may be read. Path is a file or a folder in it.
	Tree fs.FS
	Path string
	// Folder is the name of the tree's root.
	Folder string
	// Keyring opens the SOPS files.
	Keyring *secrets.Keyring
}

// Repo is a new cluster repo, and what its owner has to know.
type Repo struct {
	Files map[string][]byte
	// Secrets are YAML files in plaintext, which must be encrypted before they are written.
	Secrets map[string][]byte
	// fillIn has each credential, leftOut each part of the input that is not in
	// the repo, and check each choice that was made for the user.
	fillIn         []string
	leftOut, check []note
}

// job is one import.
type job struct {
	Input
	repo   Repo
	tokens []*token
	// stored has the content of each file under secrets/ that references lead to.
	stored map[string]*value
}

func newJob(in Input) *job {
	return &job{Input: in, repo: Repo{Files: map[string][]byte{}, Secrets: map[string][]byte{}}, stored: map[string]*value{}}
}

func (j *job) leftOut(at spec.Position, format string, args ...any) {
	j.repo.leftOut = append(j.repo.leftOut, note{at: at, text: fmt.Sprintf(format, args...)})
}

func (j *job) check(at spec.Position, format string, args ...any) {
	j.repo.check = append(j.repo.check, note{at: at, text: fmt.Sprintf(format, args...)})
}

// define adds a definition to a file under clusters/.
func (j *job) define(file, kind, name string, body *value) {
	file = "clusters/" + file + ".yaml"
	head := "---\n"
	if j.repo.Files[file] == nil {
		head = "# yaml-language-server: $schema=" + strings.Repeat("../", strings.Count(file, "/")) + "windvane.schema.json\n"
	}
	document := newMap().set("apiVersion", text(spec.APIVersion)).set("kind", text(kind)).set("metadata.name", text(name)).set("spec", body)
	j.repo.Files[file] = slices.Concat(j.repo.Files[file], []byte(head), j.write(document))
}

// add writes a file, under a name like the one given if that has other content.
func (j *job) add(name string, content []byte) string {
	extension := path.Ext(name)
	name = unique(strings.TrimSuffix(name, extension), func(stem string) bool {
		other, taken := j.repo.Files[stem+extension]
		return taken && string(other) != string(content)
	}) + extension
	j.repo.Files[name] = content
	return name
}

func (j *job) finish() *Repo {
	for name, content := range j.stored {
		j.repo.Secrets[secretFile(name)] = encode(content)
	}
	slices.Sort(j.repo.fillIn)
	return &j.repo
}

// unique returns name, or else the first of name-2, name-3 and so on that is not taken.
func unique(name string, taken func(string) bool) string {
	candidate := name
	for n := 2; taken(candidate); n++ {
		candidate = fmt.Sprint(name, "-", n)
	}
	return candidate
}

var notInLabel = regexp.MustCompile(`[^a-z0-9]+`)

// label makes a name for a definition, and leaves room for what unique adds.
func label(name string) string {
	if (spec.Metadata{Name: name}).Check() != nil || len(name) > 60 {
		name = notInLabel.ReplaceAllString(strings.ToLower(masked(name)), "-")
		name = strings.Trim(name[:min(len(name), 60)], "-")
	}
	if name == "" {
		return "default"
	}
	return name
}
