package node

import (
	"iter"
	"strings"

	"github.com/windvane-dev/windvane/render/internal/limit"
	"github.com/windvane-dev/windvane/render/spec"
)

const opening = "${{"

// span is where a text has a reference, an escaped opening, or an opening with no end on its line.
type span struct {
	start, end      int
	escaped, closed bool
}

func references(text string) iter.Seq[span] {
	return func(yield func(span) bool) {
		for done := 0; ; {
			i := strings.Index(text[done:], opening)
			if i < 0 {
				return
			}
			s := span{start: done + i, end: done + i + len(opening), escaped: i > 0 && text[done+i-1] == '$'}
			if done = s.end; s.escaped {
				s.start--
			}
			for ; !s.escaped && !s.closed && done < len(text) && text[done] != '\n'; done++ {
				if s.closed = strings.HasSuffix(text[s.end:done+1], "}}"); s.closed {
					s.end = done + 1
				}
			}
			if !yield(s) {
				return
			}
		}
	}
}

// Resolver returns the value of a reference such as "vars.domain".
type Resolver func(name string, at spec.Position) (*Node, spec.Problems)

// HasReference reports whether text has a reference, or an escaped one.
func HasReference(text string) bool { return strings.Contains(text, opening) }

// Substitute resolves the references in n. It works on parsed scalars, so a
// value can change nothing around it.
func Substitute(n *Node, resolve Resolver) (*Node, spec.Problems) {
	s := substitution{resolve: resolve}
	result := s.node(n)
	return result, s.problems
}

type substitution struct {
	resolve  Resolver
	problems spec.Problems
}

func (s *substitution) node(n *Node) *Node {
	if n == nil || n.Kind < List {
		return s.scalar(n, true)
	}
	keys, seen := changed(n.Keys, func(key *Node) *Node { return s.scalar(key, false) }), map[string]bool{}
	for i := range keys {
		seen[n.Keys[i].Text] = keys[i] == n.Keys[i]
	}
	for i, key := range keys {
		if key == n.Keys[i] || key.Opaque {
			continue
		}
		if err := limit.Check(limit.Name, len(key.Text)); err != nil {
			s.problems = append(s.problems, key.At.Problemf("the key %s %v", n.Keys[i].Text, err))
		} else if seen[key.Text] {
			s.problems = append(s.problems, key.At.Problemf("the key %s resolves to one that is already set. Remove one", n.Keys[i].Text))
		}
		seen[key.Text] = true
	}
	return n.withChildren(keys, changed(n.Items, s.node))
}

func (s *substitution) scalar(n *Node, keepType bool) *Node {
	if !n.Is(String) || !HasReference(n.Text) {
		return n
	}
	result := Text("", n.At)
	var text strings.Builder
	done := 0
	for match := range references(n.Text) {
		text.WriteString(n.Text[done:match.start])
		done = match.end
		if match.escaped {
			text.WriteString(opening)
			continue
		}
		value := s.value(n, match)
		if keepType && n.Plain && match.start == 0 && match.end == len(n.Text) {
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
func (s *substitution) value(n *Node, match span) *Node {
	switch {
	case len(s.problems) > limit.Problems:
	case !match.closed:
		s.problems = append(s.problems, n.At.Problemf("a ${{ is not closed by }} on its line. Close it, or write $${{ for the literal text"))
	default:
		value, problems := s.resolve(strings.TrimSpace(n.Text[match.start+len(opening):match.end-len("}}")]), n.At)
		if len(problems) == 0 {
			return value
		}
		s.problems = append(s.problems, problems...)
	}
	return &Node{Kind: String, At: n.At, Opaque: true}
}
