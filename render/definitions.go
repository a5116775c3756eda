package render

import (
	"errors"
	"io/fs"
	"path"
	"slices"

	"github.com/windvane-dev/windvane/render/internal/limit"
	"github.com/windvane-dev/windvane/render/internal/node"
	"github.com/windvane-dev/windvane/render/spec"
	"github.com/windvane-dev/windvane/secrets"
)

const definitionsDir = "clusters"

var kinds = []string{"App", "Cluster", "Profile", "Provider"}

// definition is one document, checked as far as it can be without a cluster.
type definition struct {
	kind string
	spec.Metadata
	at       spec.Position
	spec     *node.Node
	problems spec.Problems
}

type definitionFile struct {
	read        reading
	size        int
	extents     []node.Extent // of its documents
	definitions []*definition
	// loose are the problems that keep a document from being identified.
	loose spec.Problems
}

func (p *pass) readDefinitions() {
	p.definitions = map[string]map[string]*definition{}
	for _, kind := range kinds {
		p.definitions[kind] = map[string]*definition{}
	}
	names, err := p.files().walk(definitionsDir, hidden, nil)
	if at := (spec.Position{File: definitionsDir}); errors.Is(err, fs.ErrNotExist) && !p.files().exists(definitionsDir) {
		p.loose(at.Problemf("there is no such folder. Definitions go in it; check the folder that was given, or start a repo with `windvane init`"))
	} else if err != nil {
		p.loose(at.Problemf("%v", err))
	}
	var read []*definitionFile
	var budget limit.Budget
	for _, name := range names {
		if !isYAML(name) {
			continue
		}
		// Each tree may have a file of its own under the name.
		key := name + " " + p.files().ask(probe{name: name, content: true})
		file := p.last.definitions[key]
		if file == nil || !p.files().agrees(file.read) {
			file = readDefinitionFile(p.files(), name)
		}
		p.next.definitions[key] = file
		if err := file.spend(&budget); err != nil {
			// Those that are left may name a tenant's folder.
			p.partial = true
			read = append(read, &definitionFile{loose: spec.Problems{spec.Position{File: name}.Problemf("with this file, the sum of all definitions %v", err)}})
			break
		}
		read = append(read, file)
	}
	p.findTenantFolders(read)
	for _, file := range read {
		p.loose(file.loose...)
		for _, d := range file.definitions {
			p.define(d)
		}
	}
}

func (f *definitionFile) spend(budget *limit.Budget) error {
	err := budget.SpendFile(f.size)
	for _, extent := range f.extents {
		err = extent.Spend(budget)
	}
	return err
}

func (p *pass) loose(problems ...spec.Problem) {
	p.looseProblems = append(p.looseProblems, problems...)
}

func (p *pass) define(d *definition) {
	if folder := p.tenantFolder(d); folder != "" && d.kind != "App" {
		p.loose(d.at.Problemf("%s is a tenant's folder, where only Apps may be defined. Move this %s out of it", folder, d.kind))
		return
	}
	if first := p.definitions[d.kind][d.Name]; first != nil {
		twice := d.at.Problemf("%s %s is already defined at %s. Rename or remove one", d.kind, d.Name, first.at)
		if d.kind == "App" {
			// The two may be for different clusters.
			p.loose(twice)
		}
		broken := *first
		broken.problems = slices.Concat(first.problems, d.problems, spec.Problems{twice})
		d = &broken
	}
	p.definitions[d.kind][d.Name] = d
}

func readDefinitionFile(f *files, name string) *definitionFile {
	data, err := f.read(name)
	file := &definitionFile{read: f.reading(), size: len(data)}
	switch at := (spec.Position{File: name, Line: 1}); {
	case err != nil:
		file.loose, file.read = spec.Problems{at.Problemf("%v", err)}, reading{answers: map[probe]string{{name: name}: ""}}
		return file
	case secrets.Encrypted(data):
		file.loose = spec.Problems{at.Problemf("a definition cannot be encrypted. Move the secret values to %s, and refer to them as ${{ secrets.NAME.KEY }}",
			path.Join(secretsDir, "NAME.yaml"))}
		return file
	}
	var documents []*node.Node
	documents, file.loose = node.Parse(name, data)
	for _, document := range documents {
		file.extents = append(file.extents, document.Extent())
		if d, identified := readDefinition(document.KeepingText()); identified {
			file.definitions = append(file.definitions, d)
		} else {
			file.loose = append(file.loose, d.problems...)
		}
	}
	return file
}

func readDefinition(document *node.Node) (d *definition, identified bool) {
	d = &definition{kind: document.Get("kind").String(), at: document.At, spec: document.Get("spec")}
	if d.spec.Absent() {
		d.spec = &node.Node{Kind: node.Map, At: document.At}
	}
	if document.Get("apiVersion").String() != spec.APIVersion {
		d.problems = append(d.problems, document.Where("apiVersion").Problemf(
			"a definition needs `apiVersion: %s`. Only definitions go under %s/; Kubernetes objects go in an App's folder", spec.APIVersion, definitionsDir))
		return d, false
	}
	switch d.kind {
	case "Cluster", "Profile":
		decodeDefinition[spec.Cluster](d, document)
	case "Provider":
		decodeDefinition[spec.Provider](d, document)
	case "App":
		decodeDefinition[spec.App](d, document.With("spec", d.spec))
	default:
		d.problems = append(d.problems, document.Where("kind").Problemf("unknown kind %q%s", d.kind, spec.Suggest(d.kind, kinds)))
		return d, false
	}
	if len(d.problems) == 0 && d.Name == "" {
		d.problems = append(d.problems, d.at.Problemf("this %s has no name. Set metadata.name", d.kind))
	}

	// These decide what references mean, so they cannot hold any.
	structural := []*node.Node{document.Get("metadata"), d.spec.Get("extends"), d.spec.Get("clusters"), d.spec.Get("selector")}
	for _, override := range d.spec.Get("overrides").Elements() {
		structural = append(structural, override.Get("clusters"), override.Get("selector"))
	}
	for _, field := range structural {
		for scalar := range field.Scalars() {
			if node.HasReference(scalar.Text) {
				d.problems = append(d.problems, scalar.At.Problemf("metadata, extends, clusters and selector cannot hold references. Write the value out"))
			}
		}
	}
	return d, d.Check() == nil
}

func decodeDefinition[Spec any](d *definition, document *node.Node) {
	var decoded spec.Definition[Spec]
	d.problems = node.Decode(document.Unresolved(), "", &decoded)
	d.Metadata = decoded.Metadata
}

// reportUnused reports the problems of the definitions that no cluster uses.
func (p *pass) reportUnused() {
	problems := p.fleet.Problems()
	for _, c := range p.clusters {
		if !c.pinned {
			continue
		}
		// A cluster that stays at another tree hears of these once it gets here.
		for _, app := range c.apps {
			problems = append(problems, app.problems...)
		}
	}
	reported := map[spec.Problem]bool{}
	for _, problem := range problems {
		reported[problem] = true
	}
	for _, definitions := range p.definitions {
		for _, d := range definitions {
			for _, problem := range d.problems {
				if !reported[problem] {
					p.loose(problem)
				}
			}
		}
	}
}
