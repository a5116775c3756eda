package importer

import (
	"cmp"
	"iter"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/windvane-dev/windvane/render/spec"
)

// value is YAML that is read or written. A nil value is an absent one.
type value struct {
	kind  yaml.Kind
	style yaml.Style
	// tag and text are a scalar's.
	tag, text string
	// items are a list's items or a map's values.
	keys, items []*value
	at          spec.Position
	// comments is nil for most.
	comments *comments
	// used is set once all of it has been carried over or reported.
	used bool
	// template is the text that it had before a Flux Kustomization's variables went in.
	template string
}

type comments struct{ head, line, foot string }

const (
	tagText = "!!str"
	tagNull = "!!null"
	tagBool = "!!bool"
)

func newMap() *value { return &value{kind: yaml.MappingNode} }

func scalar(tag, text string) *value { return &value{kind: yaml.ScalarNode, tag: tag, text: text} }

// text is absent if it is empty.
func text(s string) *value {
	if s == "" {
		return nil
	}
	return scalar(tagText, s)
}

func integer(n int) *value { return scalar("!!int", strconv.Itoa(n)) }

func boolean(b bool) *value { return scalar(tagBool, strconv.FormatBool(b)) }

// flag is absent unless it is true.
func flag(b bool) *value {
	if !b {
		return nil
	}
	return boolean(true)
}

// listOf is absent if it is empty.
func listOf(items ...*value) *value {
	if items = slices.DeleteFunc(slices.Clone(items), func(item *value) bool { return item == nil }); len(items) == 0 {
		return nil
	}
	return &value{kind: yaml.SequenceNode, items: items}
}

func texts(all ...string) *value {
	var items []*value
	for _, s := range all {
		items = append(items, text(s))
	}
	list := listOf(items...)
	if list != nil {
		list.style = yaml.FlowStyle
	}
	return list
}

func (v *value) isMap() bool    { return v != nil && v.kind == yaml.MappingNode }
func (v *value) isList() bool   { return v != nil && v.kind == yaml.SequenceNode }
func (v *value) isScalar() bool { return v != nil && v.kind == yaml.ScalarNode && v.tag != tagNull }
func (v *value) isEmpty() bool  { return v == nil || !v.isScalar() && len(v.items) == 0 }

// isBlank reports whether there is no scalar in it, at any depth.
func (v *value) isBlank() bool {
	return !v.isScalar() && !slices.ContainsFunc(v.items, func(item *value) bool { return !item.isBlank() })
}

// orNil is absent if it is empty.
func (v *value) orNil() *value {
	if v.isEmpty() {
		return nil
	}
	return v
}

func (v *value) index(key string) int {
	if v == nil {
		return -1
	}
	return slices.IndexFunc(v.keys, func(k *value) bool { return k.text == key })
}

// child is a map's value for a key, which may have dots in it.
func (v *value) child(key string) *value {
	if i := v.index(key); i >= 0 {
		return v.items[i]
	}
	return nil
}

func (v *value) hasKey(key string) bool { return v.index(key) >= 0 }

// get follows a dotted path. Like peek and list, it marks nothing.
func (v *value) get(path string) *value {
	for key := range strings.SplitSeq(path, ".") {
		if key != "" {
			v = v.child(key)
		}
	}
	return v
}

func (v *value) peek(path string) string {
	if v = v.get(path); v.isScalar() {
		return v.text
	}
	return ""
}

func (v *value) list(path string) []*value {
	if v = v.get(path); v.isList() {
		return v.items
	}
	return nil
}

// firstOf is absent if there is none.
func firstOf(documents []*value) *value { return cmp.Or(documents...) }

// where is the position of a path, or of the nearest one above it.
func (v *value) where(path string) spec.Position {
	for key := range strings.SplitSeq(path, ".") {
		if v.child(key) == nil {
			break
		}
		v = v.child(key)
	}
	return v.at
}

// take marks all that is at a path.
func (v *value) take(path string) *value {
	if v = v.get(path); v != nil {
		v.used = true
	}
	return v
}

// str and the other readers mark a value only if it has their type.
func (v *value) str(path string) string {
	if v = v.get(path); !v.isScalar() {
		return ""
	}
	return v.take("").text
}

func (v *value) boolOr(path string, otherwise bool) bool {
	if read, err := strconv.ParseBool(v.peek(path)); err == nil {
		v.take(path)
		return read
	}
	return otherwise
}

func (v *value) on(path string) bool { return v.boolOr(path, false) }

func (v *value) intOr(path string, otherwise int) int {
	if read, err := strconv.Atoi(strings.TrimSuffix(v.peek(path), ".0")); err == nil {
		v.take(path)
		return read
	}
	return otherwise
}

