// Package shape is for tests. It holds a stored record to the fields that releases have written, since
// no stored installation can have a built cluster: its hosts would be needed to plan it.
package shape

import (
	"cmp"
	"encoding/json"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// Check fails unless a file lists exactly the fields that a record has in JSON.
func Check[Record any](t *testing.T, file string) {
	t.Helper()
	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	stored, now := slices.Collect(strings.Lines(string(text))), fields("", reflect.TypeFor[Record]())
	for _, field := range stored {
		if !slices.Contains(now, field) {
			t.Errorf("users' stores have this field, which is no longer read. Keep it, or migrate it:\n%s", field)
		}
	}
	if added := slices.DeleteFunc(now, func(field string) bool { return slices.Contains(stored, field) }); len(added) > 0 {
		t.Errorf("a record that lacks these must still work. Then add them to %s:\n%s", file, strings.Join(added, ""))
	}
}

func fields(path string, of reflect.Type) (lines []string) {
	switch kind := of.Kind(); {
	case kind == reflect.Pointer:
		return fields(path, of.Elem())
	case reflect.PointerTo(of).Implements(reflect.TypeFor[json.Marshaler]()):
		return []string{path + " own\n"}
	case kind == reflect.Slice:
		return fields(path+"[]", of.Elem())
	case kind == reflect.Map:
		return fields(path+".*", of.Elem())
	case kind != reflect.Struct:
		return []string{path + " " + kind.String() + "\n"}
	}
	for field := range of.Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); field.Anonymous && name == "" {
			lines = append(lines, fields(path, field.Type)...)
		} else if field.IsExported() && name != "-" {
			lines = append(lines, fields(path+"."+cmp.Or(name, field.Name), field.Type)...)
		}
	}
	return lines
}
