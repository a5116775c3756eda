package spec

import (
	"encoding/json"
	"reflect"
	"time"

	"github.com/invopop/jsonschema"
)

// Schema returns a JSON Schema for the definitions, for editors.
func Schema() ([]byte, error) {
	root := &jsonschema.Schema{
		Version: "http://json-schema.org/draft-07/schema#", Title: "Windvane definition", Type: "object",
		Required: []string{"apiVersion", "kind", "metadata"}, Properties: jsonschema.NewProperties(),
	}
	kind := &jsonschema.Schema{}
	root.Properties.Set("apiVersion", &jsonschema.Schema{Const: APIVersion})
	root.Properties.Set("kind", kind)
	for _, each := range []struct {
		kind       string
		definition reflect.Type
	}{
		{"Cluster", reflect.TypeFor[Definition[Cluster]]()},
		{"Profile", reflect.TypeFor[Definition[Cluster]]()},
		{"Provider", reflect.TypeFor[Definition[Provider]]()},
		{"App", reflect.TypeFor[Definition[App]]()},
	} {
		kind.Enum = append(kind.Enum, each.kind)
		isKind := &jsonschema.Schema{Properties: jsonschema.NewProperties()}
		isKind.Properties.Set("kind", &jsonschema.Schema{Const: each.kind})
		root.AllOf = append(root.AllOf, &jsonschema.Schema{If: isKind, Then: loosen(reflectSchema(each.definition, shorthands))})
	}
	return json.MarshalIndent(root, "", "  ")
}

func reflectSchema(t reflect.Type, mapper func(reflect.Type) *jsonschema.Schema) *jsonschema.Schema {
	reflector := jsonschema.Reflector{DoNotReference: true, Anonymous: true, RequiredFromJSONSchemaTags: true, Mapper: mapper}
	schema := reflector.ReflectFromType(t)
	schema.Version = ""
	return schema
}

func shorthands(t reflect.Type) *jsonschema.Schema {
	switch t {
	case reflect.TypeFor[Names](), reflect.TypeFor[Dependency]():
		return &jsonschema.Schema{AnyOf: []*jsonschema.Schema{{Type: "string"}, reflectSchema(t, nil)}}
	case reflect.TypeFor[time.Duration](), reflect.TypeFor[Delay]():
		return &jsonschema.Schema{Type: "string", Pattern: `^([0-9.]+(ns|us|ms|s|m|h))+$`}
	}
	return nil
}

// loosen lets each value be null or a reference, and each text be any scalar.
func loosen(schema *jsonschema.Schema) *jsonschema.Schema {
	value := func(inner *jsonschema.Schema) *jsonschema.Schema {
		if inner == nil || inner.Type == "" && inner.AnyOf == nil {
			return inner
		}
		choices := []*jsonschema.Schema{loosen(inner), {Type: "null"}, {Type: "string", Pattern: `\$\{\{`}}
		if inner.Type == "string" && inner.Enum == nil && inner.Pattern == "" {
			choices = append(choices, &jsonschema.Schema{Type: "number"}, &jsonschema.Schema{Type: "boolean"})
		}
		description := inner.Description
		inner.Description = ""
		return &jsonschema.Schema{Description: description, AnyOf: choices}
	}
	if schema.Properties != nil {
		for property := schema.Properties.Oldest(); property != nil; property = property.Next() {
			property.Value = value(property.Value)
		}
	}
	schema.Items, schema.AdditionalProperties = value(schema.Items), value(schema.AdditionalProperties)
	return schema
}
