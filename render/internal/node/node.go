// Package node is parsed YAML that remembers the file and line of each value
// through merging and substitution. Nodes are never changed once made.
package node

import (
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/windvane-dev/windvane/render/spec"
)

// Kind is the type of a value.
type Kind uint8

// The kinds.
const (
	Null Kind = iota
	String
	Number
	Bool
	List
	Map
)

func (k Kind) String() string {
	return [...]string{"null", "text", "a number", "true or false", "a list", "a map"}[k]
}

// Node is one value. A nil Node is an absent one.
type Node struct {
	Kind Kind
	At   spec.Position
	// Text is a scalar as it was written.
	Text string
	// Plain is set for a scalar that was written without quotes.
	Plain bool
	// Opaque is set if Text stands in for a value that is not known.
	Opaque bool
	// Items are a list's items or a map's values.
	Items []*Node
	Keys  []*Node
}

// Text returns a string node.
func Text(text string, at spec.Position) *Node { return &Node{Kind: String, Text: text, At: at} }

// ListOf returns a list node.
func ListOf(items ...*Node) *Node { return &Node{Kind: List, Items: items} }

// Is reports whether n is present and of a kind.
func (n *Node) Is(kind Kind) bool { return n != nil && n.Kind == kind }

// Absent reports whether n is missing or null.
func (n *Node) Absent() bool { return n == nil || n.Kind == Null }

// String is a scalar's text, and empty for all else.
func (n *Node) String() string {
	if n.Absent() {
		return ""
	}
	return n.Text
}

func (n *Node) index(key string) int {
	if n == nil {
		return -1
	}
	return slices.IndexFunc(n.Keys, func(k *Node) bool { return k.Text == key })
}

// Get follows keys through maps, and indexes through lists.
func (n *Node) Get(path ...string) *Node {
	for _, key := range path {
		i := n.index(key)
		if number, err := strconv.Atoi(key); err == nil && n.Is(List) && number < len(n.Items) {
			i = number
		}
		if i < 0 {
			return nil
		}
		n = n.Items[i]
	}
	return n
}

// Where is the position of the key at a path, or of the nearest one that exists.
func (n *Node) Where(path ...string) spec.Position {
	at := n.At
	for _, key := range path {
		if i := n.index(key); i >= 0 {
			at = n.Keys[i].At
		} else if item := n.Get(key); item != nil {
			at = item.At
		}
		n = n.Get(key)
	}
	return at
}

// Fields yields the keys and values of a map.
func (n *Node) Fields() iter.Seq2[*Node, *Node] {
	return func(yield func(key, value *Node) bool) {
		for i := 0; n != nil && i < len(n.Keys) && yield(n.Keys[i], n.Items[i]); i++ {
		}
	}
}

// Elements returns the items of a list.
func (n *Node) Elements() []*Node {
	if !n.Is(List) {
		return nil
	}
	return n.Items
}

// Names lists the keys of a map.
func (n *Node) Names() []string {
	var names []string
	for key := range n.Fields() {
		names = append(names, key.Text)
	}
	return names
}

// With returns a map like n with a key set, or removed if value is nil.
func (n *Node) With(key string, value *Node) *Node {
	result := &Node{Kind: Map}
	if n.Is(Map) {
		result.At, result.Keys, result.Items = n.At, slices.Clone(n.Keys), slices.Clone(n.Items)
	}
	if value == nil {
		result.set(Text(key, result.At), nil)
	} else {
		result.set(Text(key, value.At), value)
	}
	return result
}

// WithAt is like [Node.With] for a key at any depth. It makes the maps on the way.
func (n *Node) WithAt(path []string, value *Node) *Node {
	if len(path) > 1 {
		value = n.Get(path[0]).WithAt(path[1:], value)
	}
	return n.With(path[0], value)
}

func (n *Node) set(key, value *Node) {
	switch i := n.index(key.Text); {
	case i >= 0 && value == nil:
		n.Keys, n.Items = slices.Delete(n.Keys, i, i+1), slices.Delete(n.Items, i, i+1)
	case i >= 0:
		n.Keys[i], n.Items[i] = key, value
	case value != nil:
		n.Keys, n.Items = append(n.Keys, key), append(n.Items, value)
	}
}

// Scalars yields every scalar value under n.
func (n *Node) Scalars() iter.Seq[*Node] {
	var walk func(*Node, func(*Node) bool) bool
	walk = func(n *Node, yield func(*Node) bool) bool {
		if n.Absent() {
			return true
		}
		if n.Kind < List {
			return yield(n)
		}
		return !slices.ContainsFunc(n.Items, func(item *Node) bool { return !walk(item, yield) })
	}
	return func(yield func(*Node) bool) { walk(n, yield) }
}

// Rewrite returns a copy of n with each scalar, keys too, passed through change.
func (n *Node) Rewrite(change func(scalar Node) Node) *Node {
	if n == nil {
		return nil
	}
	result := *n
	if n.Kind < List {
		result = change(result)
		return &result
	}
	result.Keys, result.Items = nil, nil
	for _, key := range n.Keys {
		result.Keys = append(result.Keys, key.Rewrite(change))
	}
	for _, item := range n.Items {
		result.Items = append(result.Items, item.Rewrite(change))
	}
	return &result
}

// PlacedAt returns a copy of n with all of it at one position.
func (n *Node) PlacedAt(at spec.Position) *Node {
	placed := *n
	placed.At, placed.Keys, placed.Items = at, nil, nil
	for _, key := range n.Keys {
		placed.Keys = append(placed.Keys, key.PlacedAt(at))
	}
	for _, item := range n.Items {
		placed.Items = append(placed.Items, item.PlacedAt(at))
	}
	return &placed
}

// Merge lays over on base: maps merge at any depth, null removes a key, and all
// else replaces.
func Merge(base, over *Node) *Node { return merge(base, over, false) }

// MergeKeepingNull is like [Merge], but a null is a value like any other.
func MergeKeepingNull(base, over *Node) *Node { return merge(base, over, true) }

func merge(base, over *Node, keepNull bool) *Node {
	if over == nil {
		return base
	}
	if over.Kind != Map {
		return over
	}
	merged := &Node{Kind: Map, At: over.At}
	for key, value := range base.Fields() {
		merged.set(key, value)
	}
	for key, value := range over.Fields() {
		if value.Kind == Null && !keepNull {
			merged.set(key, nil)
		} else {
			merged.set(key, merge(base.Get(key.Text), value, keepNull))
		}
	}
	return merged
}

// Step takes one step along a dotted path, where keys may hold dots themselves:
// the longest key that fits wins. The child is nil if none does.
func (n *Node) Step(path []string) (child *Node, rest []string) {
	for length := len(path); length > 0; length-- {
		if child := n.Get(strings.Join(path[:length], ".")); child != nil {
			return child, path[length:]
		}
	}
	return nil, path
}