func (v *value) strs(path string) (all []string) {
	for _, item := range v.list(path) {
		if item.isScalar() {
			all = append(all, item.str(""))
		}
	}
	return all
}

// pick copies those of the fields that are text.
func (v *value) pick(fields ...string) *value {
	picked := newMap()
	for _, field := range fields {
		picked.set(field, text(v.str(field)))
	}
	return picked.orNil()
}

// textMap copies a map of text, such as labels.
func (v *value) textMap(path string) *value {
	copied := newMap()
	for key, item := range v.get(path).fields() {
		if item.isScalar() {
			copied.put(key, scalar(tagText, item.str("")))
		}
	}
	return copied.orNil()
}

func (v *value) fields() iter.Seq2[string, *value] {
	return func(yield func(string, *value) bool) {
		for i := 0; v != nil && i < len(v.keys) && yield(v.keys[i].text, v.items[i]); i++ {
		}
	}
}

// put sets one key of a map, or removes it if item is nil.
func (v *value) put(key string, item *value) *value {
	switch i := v.index(key); {
	case i >= 0 && item == nil:
		v.keys, v.items = slices.Delete(v.keys, i, i+1), slices.Delete(v.items, i, i+1)
	case i >= 0:
		v.items[i] = item
	case item != nil:
		v.keys, v.items = append(v.keys, scalar(tagText, key)), append(v.items, item)
	}
	return v
}

// set makes the maps on a dotted path. It does nothing if item is nil.
func (v *value) set(path string, item *value) *value {
	key, rest, deeper := strings.Cut(path, ".")
	switch {
	case item == nil:
	case !deeper:
		v.put(key, item)
	case v.child(key).isMap():
		v.child(key).set(rest, item)
	default:
		v.put(key, newMap().set(rest, item))
	}
	return v
}

// push adds to the list at a path.
func (v *value) push(path string, items ...*value) *value {
	return v.set(path, listOf(slices.Concat(v.list(path), items)...))
}

// each visits v and all that is in it, keys too.
func (v *value) each(visit func(*value)) {
	if v != nil {
		visit(v)
		for _, key := range v.keys {
			key.each(visit)
		}
		for _, item := range v.items {
			item.each(visit)
		}
	}
}

// size counts keys and values.
func size(documents ...*value) (n int) {
	for _, document := range documents {
		document.each(func(*value) { n++ })
	}
	return n
}

func (v *value) has(matches func(*value) bool) (found bool) {
	v.each(func(inner *value) { found = found || matches(inner) })
	return found
}

func (v *value) clone() *value {
	if v == nil {
		return nil
	}
	copied := *v
	copied.keys, copied.items = cloneAll(v.keys), cloneAll(v.items)
	return &copied
}

func cloneAll(values []*value) (copies []*value) {
	for _, v := range values {
		copies = append(copies, v.clone())
	}
	return copies
}

// become replaces v in its place.
func (v *value) become(other *value) {
	at, kept := v.at, v.comments
	*v = *other.clone()
	v.comments = kept
	v.each(func(inner *value) { inner.at = at })
}

func equal(a, b *value) bool {
	if a == nil || b == nil {
		return a == b
	}
	if a.kind != b.kind || a.tag != b.tag || a.text != b.text || len(a.items) != len(b.items) {
		return false
	}
	for key, item := range a.fields() {
		if !equal(item, b.child(key)) {
			return false
		}
	}
	return a.isMap() || slices.EqualFunc(a.items, b.items, equal)
}

// common is what two values share, at any depth of their maps.
func common(a, b *value) *value {
	if equal(a, b) {
		return a
	}
	shared := newMap()
	for key, item := range a.fields() {
		shared.put(key, common(item, b.child(key)))
	}
	return shared.orNil()
}

// beyond is what has to be merged over base to give v.
func beyond(v, base *value) *value {
	if equal(v, base) {
		return nil
	} else if !v.isMap() || !base.isMap() {
		return v
	}
	rest := newMap()
	for key, item := range v.fields() {
		rest.put(key, beyond(item, base.child(key)))
	}
	return rest
}

// named finds an item by one of its fields. With no name, it finds none.
func named(items []*value, field, name string) *value {
	if i := slices.IndexFunc(items, func(item *value) bool { return item.peek(field) == name }); i >= 0 && name != "" {
		return items[i]
	}
	return nil
}

// filter keeps some entries of a list, and reports whether there are any.
func filter(k *value, field string, keep func(entry *value) bool) bool {
	if list := k.get(field); list.isList() && len(list.items) > 0 {
		list.items = slices.DeleteFunc(list.items, func(entry *value) bool { return !keep(entry) })
		k.put(field, list.orNil())
	}
	return len(k.list(field)) > 0
}
