package render

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/agext/levenshtein"

	"github.com/windvane-dev/windvane/render/internal/node"
	"github.com/windvane-dev/windvane/render/spec"
	"github.com/windvane-dev/windvane/secrets"
)

func (s *scope) renderStack() {
	name := s.unit.ID.Name
	written, path := s.cluster.spec.Get("stacks", name), "spec.stacks."+name
	if !written.Is(node.Map) {
		s.problemf(s.unit.At, "%s cannot be one reference. Write its fields out", path)
		return
	}
	var stack spec.Stack
	resolved := decode(s, written.With("inputs", nil).With("env", nil).With("planEnv", nil), path, &stack)
	if len(s.unit.Secrets) > 0 {
		s.problemf(s.unit.At, "a secret may go only into a stack's env and inputs: OpenTofu writes backend settings to disk. Pass a backend's credentials in env")
	}
	s.dependOn(stack.DependsOn, resolved.Get("dependsOn"))
	s.checkRename(stack.RenamedFrom, resolved.Where("renamedFrom"))
	shared := s.provider(stack.Provider, resolved.Where("provider"))
	access := fromHead(s, (*scope).stackAccess)
	m, sum := s.stackModule(stack, shared, resolved)
	if m == nil {
		s.substitute(written.Get("inputs"))
		return
	}
	s.pass.outputs[s.unit.ID] = m.Outputs

	desired := &spec.DesiredStack{Module: m.dir, Env: access.Env, PlanEnv: access.PlanEnv, OwnEncryption: m.OwnEncryption, UsesPlanTime: m.UsesPlanTime}
	if stack.Workspace != "default" {
		desired.Workspace = stack.Workspace
	}
	s.fillInputs(desired, m, shared.Get("inputs"), written.Get("inputs"), s.unit.At)
	desired.Backend = s.resolveBackend(m, stack.Backend, desired)
	if m.Backend == "" && (desired.Workspace != "" || len(stack.Backend) > 0) {
		s.problemf(s.unit.At, "workspace and backend are for a module with its own backend block, and %s has none. Remove them: each stack gets a state of its own", m.dir)
	}
	s.unit.Fingerprint = fingerprint([]string{fingerprint(desired), sum})
	desired.Files = m.files
	s.unit.Stack = desired
}

func (s *scope) checkRename(former string, at spec.Position) {
	stacks := s.cluster.spec.Get("stacks")
	if s.unit.RenamedFrom = former; stacks.Get(former) != nil {
		s.problemf(at, "the stack %s is still defined. Remove it, or remove renamedFrom", former)
	}
}

// provider returns the unresolved spec of a Provider, or nil.
func (s *scope) provider(name string, at spec.Position) *node.Node {
	if name == "" {
		return nil
	}
	provider := s.pass.definitions["Provider"][name]
	if provider == nil {
		s.problemf(at, "unknown Provider %q%s", name, s.pass.suggest("Provider", name))
		return nil
	}
	s.report(provider.problems...)
	return provider.spec
}

// stackAccess has only the stack's Env and PlanEnv. At the head, the stack may
// have a new name.
func (s *scope) stackAccess() (access spec.Stack, found bool) {
	stacks := s.cluster.spec.Get("stacks")
	name := s.unit.ID.Name
	for key, other := range stacks.Fields() {
		if stacks.Get(name) == nil && other.Get("renamedFrom").String() == name {
			name = key.Text
		}
	}
	written := stacks.Get(name)
	if !written.Is(node.Map) {
		return access, false
	}
	shared := s.provider(s.substitute(written.Get("provider")).String(), written.Where("provider"))
	read := func(field string) map[string]string {
		return s.environment(node.Merge(shared.Get(field), written.Get(field)), "spec.stacks."+name+"."+field)
	}
	return spec.Stack{Env: read("env"), PlanEnv: read("planEnv")}, true
}

