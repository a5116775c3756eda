package helm

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"helm.sh/helm/v4/pkg/chart/common"
	chart "helm.sh/helm/v4/pkg/chart/v2"
)

// checkSchemas stands in for Helm's own check, which reads any file or URL that a
// schema refers to. Here such a schema is passed over.
func checkSchemas(loaded *chart.Chart, values common.Values, note func(file string)) error {
	var errs []error
	if loaded.Schema != nil {
		note(loaded.ChartFullPath() + "/values.schema.json")
		if err := checkSchema(loaded.Schema, values); err != nil && !errors.As(err, new(*jsonschema.LoadURLError)) {
			_, faults, _ := strings.Cut(err.Error(), "\n")
			errs = append(errs, fmt.Errorf("the values do not fit the values.schema.json of %s: %s. Correct them",
				loaded.Name(), strings.Join(strings.Fields(cmp.Or(faults, err.Error())), " ")))
		}
	}
	for _, sub := range loaded.Dependencies() {
		if own, err := values.Table(sub.Name()); err == nil {
			errs = append(errs, checkSchemas(sub, own, note))
		}
	}
	errs = slices.DeleteFunc(errs, func(err error) bool { return err == nil })
	slices.SortFunc(errs, byText)
	return errors.Join(errs...)
}

func checkSchema(text []byte, values common.Values) error {
	const name = "file:///values.schema.json"
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		return err
	}
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(jsonschema.SchemeURLLoader{})
	if err := compiler.AddResource(name, document); err != nil {
		return err
	}
	schema, err := compiler.Compile(name)
	if err != nil {
		return err
	}
	encoded, err := json.Marshal(values)
	if err != nil {
		return err
	}
	instance, err := jsonschema.UnmarshalJSON(bytes.NewReader(encoded))
	if err != nil {
		return err
	}
	err = schema.Validate(instance)
	if fault, ok := errors.AsType[*jsonschema.ValidationError](err); ok {
		sortCauses(fault)
	}
	return err
}

// sortCauses makes the same values give the same text. The library finds faults in a map's order,
// and a message that changed with each retry would be committed to the status each time.
func sortCauses(fault *jsonschema.ValidationError) {
	if unknown, ok := fault.ErrorKind.(*kind.AdditionalProperties); ok {
		slices.Sort(unknown.Properties)
	}
	for _, cause := range fault.Causes {
		sortCauses(cause)
	}
	slices.SortFunc(fault.Causes, byText)
}

func byText[E error](a, b E) int { return cmp.Compare(a.Error(), b.Error()) }
