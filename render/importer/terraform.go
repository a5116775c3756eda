package importer

import (
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/tryfunc"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/windvane-dev/windvane/render/spec"
)

// terraform is what a root module's files say, as far as that can be told without running it.
type terraform struct {
	*job
	// settings has each variable, and over those each argument of Radiant's modules.
	settings *value
	values   map[string]cty.Value
	locals   hclsyntax.Attributes
}

// functions are those that Radiant's template for its users calls.
var functions = map[string]function.Function{"merge": stdlib.MergeFunc, "concat": stdlib.ConcatFunc, "try": tryfunc.TryFunc}

func position(r hcl.Range) spec.Position { return spec.Position{File: r.Filename, Line: r.Start.Line} }

// readTerraform reads the input's folder in Terraform's order: defaults, terraform.tfvars, and the automatic files.
// A file of variables that is named comes last, as with -var-file.
func (j *job) readTerraform() (*value, error) {
	t := terraform{job: j, settings: newMap(), values: map[string]cty.Value{}, locals: hclsyntax.Attributes{}}
	entries, err := fs.ReadDir(j.Tree, ".")
	if err != nil {
		return nil, err
	}
	var modules []*hclsyntax.Block
	var first, automatic, others []string
	for _, entry := range entries {
		switch name, stem := entry.Name(), strings.TrimSuffix(entry.Name(), ".json"); {
		case entry.IsDir() || name == j.Path && path.Ext(stem) == ".tfvars":
		case path.Ext(name) == ".tf":
			found, err := t.readCode(name)
			if err != nil {
				return nil, err
			}
			modules = append(modules, found...)
		case stem == "terraform.tfvars":
			first = append(first, name)
		case strings.HasSuffix(stem, ".auto.tfvars"):
			automatic = append(automatic, name)
		case path.Ext(stem) == ".tfvars" || path.Ext(stem) == ".tf":
			others = append(others, name)
		}
	}
	files := slices.Concat(first, automatic)
	if path.Ext(strings.TrimSuffix(j.Path, ".json")) == ".tfvars" {
		files = append(files, j.Path)
	} else if len(files) == 0 && len(others) == 1 && !strings.HasSuffix(others[0], ".tf.json") {
		files, others = others, nil
	}
	for _, name := range others {
		j.leftOut(spec.Position{File: name}, "this file is not read. If it has variables that count, name it as the input")
	}
	for _, name := range files {
		if err := t.readValues(name); err != nil {
			return nil, err
		}
	}
	context := t.context()
	for _, module := range modules {
		t.readModule(module, context)
	}
	return t.settings, nil
}

// context has the variables, and each local that can be worked out from them.
func (t terraform) context() *hcl.EvalContext {
	locals := map[string]cty.Value{}
	context := &hcl.EvalContext{Variables: map[string]cty.Value{"var": cty.ObjectVal(t.values)}, Functions: functions}
	// One may need another, in any order.
	for range len(t.locals) {
		for name, local := range t.locals {
			if result, diagnostics := local.Expr.Value(context); !diagnostics.HasErrors() {
				locals[name] = result
				context.Variables["local"] = cty.ObjectVal(locals)
			}
		}
	}
	return context
}

func (t terraform) parseHCL(name string) (*hclsyntax.Body, error) {
	data, err := t.readFile(name, spec.Position{File: name})
	if err != nil {
		return nil, err
	}
	file, diagnostics := hclsyntax.ParseConfig(toUTF8(data), name, hcl.InitialPos)
	if diagnostics.HasErrors() {
		// The detail can quote a value.
		return nil, position(*diagnostics[0].Subject).Problemf("broken HCL: %s. See what `terraform validate` says", diagnostics[0].Summary)
	}
	return file.Body.(*hclsyntax.Body), nil
}

// readCode notes the defaults of a file's variables, and returns its calls of Radiant's modules.
func (t terraform) readCode(name string) (modules []*hclsyntax.Block, err error) {
	body, err := t.parseHCL(name)
	if err != nil {
		return nil, err
	}
	for _, block := range body.Blocks {
		switch arguments := block.Body.Attributes; {
		case block.Type == "variable" && len(block.Labels) == 1 && arguments["default"] != nil:
			t.assign(block.Labels[0], arguments["default"], nil)
		case block.Type == "locals":
			maps.Copy(t.locals, arguments)
		case block.Type == "module" && arguments["cluster_name"] != nil:
			modules = append(modules, block)
		case block.Type == "module" || block.Type == "resource":
			t.leftOut(position(block.DefRange()), "%s %s is not a call of Radiant's modules. If it is still needed, make it a stack", block.Type, strings.Join(block.Labels, "."))
		}
	}
	return modules, nil
}

func (t terraform) readValues(name string) error {
	if path.Ext(name) == ".json" {
		s, err := t.readSource(name, "", spec.Position{File: name})
		if err != nil {
			return err
		}
		for key, item := range firstOf(s.documents).fields() {
			t.settings.put(key, item)
			delete(t.values, key)
		}
		return nil
	}
	body, err := t.parseHCL(name)
	if err != nil {
		return err
	}
	for _, key := range slices.Sorted(maps.Keys(body.Attributes)) {
		t.assign(key, body.Attributes[key], nil)
	}
	return nil
}

func (t terraform) readModule(module *hclsyntax.Block, context *hcl.EvalContext) {
	for _, name := range slices.Sorted(maps.Keys(module.Body.Attributes)) {
		argument := module.Body.Attributes[name]
		reference, _ := hcl.AbsTraversalForExpr(argument.Expr)
		switch {
		case slices.Contains([]string{"source", "version", "providers", "depends_on", "count"}, name):
		case len(reference) > 0 && reference.RootName() == "module":
			// It passes one module's output to the other.
		case len(reference) == 2 && reference.RootName() == "var":
			if step, isName := reference[1].(hcl.TraverseAttr); isName && step.Name != name && t.settings.child(step.Name) != nil {
				t.settings.put(name, t.settings.child(step.Name).clone())
				t.settings.child(step.Name).take("")
			}
		default:
			t.assign(name, argument, context)
		}
	}
}

func (t terraform) assign(name string, attribute *hclsyntax.Attribute, context *hcl.EvalContext) {
	at := position(attribute.NameRange)
	result, diagnostics := attribute.Expr.Value(context)
	var documents []*value
	if !diagnostics.HasErrors() {
		encoded, _ := ctyjson.SimpleJSONValue{Value: result}.MarshalJSON() // it is wholly known
		documents, _ = parse(at.File+".json", encoded)
	} else if strings.HasPrefix(name, "rancher_") {
		// It is reported, whatever its value.
		documents = append(documents, text("unknown"))
	} else if name != "cluster_machines" { // that one reads cluster.json
		t.leftOut(at, "%s: import runs no Terraform, and cannot tell this value. Write it out, and import again", name)
	}
	for _, document := range documents {
		document.each(func(v *value) { v.at, v.style = at, 0 })
		t.settings.put(name, document)
		t.values[name] = result
	}
}
