// Package node is parsed YAML that remembers the file and line of each value
// through merging and substitution. Nodes are never changed once made.
package node

import (
	"cmp"
	"iter"
	"maps"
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
	At spec.Position
	// Text is a scalar as it was written.
	Text string
	Kind Kind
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

// MapOf returns a map node, with its keys in order.
func MapOf(at spec.Position, values map[string]*Node) *Node {
	n := &Node{Kind: Map, At: at}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		n.Keys, n.Items = append(n.Keys, Text(key, values[key].At)), append(n.Items, values[key])
	}
	return n
}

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

// Rewrite returns n with each scalar, keys too, passed through change.
func (n *Node) Rewrite(change func(scalar Node) Node) *Node {
	if n == nil {
		return nil
	}
	if n.Kind >= List {
		rewrite := func(child *Node) *Node { return child.Rewrite(change) }
		return n.withChildren(changed(n.Keys, rewrite), changed(n.Items, rewrite))
	}
	if result := change(*n); result.Kind != n.Kind || result.Text != n.Text || result.Plain != n.Plain || result.Opaque != n.Opaque {
		return new(result)
	}
	return n
}

// MapItems returns a list or a map with each item passed through change, with its index.
func (n *Node) MapItems(change func(i int, item *Node) *Node) *Node {
	i := -1
	return n.withChildren(nil, changed(n.Items, func(item *Node) *Node {
		i++
		return change(i, item)
	}))
}

// changed returns nil if no node changes, so that what stays the same is not held twice.
func changed(nodes []*Node, change func(*Node) *Node) (result []*Node) {
	for i, before := range nodes {
		if after := change(before); after != before {
			if result == nil {
				result = slices.Clone(nodes)
			}
			result[i] = after
		}
	}
	return result
}

// withChildren keeps those for which it is given nil.
func (n *Node) withChildren(keys, items []*Node) *Node {
	if keys == nil && items == nil {
		return n
	}
	result := *n
	if keys != nil {
		result.Keys = keys
	}
	if items != nil {
		result.Items = items
	}
	return &result
}

// PlacedAt returns a copy of n with all of it at one position.
func (n *Node) PlacedAt(at spec.Position) *Node { return n.copy(&at) }

// Clone returns a copy of n that shares nothing with it.
func (n *Node) Clone() *Node { return n.copy(nil) }

func (n *Node) copy(at *spec.Position) *Node {
	copyChild := func(child *Node) *Node { return child.copy(at) }
	result := *n
	result.At, result.Keys, result.Items = *cmp.Or(at, &n.At), changed(n.Keys, copyChild), changed(n.Items, copyChild)
	return &result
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
	merged, places := &Node{Kind: Map, At: over.At}, map[string]int{}
	for key, value := range base.Fields() {
		places[key.Text], merged.Keys, merged.Items = len(merged.Keys), append(merged.Keys, key), append(merged.Items, value)
	}
	for key, value := range over.Fields() {
		i, present := places[key.Text]
		if !present {
			i, merged.Keys, merged.Items = len(merged.Keys), append(merged.Keys, nil), append(merged.Items, nil)
		}
		if value.Kind == Null && !keepNull {
			merged.Keys[i], merged.Items[i] = nil, nil
		} else {
			merged.Keys[i], merged.Items[i] = key, merge(merged.Items[i], value, keepNull)
		}
	}
	removed := func(n *Node) bool { return n == nil }
	merged.Keys, merged.Items = slices.DeleteFunc(merged.Keys, removed), slices.DeleteFunc(merged.Items, removed)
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
