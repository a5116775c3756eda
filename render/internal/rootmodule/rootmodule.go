// Package rootmodule works out what a Terraform root module passes to Radiant's
// modules, as far as that can be told without running it.
package rootmodule

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/tryfunc"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/windvane-dev/windvane/render/spec"
	"github.com/windvane-dev/windvane/secrets"
)

// File is in UTF-8.
type File struct {
	Name    string
	Content []byte
}

// Files are the .tf files, and those of variables, of which the later ones win.
type Files struct{ Code, Values []File }

// Module is what the files say.
type Module struct {
	// Defaults are those of the variables, and Values what each file in HCL gives them.
	Defaults []Setting
	Values   map[string][]Setting
	// Arguments are those of each module that takes a cluster_name.
	Arguments []Setting
	// Others name the resources and the other modules.
	Others  []Setting
	Problem *spec.Problem
}

// Setting is an attribute.
type Setting struct {
	Name string
	At   spec.Position
	// JSON is nil for a value that cannot be told, or that is just that of a Variable.
	JSON     []byte
	Variable string
}

// functions are those that Radiant's template for its users calls.
var functions = map[string]function.Function{"merge": stdlib.MergeFunc, "concat": stdlib.ConcatFunc, "try": tryfunc.TryFunc}

type reader struct {
	Module
	note      func(file string)
	variables map[string]cty.Value
	locals    hclsyntax.Attributes
	calls     []*hclsyntax.Block
}

// Read tells note of each file before it works on it.
func (f Files) Read(note func(file string)) Module {
	r := reader{Module: Module{Values: map[string][]Setting{}}, note: note, variables: map[string]cty.Value{}, locals: hclsyntax.Attributes{}}
	for _, file := range f.Code {
		r.readCode(file)
	}
	for _, file := range f.Values {
		r.readValues(file)
	}
	context := r.context()
	for _, call := range r.calls {
		r.readCall(call, context)
	}
	return r.Module
}

func position(r hcl.Range) spec.Position { return spec.Position{File: r.Filename, Line: r.Start.Line} }

func (r *reader) parse(file File) *hclsyntax.Body {
	r.note(file.Name)
	parsed, diagnostics := hclsyntax.ParseConfig(file.Content, file.Name, hcl.InitialPos)
	if !diagnostics.HasErrors() {
		return parsed.Body.(*hclsyntax.Body)
	}
	if at := (spec.Position{File: file.Name}); r.Problem == nil {
		if diagnostics[0].Subject != nil {
			at = position(*diagnostics[0].Subject)
		}
		// The detail can quote a value.
		r.Problem = new(at.Problemf("broken HCL: %s. See what `terraform validate` says", diagnostics[0].Summary))
	}
	return &hclsyntax.Body{}
}

func (r *reader) readCode(file File) {
	for _, block := range r.parse(file).Blocks {
		switch arguments := block.Body.Attributes; {
		case block.Type == "variable" && len(block.Labels) == 1 && arguments["default"] != nil:
			r.Defaults = append(r.Defaults, r.setVariable(block.Labels[0], arguments["default"]))
		case block.Type == "locals":
			maps.Copy(r.locals, arguments)
		case block.Type == "module" && arguments["cluster_name"] != nil:
			r.calls = append(r.calls, block)
		case block.Type == "module" || block.Type == "resource":
			r.Others = append(r.Others, Setting{Name: block.Type + " " + strings.Join(block.Labels, "."), At: position(block.DefRange())})
		}
	}
}

func (r *reader) readValues(file File) {
	if path.Ext(file.Name) != ".json" {
		attributes := r.parse(file).Attributes
		for _, name := range slices.Sorted(maps.Keys(attributes)) {
			r.Values[file.Name] = append(r.Values[file.Name], r.setVariable(name, attributes[name]))
		}
		return
	}
	// The caller reads this form itself, and says what is wrong with it. Here it is for the locals.
	r.note(file.Name)
	parsed, _ := hcljson.Parse(file.Content, file.Name)
	attributes, _ := parsed.Body.JustAttributes()
	sealed := secrets.HasCiphertext(file.Content)
	for name, attribute := range attributes {
		delete(r.variables, name)
		if value, diagnostics := attribute.Expr.Value(nil); !diagnostics.HasErrors() && !sealed {
			r.variables[name] = value
		}
	}
}

func (r *reader) setVariable(name string, attribute *hclsyntax.Attribute) Setting {
	setting, value := r.evaluate(name, attribute, nil)
	if setting.JSON != nil && !value.IsNull() {
		r.variables[name] = value
	}
	return setting
}

// context has the variables, and each local that can be worked out from them.
func (r *reader) context() *hcl.EvalContext {
	locals := map[string]cty.Value{}
	context := &hcl.EvalContext{Variables: map[string]cty.Value{"var": cty.ObjectVal(r.variables)}, Functions: functions}
	// One may need another, in any order, and a try gives its fallback until that one is known.
	for range len(r.locals) {
		changed := false
		for _, name := range slices.Sorted(maps.Keys(r.locals)) {
			r.note(r.locals[name].NameRange.Filename)
			value, diagnostics := r.locals[name].Expr.Value(context)
			if before, known := locals[name]; !diagnostics.HasErrors() && (!known || !before.RawEquals(value)) {
				locals[name], changed = value, true
				context.Variables["local"] = cty.ObjectVal(locals)
			}
		}
		if !changed {
			break
		}
	}
	return context
}

func (r *reader) readCall(call *hclsyntax.Block, context *hcl.EvalContext) {
	for _, name := range slices.Sorted(maps.Keys(call.Body.Attributes)) {
		argument := call.Body.Attributes[name]
		reference, _ := hcl.AbsTraversalForExpr(argument.Expr)
		switch {
		case slices.Contains([]string{"source", "version", "providers", "depends_on", "count"}, name):
		case len(reference) > 0 && reference.RootName() == "module":
			// It passes one module's output to the other.
		case len(reference) == 2 && reference.RootName() == "var":
			if step, isName := reference[1].(hcl.TraverseAttr); isName {
				r.Arguments = append(r.Arguments, Setting{Name: name, At: position(argument.NameRange), Variable: step.Name})
			}
		default:
			setting, _ := r.evaluate(name, argument, context)
			r.Arguments = append(r.Arguments, setting)
		}
	}
}

func (r *reader) evaluate(name string, attribute *hclsyntax.Attribute, context *hcl.EvalContext) (Setting, cty.Value) {
	setting := Setting{Name: name, At: position(attribute.NameRange)}
	r.note(setting.At.File)
	value, diagnostics := attribute.Expr.Value(context)
	if !diagnostics.HasErrors() {
		setting.JSON, _ = ctyjson.SimpleJSONValue{Value: value}.MarshalJSON() // an infinity stays unknown
	}
	return setting, value
}
