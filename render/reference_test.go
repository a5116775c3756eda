package render

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/windvane-dev/windvane/render/spec"
)

var update = flag.Bool("update", false, "write docs/reference.md again")

const referenceHead = `# Reference of the definitions

Every field of every kind. [Definitions](definitions.md) says how they fit together, and ` + "`windvane schema`" + ` gives the same to an editor.
A field with no default here is unset, empty, zero or false unless it is written. A duration is written as 90s, 5m or 1h30m.

This page is made from the tags in ` + "`render/spec`, by `go test ./render -run TestTheReference -update`" + `.
`

// page has a section for each struct, under the first path that leads to it.
type page struct {
	t        *testing.T
	titles   map[reflect.Type]string
	sections []string
}

var (
	statedDefault = regexp.MustCompile(` ?The default is (.*)\.$`)
	enumValue     = regexp.MustCompile(`enum=([^,]+)`)
	notInAnchor   = regexp.MustCompile(`[^\w -]`)
	markup        = strings.NewReplacer("|", `\|`, "*", `\*`, "<", `\<`, "[", `\[`, "$", `\$`)
)

func definitionFields(structure reflect.Type) (fields []reflect.StructField) {
	for _, field := range reflect.VisibleFields(structure) {
		if field.Name, _, _ = strings.Cut(field.Tag.Get("json"), ","); field.Name != "" && field.Name != "-" {
			fields = append(fields, field)
		}
	}
	return fields
}

func meaningOf(field reflect.StructField) (meaning, fallback string) {
	meaning = field.Tag.Get("jsonschema_description")
	if stated := statedDefault.FindStringSubmatch(meaning); stated != nil {
		return strings.TrimSuffix(meaning, stated[0]), stated[1]
	}
	return meaning, ""
}

func (p *page) section(structure reflect.Type, path string) (link string) {
	if p.titles[structure] == "" {
		at, level := len(p.sections), "##"
		if p.titles[structure], p.sections = path, append(p.sections, ""); strings.Contains(path, ".") {
			level = "###"
		}
		text := fmt.Sprintf("\n%s %s\n\n| Field | Type | Default | Meaning |\n| --- | --- | --- | --- |\n", level, path)
		for _, field := range definitionFields(structure) {
			meaning, fallback := meaningOf(field)
			assert.NotEmpty(p.t, meaning, "%s.%s needs a jsonschema_description that says what it is for", path, field.Name)
			text += fmt.Sprintf("| `%s` | %s | %s | %s |\n", field.Name, p.fieldType(field, path+"."+field.Name), markup.Replace(fallback), markup.Replace(meaning))
		}
		p.sections[at] = text
	}
	return "(#" + notInAnchor.ReplaceAllString(strings.ToLower(p.titles[structure]), "") + ")"
}

func (p *page) fieldType(field reflect.StructField, path string) string {
	var choices []string
	for _, match := range enumValue.FindAllStringSubmatch(field.Tag.Get("jsonschema"), -1) {
		choices = append(choices, "`"+match[1]+"`")
	}
	return cmp.Or(strings.Join(choices, ", "), p.typeOf(field.Type, path))
}

func (p *page) typeOf(t reflect.Type, path string) string {
	switch t {
	case reflect.TypeFor[json.RawMessage]():
		return "any value"
	case reflect.TypeFor[time.Duration](), reflect.TypeFor[spec.Delay]():
		return "duration"
	case reflect.TypeFor[spec.Names]():
		return "name, or list of names"
	case reflect.TypeFor[spec.Dependency]():
		return "name or [fields]" + p.section(t, path)
	}
	switch t.Kind() {
	case reflect.Pointer:
		return p.typeOf(t.Elem(), path)
	case reflect.Slice:
		return "list of " + p.typeOf(t.Elem(), path)
	case reflect.Map:
		return "map of " + p.typeOf(t.Elem(), path+".NAME")
	case reflect.Struct:
		return "[fields]" + p.section(t, path)
	}
	return map[reflect.Kind]string{reflect.String: "text", reflect.Bool: "true or false", reflect.Int: "whole number"}[t.Kind()]
}

func TestTheReferenceHasEveryFieldOfEveryKind(t *testing.T) {
	const file = "../docs/reference.md"
	p := &page{t: t, titles: map[reflect.Type]string{}}
	p.section(reflect.TypeFor[spec.Definition[json.RawMessage]](), "Definition")
	p.sections[0] = strings.Replace(p.sections[0], "any value", "[Cluster](#cluster), which a Profile has too, [App](#app) or [Provider](#provider)", 1)
	p.section(reflect.TypeFor[spec.Cluster](), "Cluster")
	// An override has the App's own fields, and not a second list of them.
	p.titles[reflect.TypeFor[spec.Release]()] = "App"
	p.section(reflect.TypeFor[spec.App](), "App")
	p.section(reflect.TypeFor[spec.Provider](), "Provider")

	want := referenceHead + strings.Join(p.sections, "")
	if *update {
		require.NoError(t, os.WriteFile(file, []byte(want), 0o644))
	}
	written, err := os.ReadFile(file)
	require.NoError(t, err)
	assert.True(t, want == string(written), "docs/reference.md is stale. Run `go test ./render -run TestTheReference -update`")
}

func TestTheReferenceStatesTheDefaultsThatAreFilledIn(t *testing.T) {
	var check func(filled reflect.Value)
	check = func(filled reflect.Value) {
		for _, field := range definitionFields(filled.Type()) {
			_, stated := meaningOf(field)
			switch value := reflect.Indirect(filled.FieldByIndex(field.Index)); {
			case !value.IsValid() || value.IsZero():
			case value.Kind() == reflect.Struct:
				check(value)
			default:
				if duration, err := time.ParseDuration(stated); err == nil {
					stated = duration.String()
				}
				assert.Equal(t, fmt.Sprint(value), stated, "the default of %s in %s", field.Name, filled.Type())
			}
		}
	}
	balancer := balancersOf(spec.Build{LoadBalancers: map[string]spec.LoadBalancer{"a": {Ports: []spec.Forward{{}}, DNS: &spec.DNS{}}}}, "prod")[0]
	for _, filled := range []any{
		spec.DefaultRelease(), defaultCluster(), withDefaults(spec.Build{Hardening: spec.Hardening{Syslog: &spec.Syslog{}}}), withLoginDefaults(spec.Login{}),
		spec.Forward{Protocol: balancer.Ports[0].Protocol}, spec.DNS{TTL: balancer.DNS.TTL},
	} {
		check(reflect.ValueOf(filled))
	}
}
