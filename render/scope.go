package render

import (
	"slices"

	"github.com/windvane-dev/windvane/render/internal/node"
	"github.com/windvane-dev/windvane/render/spec"
)

// scope renders one unit, and records on it all that it comes to depend on.
type scope struct {
	pass    *pass
	cluster *cluster
	unit    *spec.Unit
	files   *files
	tenant  *tenant
	// secrets, if set, has the files under secrets/ in place of pass.
	secrets *pass
	release spec.Release // an app's
	addOn   *addOn       // its entry of the catalog

	references   []resolved
	fileSecrets  []string
	outputs      []outputUse
	sources      []sourceUse
	dependencies []dependencyUse
	implied      []dependencyUse // those that nobody wrote, which give way to a circle
	needAt       map[spec.UnitID]spec.Position
	resolving    []*node.Node // the vars under way
	budgets      budgets
	// blind is set once a value was used that could not be decrypted or fetched.
	blind bool
}

func (s *scope) problemf(at spec.Position, format string, args ...any) {
	s.report(at.Problemf(format, args...))
}

func (s *scope) report(problems ...spec.Problem) {
	s.unit.Problems = append(s.unit.Problems, problems...)
}

func (s *scope) failed() bool { return len(s.unit.Problems) > 0 }

// partial reports whether some value only stands in for the real one.
func (s *scope) partial() bool { return s.blind || s.unit.Awaits != nil || s.unit.Fetching != "" }

func (s *scope) need(id spec.UnitID, at spec.Position) {
	if !slices.Contains(s.unit.Needs, id) {
		if s.needAt == nil {
			s.needAt = map[spec.UnitID]spec.Position{}
		}
		s.unit.Needs, s.needAt[id] = append(s.unit.Needs, id), at
	}
}

func (s *scope) substitute(n *node.Node) *node.Node {
	result, problems := node.Substitute(n, func(name string, at spec.Position) (*node.Node, spec.Problems) {
		value, problems := s.resolve(name, at)
		if s.budgets.overdrawn == nil {
			s.references = append(s.references, resolved{name, at, value.JSON()})
		}
		return value, problems
	})
	s.report(problems...)
	return result
}

// decode resolves the references in part of a definition, and fills target.
func decode[T any](s *scope, n *node.Node, path string, target *T) *node.Node {
	n = s.substitute(n)
	s.report(node.Decode(n, path, target)...)
	return n
}

// dependencyUse is one item of a dependsOn.
type dependencyUse struct {
	spec.Dependency
	id spec.UnitID
	at spec.Position
}

func (s *scope) dependOn(dependencies []spec.Dependency, list *node.Node) {
	for i, dependency := range dependencies {
		id, at := spec.UnitID{Cluster: s.cluster.Name, Kind: s.unit.ID.Kind, Name: dependency.Peer}, list.Items[i].At
		if dependency.App != "" {
			id.Kind, id.Name = spec.KindApp, dependency.App
		} else if dependency.Stack != "" {
			id.Kind, id.Name = spec.KindStack, dependency.Stack
		}
		present := id.Kind == spec.KindApp && s.cluster.apps[id.Name] != nil || id.Kind == spec.KindStack && s.cluster.spec.Get("stacks", id.Name) != nil
		switch {
		case s.unit.ID.Kind != spec.KindApp && dependency.Version+dependency.Credential != "":
			s.problemf(at, "only an App can ask for a version or a credential. Remove it")
		case present || !dependency.Optional || id.Name == "":
			if s.need(id, at); dependency.Optional {
				s.unit.Optional = append(s.unit.Optional, id)
			}
			s.dependencies = append(s.dependencies, dependencyUse{dependency, id, at})
		}
	}
}

// open decrypts a SOPS file that an app reads.
func (s *scope) open(name string, data []byte, namedAt spec.Position) []byte {
	if !s.tenant.mayRead(name) {
		s.problemf(namedAt, "%s", s.tenant.refuseSecret(name))
		return nil
	}
	file := s.pass.decrypt(name, data, s.tenant.recipient())
	if s.report(file.problems...); file.problems != nil {
		return nil
	}
	s.fileSecrets, s.blind = append(s.fileSecrets, file.Values...), s.blind || file.blind
	return file.Plain
}
