package render

import (
	"encoding/json"
	"maps"
	"path"

	"github.com/windvane-dev/windvane/render/internal/limit"
	"github.com/windvane-dev/windvane/render/internal/worker"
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

// ownSettings are those of a module's backend for some inputs, or why there are none.
type ownSettings struct {
	settings map[string]string
	err      error
}

// backendSettings keeps its last few results, as a module's inputs seldom change.
func (m *module) backendSettings(inputs map[string]json.RawMessage) (map[string]string, error) {
	const kept = 64
	key := fingerprint(inputs)
	own, known := m.backends[key]
	if !known {
		if own.settings, own.err = worker.BackendSettings(m.configuration(m.dir), inputs); len(m.backends) >= kept {
			clear(m.backends)
		}
		if own.err == nil || limit.Is(own.err) {
			m.backends[key] = own
		}
	}
	return own.settings, own.err
}

// resolveBackend returns nil for a module with no backend of its own.
func (s *scope) resolveBackend(m *module, overrides map[string]json.RawMessage, stack *spec.DesiredStack) *spec.Backend {
	if m.Backend == "" {
		return nil
	}
	backend := &spec.Backend{Type: m.Backend, Overrides: overrides, Settings: map[string]string{}}
	own, err := m.backendSettings(stack.Inputs)
	if err != nil {
		s.report(m.failure(m.dir, err))
		return nil
	}
	maps.Copy(backend.Settings, own)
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
