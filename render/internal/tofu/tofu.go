// Package tofu reads an OpenTofu module as far as Windvane needs it. What is wrong
// beyond that, OpenTofu reports.
package tofu

import (
	"bytes"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"
	"github.com/zclconf/go-cty/cty"

	"github.com/windvane-dev/windvane/render/spec"
)

// Files are the configuration files of one folder, by their paths.
type Files map[string][]byte

// Outline is what a module declares.
type Outline struct {
	Variables map[string]Variable
	Outputs   []string
	// Calls are those of other modules, by a relative path.
	Calls []Call
	// Backend is the type of its own, if it has one.
	Backend       string
	OwnEncryption bool
	UsesPlanTime  bool
	Problems      spec.Problems
}

// Variable is an input variable.
type Variable struct{ HasDefault, Sensitive bool }

// Call is a module block.
type Call struct {
	Source string
	At     spec.Position
}

// module is an Outline, with the expressions that a backend's settings are made from.
type module struct {
	Outline
	files    Files
	defaults map[string]hcl.Expression
	locals   hcl.Attributes
	backend  *hcl.Block
}

var (
	fileSchema = &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{
		{Type: "terraform"}, {Type: "locals"}, {Type: "module", LabelNames: []string{"name"}},
		{Type: "variable", LabelNames: []string{"name"}}, {Type: "output", LabelNames: []string{"name"}},
	}}
	settingsSchema = &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{
		{Type: "backend", LabelNames: []string{"type"}}, {Type: "cloud"}, {Type: "encryption"},
	}}
)

// Outline tells note of each file before it is read.
func (f Files) Outline(note func(file string)) Outline { return f.read(note).Outline }

func (f Files) read(note func(file string)) *module {
	m := &module{Outline: Outline{Variables: map[string]Variable{}}, files: f, defaults: map[string]hcl.Expression{}, locals: hcl.Attributes{}}
	for _, name := range slices.Sorted(maps.Keys(f)) {
		note(name)
		m.UsesPlanTime = m.UsesPlanTime || bytes.Contains(f[name], []byte("plantimestamp("))
		for _, block := range m.parse(name) {
			m.add(block)
		}
	}
	return m
}

func (m *module) parse(name string) hcl.Blocks {
	content, at := m.files[name], spec.Position{File: name, Line: 1}
	var file *hcl.File
	var diagnostics hcl.Diagnostics
	switch isJSON := strings.HasSuffix(name, ".json"); {
	case bytes.HasPrefix(content, []byte("\xff\xfe")), bytes.HasPrefix(content, []byte("\xfe\xff")), isJSON && bytes.HasPrefix(content, []byte("\ufeff")):
		m.Problems = append(m.Problems, at.Problemf("the file is in UTF-16, or is JSON with a byte order mark, which OpenTofu does not read. Save it as UTF-8 with none"))
		return nil
	case isJSON:
		file, diagnostics = hcljson.Parse(content, name)
	default:
		file, diagnostics = hclsyntax.ParseConfig(content, name, hcl.InitialPos)
	}
	if !diagnostics.HasErrors() {
		var body *hcl.BodyContent
		if body, _, diagnostics = file.Body.PartialContent(fileSchema); !diagnostics.HasErrors() {
			return body.Blocks
		}
	}
	// Later diagnostics mostly follow from the first.
	first := diagnostics[0]
	if first.Subject != nil {
		at.Line = first.Subject.Start.Line
	}
	m.Problems = append(m.Problems, at.Problemf("%s: %s", first.Summary, first.Detail))
	return nil
}

func (m *module) add(block *hcl.Block) {
	switch block.Type {
	case "module":
		if source := constant(attribute(block, "source"), cty.String); source != cty.NilVal && isRelative(source.AsString()) {
			m.Calls = append(m.Calls, Call{source.AsString(), spec.Position{File: block.DefRange.Filename, Line: block.DefRange.Start.Line}})
		}
	case "output":
		m.Outputs = append(m.Outputs, block.Labels[0])
	case "variable":
		// An override file may declare a variable again, with fewer attributes.
		name := block.Labels[0]
		if fallback := attribute(block, "default"); fallback != nil {
			m.defaults[name] = fallback
		}
		sensitive := constant(attribute(block, "sensitive"), cty.Bool) == cty.True
		m.Variables[name] = Variable{HasDefault: m.defaults[name] != nil, Sensitive: m.Variables[name].Sensitive || sensitive}
	case "locals":
		attributes, _ := block.Body.JustAttributes()
		maps.Copy(m.locals, attributes)
	case "terraform":
		settings, _, _ := block.Body.PartialContent(settingsSchema)
		for _, inner := range settings.Blocks {
			if inner.Type == "encryption" {
				m.OwnEncryption = true
			} else if m.backend == nil || strings.Contains(path.Base(inner.DefRange.Filename), "override.") {
				m.backend, m.Backend = inner, slices.Concat(inner.Labels, []string{inner.Type})[0]
			}
		}
	}
}

func isRelative(source string) bool {
	return strings.HasPrefix(source, "./") || strings.HasPrefix(source, "../")
}

func attribute(block *hcl.Block, name string) hcl.Expression {
	content, _, _ := block.Body.PartialContent(&hcl.BodySchema{Attributes: []hcl.AttributeSchema{{Name: name}}})
	if found := content.Attributes[name]; found != nil {
		return found.Expr
	}
	return nil
}

// constant returns cty.NilVal unless the expression is a literal of the type.
func constant(expression hcl.Expression, want cty.Type) cty.Value {
	if expression != nil {
		if value, diagnostics := expression.Value(nil); !diagnostics.HasErrors() && value.IsKnown() && !value.IsNull() && value.Type().Equals(want) {
			return value
		}
	}
	return cty.NilVal
}
