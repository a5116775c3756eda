package render

import (
	"slices"

	"github.com/windvane-dev/windvane/render/internal/node"
	"github.com/windvane-dev/windvane/render/spec"
	"github.com/windvane-dev/windvane/secrets"
)

// scope renders one unit, and records on it all that it comes to depend on.
type scope struct {
	pass    *pass
	cluster *cluster
	unit    *spec.Unit
	files   *files

	references  []resolved
	fileSecrets []string
	outputs     []outputUse
	needAt      map[spec.UnitID]spec.Position
	resolving   []*node.Node // the vars under way
	// blind is set once a value was used that could not be decrypted.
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
func (s *scope) partial() bool { return s.blind || s.unit.Awaits != nil }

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
		s.references = append(s.references, resolved{name, at, value.JSON()})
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

func (s *scope) dependOn(dependencies []spec.Dependency, list *node.Node) {
	for i, dependency := range dependencies {
		id := spec.UnitID{Cluster: s.cluster.Name, Kind: s.unit.ID.Kind, Name: dependency.Peer}
		if dependency.App != "" {
			id.Kind, id.Name = spec.KindApp, dependency.App
		} else if dependency.Stack != "" {
			id.Kind, id.Name = spec.KindStack, dependency.Stack
		}
		s.need(id, list.Items[i].At)
	}
}

// readFile returns a file of an app, decrypted if it is a SOPS file.
func (s *scope) readFile(name string, namedAt spec.Position) ([]byte, bool) {
	data, err := s.files.read(name)
	if err != nil {
		s.problemf(namedAt, "%v", err)
		return nil, false
	}
	if !secrets.Encrypted(data) {
		return data, true
	}
	file := s.pass.decrypt(name, data)
	if s.report(file.problems...); file.problems != nil {
		return nil, false
	}
	s.fileSecrets, s.blind = append(s.fileSecrets, file.Values...), s.blind || file.blind
	return file.Plain, true
}