func (s *scope) environment(written *node.Node, path string) map[string]string {
	var env map[string]string
	resolved := decode(s, written, path, &env)
	for name, value := range env {
		if err := spec.CheckEnv(name); err != nil {
			s.problemf(resolved.Where(name), "%v", err)
		}
		// A token's file ends in a newline that is no part of it. A key's is.
		if token := strings.TrimRight(value, "\r\n"); !strings.Contains(token, "\n") {
			env[name] = token
		}
	}
	return env
}

func (s *scope) stackModule(stack spec.Stack, provider, resolved *node.Node) (*module, string) {
	at := resolved.Where("module")
	switch {
	case stack.Module == "" && (s.failed() || s.partial()):
		return nil, ""
	case stack.Module == "":
		s.problemf(s.unit.At, "the stack has no module. Set it to a folder of the repo")
		return nil, ""
	}
	where := s.locate(stack.Module, provider)
	b := rebuild(s, s.pass.last.modules, s.pass.next.modules, fingerprint(append([]string{where.text, where.token}, stack.Include...)), func() (*module, string) {
		from, dir := s.openLocation(where, at, "*.tf")
		if from == nil {
			return &module{broken: true}, ""
		}
		m := s.readModule(from, dir, at)
		for i, name := range stack.Include {
			s.addFiles(m, name, resolved.Get("include").Items[i].At)
		}
		return m, fingerprint(m.files)
	})
	if b.value.broken {
		return nil, ""
	}
	return b.value, b.fingerprint
}

// locate reads a Provider's token only for another repo, which may need it. The Provider may be nil.
func (s *scope) locate(text string, provider *node.Node) location {
	where := location{text: text}
	if remote.MatchString(text) && isOpaque(decode(s, provider.Get("token"), "spec.token", &where.token)) {
		where.token = secrets.Undecrypted
	}
	return where
}

// fillInputs gives the module those of a Provider's inputs that it declares, and
// all of the unit's own. Windvane gives it the reserved ones later.
func (s *scope) fillInputs(desired *spec.DesiredStack, m *module, shared, own *node.Node, at spec.Position, reserved ...string) {
	if own != nil && !own.Is(node.Map) {
		s.problemf(own.At, "inputs cannot be one reference. Write its keys out")
		return
	}
	declared := slices.Sorted(maps.Keys(m.Variables))
	desired.Inputs = map[string]json.RawMessage{}
	given := node.Merge(shared, own)
	unset := slices.DeleteFunc(slices.Clone(declared), func(name string) bool { return given.Get(name) != nil || slices.Contains(reserved, name) })
	for key, value := range given.Fields() {
		variable, known := m.Variables[key.Text]
		if taken := slices.Contains(reserved, key.Text); !known || taken {
			if own.Get(key.Text) != nil && taken {
				s.problemf(key.At, "Windvane sets the variable %q itself. Remove it", key.Text)
			} else if own.Get(key.Text) != nil {
				s.problemf(key.At, "the module %s has no variable %q%s", m.from.show(m.dir), key.Text, spec.Suggest(key.Text, declared))
			} else if meant := slices.IndexFunc(unset, func(name string) bool { return levenshtein.Distance(name, key.Text, nil) <= len(name)/4 }); meant >= 0 {
				// It may be for another module, so this is no problem.
				s.warn(key.At.Problemf("the module %s has no variable %q, and does not get it (did you mean %q?)", m.from.show(m.dir), key.Text, unset[meant]))
			}
			continue
		}
		before := len(s.unit.Secrets)
		desired.Inputs[key.Text] = s.substitute(value).JSON()
		desired.ExposesSecrets = desired.ExposesSecrets || len(s.unit.Secrets) > before && !variable.Sensitive
	}
	for _, name := range declared {
		if !m.Variables[name].HasDefault && desired.Inputs[name] == nil && !m.hasVarsFile && !slices.Contains(reserved, name) {
			s.problemf(at, "the module %s needs the variable %q. Set it under inputs", m.from.show(m.dir), name)
		}
	}
}
