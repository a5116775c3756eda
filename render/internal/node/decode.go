package node

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/windvane-dev/windvane/render/internal/limit"
	"github.com/windvane-dev/windvane/render/spec"
)

// Decode fills target by its json tags, and calls the Check method of each value
// that has one. It leaves alone what is absent or opaque, and goes on past
// problems. Path is what messages call n.
func Decode[T any](n *Node, path string, target *T) spec.Problems {
	var d decoder
	d.decode(n, path, reflect.ValueOf(target).Elem())
	return d.problems
}

// Unresolved makes each scalar that has a reference opaque, so that a definition
// can be checked before it is known which cluster it is for.
func (n *Node) Unresolved() *Node {
	return n.Rewrite(func(scalar Node) Node {
		scalar.Opaque = scalar.Kind == String && HasReference(scalar.Text)
		return scalar
	})
}

type decoder struct{ problems spec.Problems }

func (d *decoder) decode(n *Node, path string, target reflect.Value) {
	if raw, isRaw := target.Addr().Interface().(*json.RawMessage); isRaw {
		*raw = n.JSON()
		return
	}
	if n.Absent() || n.Opaque || len(d.problems) > limit.Problems {
		return
	}
	if target.Kind() == reflect.Pointer {
		target.Set(reflect.New(target.Type().Elem()))
		target = target.Elem()
	}
	before := len(d.problems)
	if want := d.fill(n, path, target); want != "" {
		d.problems = append(d.problems, n.At.Problemf("%s must be %s, and is %s", path, want, describe(n)))
	}
	if checked, ok := target.Interface().(interface{ Check() error }); ok && len(d.problems) == before {
		if err := checked.Check(); err != nil {
			d.problems = append(d.problems, n.At.Problemf("%s: %v", path, err))
		}
	}
}

// describe does not quote the value, which may be a secret.
func describe(n *Node) string {
	if n.Kind == String && !n.Plain {
		return "text (quotes make a value text, also around a reference)"
	}
	return n.Kind.String()
}

// fill returns what it wanted, if n is something else.
func (d *decoder) fill(n *Node, path string, target reflect.Value) (want string) {
	switch value := target.Addr().Interface().(type) {
	case interface{ SetShorthand(string) }:
		if n.Kind < List {
			value.SetShorthand(n.Text)
			return ""
		}
	case *time.Duration:
		duration, err := time.ParseDuration(n.Text)
		if err != nil || duration <= 0 {
			return "a duration such as 90s or 5m"
		}
		*value = duration
		return ""
	case *spec.Delay:
		duration, err := time.ParseDuration(n.Text)
		if err != nil || duration < 0 {
			return "a duration such as 10m or 2h"
		}
		*value = spec.Delay(duration)
		return ""
	}

	switch kind := target.Kind(); {
	case kind == reflect.String && n.Kind < List:
		target.SetString(n.Text)
	case kind == reflect.String:
		return "text"
	case kind == reflect.Bool && n.Kind == Bool:
		target.SetBool(strings.EqualFold(n.Text, "true"))
	case kind == reflect.Bool:
		return Bool.String()
	case kind == reflect.Int:
		number, err := strconv.Atoi(n.Text)
		if err != nil || n.Kind >= List {
			return "a whole number"
		}
		target.SetInt(int64(number))
	case kind == reflect.Slice && n.Kind == List:
		target.Set(reflect.MakeSlice(target.Type(), len(n.Items), len(n.Items)))
		for i, item := range n.Items {
			d.decode(item, fmt.Sprintf("%s[%d]", path, i), target.Index(i))
		}
	case kind == reflect.Slice:
		return List.String()
	case n.Kind != Map:
		return Map.String()
	case kind == reflect.Map:
		target.Set(reflect.MakeMap(target.Type()))
		for key, value := range n.Fields() {
			element := reflect.New(target.Type().Elem()).Elem()
			d.decode(value, path+"."+key.Text, element)
			target.SetMapIndex(reflect.ValueOf(key.Text), element)
		}
	default:
		d.fillStruct(n, path, target)
	}
	return ""
}

var fieldsByType sync.Map

// fieldsOf gives the index of each field of a struct, by its name in a definition.
func fieldsOf(structure reflect.Type) map[string][]int {
	if known, ok := fieldsByType.Load(structure); ok {
		return known.(map[string][]int)
	}
	fields := map[string][]int{}
	for _, field := range reflect.VisibleFields(structure) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
			fields[name] = field.Index
		}
	}
	fieldsByType.Store(structure, fields)
	return fields
}

func (d *decoder) fillStruct(n *Node, path string, target reflect.Value) {
	fields, where := fieldsOf(target.Type()), ""
	if path != "" {
		where, path = " in "+path, path+"."
	}
	for key, value := range n.Fields() {
		if index, known := fields[key.Text]; known {
			d.decode(value, path+key.Text, target.FieldByIndex(index))
		} else if len(d.problems) <= limit.Problems {
			d.problems = append(d.problems, key.At.Problemf("unknown field %q%s%s", key.Text, where, spec.Suggest(key.Text, slices.Collect(maps.Keys(fields)))))
		}
	}
}
