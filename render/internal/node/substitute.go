package node

import (
	"regexp"
	"strings"

	"github.com/windvane-dev/windvane/render/spec"
)

// reference matches an escaped opening, a reference, or an opening with no end.
var reference = regexp.MustCompile(`\$\$\{\{|\$\{\{(?:([^\n]*?)\}\})?`)

// Resolver returns the value of a reference such as "vars.domain".
type Resolver func(name string, at spec.Position) (*Node, spec.Problems)

// HasReference reports whether text has a reference, or an escaped one.
func HasReference(text string) bool { return strings.Contains(text, "${{") }

// Substitute resolves the references in n. It works on parsed scalars, so a
// value can change nothing around it.
func Substitute(n *Node, resolve Resolver) (*Node, spec.Problems) {
	s := substitution{resolve: resolve}
	return s.node(n), s.problems
}

type substitution struct {
	resolve  Resolver
	problems spec.Problems
}

func (s *substitution) node(n *Node) *Node {
	if n == nil || n.Kind < List {
		return s.scalar(n, true)
	}
	result := &Node{Kind: n.Kind, At: n.At}
	for i, item := range n.Items {
		if n.Kind == Map {
			key := s.scalar(n.Keys[i], false)
			if key != n.Keys[i] && !key.Opaque && (result.index(key.Text) >= 0 || n.index(key.Text) >= 0) {
				s.problems = append(s.problems, key.At.Problemf("the key %s resolves to one that is already set. Remove one", n.Keys[i].Text))
			}
			result.Keys = append(result.Keys, key)
		}
		result.Items = append(result.Items, s.node(item))
	}
	return result
}

func (s *substitution) scalar(n *Node, keepType bool) *Node {
	if !n.Is(String) || !HasReference(n.Text) {
		return n
	}
	result := Text("", n.At)
	var text strings.Builder
	done := 0
	for _, match := range reference.FindAllStringSubmatchIndex(n.Text, -1) {
		text.WriteString(n.Text[done:match[0]])
		done = match[1]
		if n.Text[match[0]+1] == '$' {
			text.WriteString("${{")
			continue
		}
		value := s.value(n, match)
		if keepType && n.Plain && match[0] == 0 && match[1] == len(n.Text) {
			// Text that is put in stays text, whatever it looks like.
			return value.PlacedAt(n.At).Rewrite(func(scalar Node) Node {
				scalar.Plain = false
				return scalar
			})
		}
		for scalar := range value.Scalars() {
			result.Opaque = result.Opaque || scalar.Opaque
		}
		if value.Kind >= List {
			text.Write(value.JSON())
		} else {
			text.WriteString(value.String())
		}
	}
	result.Text = text.String() + n.Text[done:]
	return result
}

// value is opaque if the reference has a problem, so that it causes no others.
func (s *substitution) value(n *Node, match []int) *Node {
	problems := spec.Problems{n.At.Problemf("a ${{ is not closed by }} on its line. Close it, or write $${{ for the literal text")}
	if match[2] >= 0 {
		var value *Node
		if value, problems = s.resolve(strings.TrimSpace(n.Text[match[2]:match[3]]), n.At); len(problems) == 0 {
			return value
		}
	}
	s.problems = append(s.problems, problems...)
	return &Node{Kind: String, At: n.At, Opaque: true}
}
