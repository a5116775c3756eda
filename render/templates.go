package render

import (
	"maps"
	"path"
	"path/filepath"
	"slices"

	"github.com/windvane-dev/windvane/render/internal/node"
	"github.com/windvane-dev/windvane/render/spec"
)

// part is one module of the contract in docs/templates.md.
type part struct {
	folder string
	// gets are the variables that Windvane sets. A module must declare those that it needs, and what it gives.
	gets, needs, gives []string
}

var (
	networkPart = part{folder: "network", gets: []string{"cluster", "site", "firewall"}}
	poolPart    = part{folder: "pool", gets: []string{"cluster", "pool", "machines", "network"}, needs: []string{"pool", "machines"}, gives: []string{"machines"}}
	dnsPart     = part{folder: "dns", gets: []string{"cluster", "record"}, needs: []string{"record"}}
)

// templateUse is a part of a Provider's template that a build asks for.
type templateUse struct {
	part
	provider *node.Node // its name
	inputs   *node.Node
	into     **spec.Module
	// template is the whole one's, and at is where the Provider names it.
	template location
	at       spec.Position
}

// key is that of its module, among those that have been read.
func (u templateUse) key() location {
	return location{u.folder + " " + u.template.text, u.template.token}
}

// readTemplates gives the pools and DNS names their modules. The files are added later, to keep them out of the fingerprint.
func (s *scope) readTemplates(desired *spec.DesiredMachines, resolved *node.Node) (addFiles func()) {
	uses := s.templateUses(desired, resolved)
	var settings []string
	for _, use := range uses {
		settings = append(settings, use.key().text, use.key().token)
	}
	modules := rebuild(s, s.pass.last.templates, s.pass.next.templates, fingerprint(settings), func() (map[location]*module, string) {
		modules := map[location]*module{}
		for _, use := range uses {
			if _, read := modules[use.key()]; !read {
				modules[use.key()] = s.readPart(use)
			}
		}
		return modules, ""
	}).value
	uses = slices.DeleteFunc(uses, func(use templateUse) bool { return modules[use.key()] == nil })
	for _, use := range uses {
		*use.into = s.moduleFor(use, modules[use.key()])
	}
	return func() {
		for _, use := range uses {
			(*use.into).Files = modules[use.key()].files
		}
	}
}

func (s *scope) templateUses(desired *spec.DesiredMachines, resolved *node.Node) (uses []templateUse) {
	add := func(p part, into **spec.Module, inputs *node.Node, path ...string) {
		name := resolved.Get(path...).Get("provider")
		if isOpaque(name) {
			return
		}
		provider := s.provider(name.Text, name.At)
		var template string
		written := decode(s, provider.Get("template"), "spec.template", &template)
		if template != "" {
			uses = append(uses, templateUse{p, name, inputs, into, s.locate(template, provider), written.At})
		} else if (provider != nil || name.Text == "") && !isOpaque(written) {
			s.problemf(name.At, "the Provider %q has no template. Set its spec.template to builtin:NAME@1, a folder, or a Git URL with a ref", name.Text)
		}
	}
	written := s.cluster.spec.Get("build")
	inputs := func(path ...string) *node.Node {
		// As they are written, they still show which have a secret in them.
		if own := written.Get(path...).Get("inputs"); own != nil {
			return own
		}
		return resolved.Get(path...).Get("inputs")
	}
	for i, pool := range desired.CloudPools {
		add(poolPart, &desired.CloudPools[i].Module, inputs("pools", pool.Like.Pool), "pools", pool.Like.Pool)
		add(networkPart, &desired.CloudPools[i].Network, nil, "pools", pool.Like.Pool)
	}
	for i, balancer := range desired.Balancers {
		if balancer.DNS != nil {
			add(dnsPart, &desired.Balancers[i].Module, inputs("loadBalancers", balancer.Name, "dns"), "loadBalancers", balancer.Name, "dns")
		}
	}
	return uses
}

// readPart returns nil for one that cannot be read, or that the template may lack and does.
func (s *scope) readPart(use templateUse) *module {
	needed := dnsPart.folder
	if use.folder != needed {
		needed = poolPart.folder
	}
	from, root := s.openLocation(use.template, use.at, needed)
	if from == nil {
		return nil
	}
	dir := path.Join(root, use.folder)
	if _, _, err := from.resolve(root); err != nil {
		s.problemf(use.at, "%v", err)
		return nil
	} else if !from.exists(dir) {
		if use.needs != nil {
			s.problemf(use.provider.At, "the template of Provider %s has no folder %s. Name another Provider, or add that module to %s", use.provider.Text, use.folder, from.show(root))
		}
		return nil
	}
	m := s.readModule(from, dir, use.at)
	if m.broken {
		return nil
	}
	for _, name := range use.needs {
		if _, declared := m.Variables[name]; !declared {
			s.problemf(use.at, "%s has no variable %q, which a template's %s module is given. Declare it", from.show(dir), name, use.folder)
		}
	}
	for _, name := range use.gives {
		if !slices.Contains(m.Outputs, name) {
			s.problemf(use.at, "%s has no output %q, which a template's %s module has to give. Declare it", from.show(dir), name, use.folder)
		}
	}
	code := map[string]spec.File{}
	for name, file := range m.files {
		if relative, _ := filepath.Rel(m.dir, name); !hasExtension(name, ".md") {
			code[relative] = file
		}
	}
	m.sum = fingerprint(code)
	return m
}

func (s *scope) moduleFor(use templateUse, m *module) *spec.Module {
	name := use.provider.Text
	access := fromHead(s, func(s *scope) (spec.Provider, bool) {
		provider := s.pass.definitions["Provider"][name]
		if provider == nil {
			return spec.Provider{}, false
		}
		s.report(provider.problems...)
		return spec.Provider{Env: s.environment(provider.spec.Get("env"), "spec.env"), PlanEnv: s.environment(provider.spec.Get("planEnv"), "spec.planEnv")}, true
	})
	desired := &spec.Module{Provider: name, DesiredStack: spec.DesiredStack{
		Module: m.dir, Env: access.Env, PlanEnv: access.PlanEnv, OwnEncryption: m.OwnEncryption, UsesPlanTime: m.UsesPlanTime,
	}}
	s.fillInputs(&desired.DesiredStack, m, s.provider(name, use.at).Get("inputs"), use.inputs, use.provider.At, use.gets...)
	desired.Backend = s.resolveBackend(m, nil, &desired.DesiredStack)
	desired.Takes = slices.DeleteFunc(slices.Sorted(maps.Keys(m.Variables)), func(name string) bool { return !slices.Contains(use.gets, name) })
	desired.Sum = fingerprint([]string{m.sum, fingerprint(desired.Inputs)})
	return desired
}
