package render

import (
	"cmp"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/windvane-dev/windvane/render/internal/tofu"
	"github.com/windvane-dev/windvane/render/internal/worker"
	"github.com/windvane-dev/windvane/render/spec"
)

// module is an OpenTofu root module, with the local modules that it calls.
type module struct {
	tofu.Outline
	dir    string
	files  map[string]spec.File
	broken bool
	// from is the repo that it is in.
	from *files
	// sum is of a template's code.
	sum string

	hasVarsFile bool
	backends    map[string]ownSettings // by the fingerprint of the inputs
}

// location is a folder of the repo, or in kustomize's words one of another.
type location struct{ text, token string }

// openLocation returns nil if the repo is not at hand. A built-in one must have something that matches one of the patterns.
func (s *scope) openLocation(l location, at spec.Position, patterns ...string) (from *files, dir string) {
	if strings.HasPrefix(l.text, builtinPrefix) {
		return s.openBuiltin(l.text, builtins(patterns...), at)
	}
	if !remote.MatchString(l.text) {
		if strings.Contains(l.text, ":") {
			s.problemf(at, "%s is no folder of the repo, and no Git URL. Write it as infra/network, builtin:NAME@1, or https://example.com/infra.git//network?ref=v1", l.text)
			return nil, ""
		}
		return s.files, l.text
	}
	source, dir := parseRemote(l.text)
	if source.Ref == "" && !urlPassword.MatchString(source.URL) {
		s.problemf(at, "the URL has no ref. End it with ?ref= and a tag or a commit")
		return nil, ""
	}
	source.Password = strings.TrimSpace(l.token)
	if fetched, ok := s.fetch(source, at); ok {
		from = foreignFiles(source, fetched)
	}
	return from, dir
}

// readModule collects a folder and the local modules that it calls, at any depth.
func (s *scope) readModule(from *files, dir string, at spec.Position) *module {
	m := &module{from: from, dir: path.Clean(dir), files: map[string]spec.File{}, backends: map[string]ownSettings{}}
	before := len(s.unit.Problems)
	read := map[string]bool{}
	for calls := []tofu.Call{{Source: m.dir, At: at}}; len(calls) > 0; calls = calls[1:] {
		dir := calls[0].Source
		if read[dir] || !s.addFiles(m, dir, calls[0].At) {
			continue
		}
		read[dir] = true
		outline := s.outline(m, dir, calls[0].At)
		if dir == m.dir {
			m.Outline = outline
		}
		m.UsesPlanTime = m.UsesPlanTime || outline.UsesPlanTime
		for _, call := range outline.Calls {
			calls = append(calls, tofu.Call{Source: path.Join(dir, call.Source), At: spec.Position{File: from.show(call.At.File), Line: call.At.Line}})
		}
	}

	for name := range m.files {
		base := strings.TrimSuffix(path.Base(name), ".json")
		m.hasVarsFile = m.hasVarsFile || path.Dir(name) == m.dir && (base == "terraform.tfvars" || strings.HasSuffix(base, ".auto.tfvars"))
	}
	if state := path.Join(m.dir, "terraform.tfstate"); len(m.files[state].Content) > 0 {
		s.problemf(at, "%s is a state that Windvane would not use, so it would build everything again. Move it to a backend, or delete it", state)
	}
	m.broken = len(s.unit.Problems) > before
	return m
}

func (s *scope) outline(m *module, dir string, calledAt spec.Position) tofu.Outline {
	configuration := m.configuration(dir)
	if len(configuration) == 0 {
		s.problemf(calledAt, "%s has no .tf or .tofu files. Name the module's folder; to destroy a stack, remove it from the Cluster", m.from.show(dir))
		return tofu.Outline{}
	}
	outline, err := worker.OutlineModule(configuration)
	if err != nil {
		s.refuse(err, m.failure(dir, err))
	}
	for _, problem := range outline.Problems {
		problem.At.File = m.from.show(problem.At.File)
		s.report(problem)
	}
	return outline
}

// configuration has the files of one folder that OpenTofu parses.
func (m *module) configuration(dir string) tofu.Files {
	found := tofu.Files{}
	for name, file := range m.files {
		if path.Dir(name) == dir && !hidden(name) && hasExtension(strings.TrimSuffix(name, ".json"), ".tf", ".tofu") {
			found[name] = file.Content
		}
	}
	return found
}

// failure is why a worker has not read a folder.
func (m *module) failure(dir string, err error) spec.Problem {
	if stopped, ok := errors.AsType[*worker.Stopped](err); ok {
		return spec.Position{File: m.from.show(cmp.Or(stopped.At, dir))}.Problemf("reading the module %v", stopped)
	}
	return spec.Position{File: m.from.show(dir)}.Problemf("the module cannot be read: %v", err)
}

// addFiles adds a file or folder as it is: a SOPS file stays encrypted, because
// these are written to disk.
func (s *scope) addFiles(m *module, name string, at spec.Position) bool {
	scratch := func(name string) bool { return slices.Contains([]string{".terraform", ".git"}, path.Base(name)) }
	names, err := m.from.walk(name, scratch, nil)
	if err != nil {
		s.problemf(at, "%v", err)
		return false
	}
	for _, name := range names {
		if _, added := m.files[name]; added || !fs.ValidPath(name) {
			continue
		}
		content, ok := s.read(m.from, name, at)
		if !ok {
			return false
		}
		file := spec.File{Content: content, Mode: 0o600}
		if _, mode, _ := m.from.resolve(name); mode&0o100 != 0 {
			file.Mode = 0o700
		}
		m.files[name] = file
	}
	return true
}
