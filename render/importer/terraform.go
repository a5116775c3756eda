package importer

import (
	"cmp"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/windvane-dev/windvane/render/internal/limit"
	"github.com/windvane-dev/windvane/render/internal/node"
	"github.com/windvane-dev/windvane/render/internal/rootmodule"
	"github.com/windvane-dev/windvane/render/internal/worker"
	"github.com/windvane-dev/windvane/render/spec"
)

// terraform is what a root module's files say, as far as that can be told without running it.
type terraform struct {
	*job
	// settings has each variable, and over those each argument of Radiant's modules.
	settings *value
}

// readTerraform reads the input's folder.
func (j *job) readTerraform() (*value, error) {
	t := terraform{job: j, settings: newMap()}
	files, err := t.files()
	if err != nil {
		return nil, err
	}
	module, err := worker.ReadRootModule(files)
	if stopped, is := errors.AsType[*worker.Stopped](err); is {
		return nil, tooMuch(spec.Position{File: cmp.Or(stopped.At, j.Folder)}, "reading it", err)
	} else if err != nil {
		return nil, err
	} else if module.Problem != nil {
		return nil, *module.Problem
	}
	for _, block := range module.Others {
		t.leftOut(block.At, "%s is not a call of Radiant's modules. If it is still needed, make it a stack", block.Name)
	}
	if err := t.assign(module.Defaults); err != nil {
		return nil, err
	}
	for _, file := range files.Values {
		if path.Ext(file.Name) == ".json" {
			err = t.assignJSON(file.Name)
		} else {
			err = t.assign(module.Values[file.Name])
		}
		if err != nil {
			return nil, err
		}
	}
	return t.settings, t.assign(module.Arguments)
}

// files has those of variables in Terraform's order: terraform.tfvars, and then the automatic ones.
// One that is named comes last, as with -var-file.
func (t terraform) files() (files rootmodule.Files, err error) {
	entries, err := fs.ReadDir(t.Tree, ".")
	if err != nil {
		return files, err
	}
	var code, first, automatic, others []string
	for _, entry := range entries {
		switch name, stem := entry.Name(), strings.TrimSuffix(entry.Name(), ".json"); {
		case entry.IsDir() || name == t.Path && path.Ext(stem) == ".tfvars":
		case strings.HasPrefix(name, ".") && path.Ext(stem) == ".tf":
			// Terraform passes over these too. macOS leaves ._main.tf on a shared disk.
		case path.Ext(name) == ".tf":
			code = append(code, name)
		case stem == "terraform.tfvars":
			first = append(first, name)
		case strings.HasSuffix(stem, ".auto.tfvars"):
			automatic = append(automatic, name)
		case path.Ext(stem) == ".tfvars" || path.Ext(stem) == ".tf":
			others = append(others, name)
		}
	}
	values := slices.Concat(first, automatic)
	if path.Ext(strings.TrimSuffix(t.Path, ".json")) == ".tfvars" {
		values = append(values, t.Path)
	} else if len(values) == 0 && len(others) == 1 && !strings.HasSuffix(others[0], ".tf.json") {
		values, others = others, nil
	}
	for _, name := range others {
		t.leftOut(spec.Position{File: name}, "this file is not read. If it has variables that count, name it as the input")
	}
	var all []rootmodule.File
	var budget limit.Budget
	for _, name := range slices.Concat(code, values) {
		at := spec.Position{File: name}
		data, err := t.readFile(name, at)
		if err != nil {
			return files, err
		}
		if err := budget.SpendFile(len(data)); err != nil {
			return files, tooMuch(at, "with this, the module", err)
		}
		all = append(all, rootmodule.File{Name: name, Content: node.UTF8(data)})
	}
	return rootmodule.Files{Code: all[:len(code)], Values: all[len(code):]}, nil
}

// assignJSON reads the file itself, which gives each value its line and opens what is encrypted.
func (t terraform) assignJSON(name string) error {
	s, err := t.readSource(name, "", spec.Position{File: name})
	if err != nil {
		return err
	}
	for key, item := range firstOf(s.documents).fields() {
		t.settings.put(key, item)
	}
	return nil
}

func (t terraform) assign(settings []rootmodule.Setting) error {
	for _, s := range settings {
		documents, err := parse(s.At.File, s.JSON)
		switch passed := t.settings.child(s.Variable); {
		case err != nil:
			return err
		case s.Variable != "":
			if s.Variable != s.Name && passed != nil {
				t.settings.put(s.Name, passed.clone())
				passed.take("")
			}
		case s.JSON != nil:
		case strings.HasPrefix(s.Name, "rancher_"):
			// It is reported, whatever its value.
			documents = append(documents, text("unknown"))
		case s.Name != "cluster_machines": // that one reads cluster.json
			t.leftOut(s.At, "%s: import runs no Terraform, and cannot tell this value. Write it out, and import again", s.Name)
		}
		for _, document := range documents {
			document.each(func(v *value) { v.at, v.style = s.At, 0 })
			t.settings.put(s.Name, document)
		}
	}
	return nil
}
