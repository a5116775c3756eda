package tofu

import (
	"encoding/json"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"
)

// BackendSettings gives each setting of the module's own backend as JSON, or as it
// is written if only OpenTofu can work it out.
func (f Files) BackendSettings(inputs map[string]json.RawMessage, note func(file string)) map[string]string {
	m, settings := f.read(note), map[string]string{}
	context := m.evalContext(inputs, note)
	note(m.backend.DefRange.Filename)
	m.readSettings(settings, "", m.backend.Body, context)
	return settings
}

func (m *module) readSettings(settings map[string]string, prefix string, body hcl.Body, context *hcl.EvalContext) {
	attributes, _ := body.JustAttributes() // it objects to blocks, which follow
	for name, attribute := range attributes {
		source := attribute.Expr.Range()
		settings[prefix+name] = string(source.SliceBytes(m.files[source.Filename]))
		if value, diagnostics := attribute.Expr.Value(context); !diagnostics.HasErrors() {
			if encoded, err := (ctyjson.SimpleJSONValue{Value: value}).MarshalJSON(); err == nil {
				settings[prefix+name] = string(encoded)
			}
		}
	}
	if native, ok := body.(*hclsyntax.Body); ok {
		for _, block := range native.Blocks {
			m.readSettings(settings, prefix+block.Type+".", block.Body, context)
		}
	}
}

// evalContext has the variables and locals that OpenTofu lets a backend use.
func (m *module) evalContext(inputs map[string]json.RawMessage, note func(file string)) *hcl.EvalContext {
	variables, locals := map[string]cty.Value{}, map[string]cty.Value{}
	for name := range m.Variables {
		var given ctyjson.SimpleJSONValue
		if inputs[name] != nil && given.UnmarshalJSON(inputs[name]) == nil {
			variables[name] = given.Value
		} else if fallback := m.defaults[name]; fallback != nil {
			note(fallback.Range().Filename)
			variables[name], _ = fallback.Value(nil)
		}
	}
	context := &hcl.EvalContext{Variables: map[string]cty.Value{"var": cty.ObjectVal(variables)}}
	for progress := true; progress; {
		progress, context.Variables["local"] = false, cty.ObjectVal(locals)
		for name, local := range m.locals {
			if _, done := locals[name]; !done {
				note(local.Range.Filename)
				if value, diagnostics := local.Expr.Value(context); !diagnostics.HasErrors() {
					locals[name], progress = value, true
				}
			}
		}
	}
	return context
}
