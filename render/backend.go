package render

import (
	"encoding/json"
	"maps"
	"path"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/windvane-dev/windvane/render/spec"
)

// locators are the settings, and the environment variables, that say where a
// backend keeps its state. For a type that is not here, all settings count.
var locators = map[string][]string{
	"azurerm":    {"storage_account_name", "container_name", "key"},
	"consul":     {"address", "path", "CONSUL_HTTP_ADDR"},
	"gcs":        {"bucket", "prefix"},
	"http":       {"address", "TF_HTTP_ADDRESS"},
	"kubernetes": {"secret_suffix", "namespace", "host", "config_context", "KUBE_NAMESPACE", "KUBE_HOST"},
	"local":      {"path"},
	"pg":         {"conn_str", "schema_name", "table_name", "PG_CONN_STR", "PG_SCHEMA_NAME", "PGHOST", "PGDATABASE"},
	"s3":         {"bucket", "key", "workspace_key_prefix", "endpoint", "endpoints", "AWS_ENDPOINT_URL_S3"},
}

func (m *module) resolveBackend(overrides map[string]json.RawMessage, stack *spec.DesiredStack) *spec.Backend {
	backend := &spec.Backend{Type: m.backend.Type, Overrides: overrides, Settings: map[string]string{}}
	if len(m.backend.Labels) > 0 {
		backend.Type = m.backend.Labels[0]
	}
	m.readSettings(backend.Settings, "", m.backend.Body, m.evalContext(stack.Inputs))
	for name, value := range overrides {
		backend.Settings[name] = string(value)
	}

	var file string
	_ = json.Unmarshal([]byte(backend.Settings["path"]), &file) // no path is a relative one
	if backend.Type == "local" && !path.IsAbs(file) {
		// It lands in the stack's own folder.
		return backend
	}
	where := maps.Clone(backend.Settings)
	if names, known := locators[backend.Type]; known {
		clear(where)
		for _, name := range names {
			if value := backend.Settings[name] + stack.Env[name]; value != "" {
				where[name] = value
			}
		}
	}
	backend.Location = backend.Type + ":" + fingerprint(where)
	return backend
}

// readSettings gives each setting as JSON, or as it is written if only OpenTofu
// can work it out.
func (m *module) readSettings(settings map[string]string, prefix string, body hcl.Body, context *hcl.EvalContext) {
	attributes, _ := body.JustAttributes() // it objects to blocks, which follow
	for name, attribute := range attributes {
		source := attribute.Expr.Range()
		settings[prefix+name] = string(source.SliceBytes(m.files[source.Filename].Content))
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
func (m *module) evalContext(inputs map[string]json.RawMessage) *hcl.EvalContext {
	variables, locals := map[string]cty.Value{}, map[string]cty.Value{}
	for name, variable := range m.variables {
		var given ctyjson.SimpleJSONValue
		if inputs[name] != nil && given.UnmarshalJSON(inputs[name]) == nil {
			variables[name] = given.Value
		} else if variable.fallback != nil {
			variables[name], _ = variable.fallback.Value(nil)
		}
	}
	context := &hcl.EvalContext{Variables: map[string]cty.Value{"var": cty.ObjectVal(variables)}}
	for progress := true; progress; {
		progress, context.Variables["local"] = false, cty.ObjectVal(locals)
		for name, local := range m.locals {
			if _, done := locals[name]; !done {
				if value, diagnostics := local.Expr.Value(context); !diagnostics.HasErrors() {
					locals[name], progress = value, true
				}
			}
		}
	}
	return context
}
