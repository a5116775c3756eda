package kube

import (
	"errors"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/windvane-dev/windvane/apply/internal/diff"
	"github.com/windvane-dev/windvane/render/spec"
	"github.com/windvane-dev/windvane/secrets"
)

// Show returns objects as YAML documents, with their secrets masked.
func Show(objects []spec.Object, secretValues []string) (string, error) {
	mask := secrets.NewMask(secretValues)
	var text strings.Builder
	for _, object := range objects {
		decoded, err := decodeObject(object)
		if err != nil {
			return "", object.At.Problemf("%s: %v", object.ID, err)
		}
		text.WriteString("---\n" + diff.Masked(presentable(decoded.Object), mask))
	}
	return text.String(), nil
}

// hideValues holds for the old objects' values too, which a diff would show.
func (p *AppPlan) hideValues() bool { return p.settings.HideValues || p.record.Settings.HideValues }

func (p *AppPlan) showChange(before, after map[string]any) string {
	if p.hideValues() {
		return diff.Fields(presentable(before), presentable(after), p.mask)
	}
	return diff.Text(presentable(before), presentable(after), p.mask)
}

var quotedValue = regexp.MustCompile(`(value: )("(?:[^"\\]|\\.)*"|[^:\n]*)`)

// conceal masks an error. Where values are hidden, so are those that the server quotes.
func (p *AppPlan) conceal(err error) error {
	if err != nil && p.hideValues() && quotedValue.MatchString(err.Error()) {
		err = errors.New(quotedValue.ReplaceAllString(err.Error(), "${1}"+secrets.Masked))
	}
	return p.mask.Error(err)
}

// presentable drops what the server sets, and marks what is secret by its place.
func presentable(object map[string]any) any {
	if object == nil {
		return nil
	}
	object = runtime.DeepCopyJSON(object)
	delete(object, "status")
	for _, field := range []string{"managedFields", "resourceVersion", "generation", "uid", "creationTimestamp"} {
		unstructured.RemoveNestedField(object, "metadata", field)
	}
	metadata, _ := object["metadata"].(map[string]any)
	annotations, _ := metadata["annotations"].(map[string]any)
	isSecret := object["kind"] == "Secret" && object["apiVersion"] == "v1"
	for name, value := range annotations {
		// Tools keep whole copies of an object in its annotations.
		if text, _ := value.(string); strings.HasSuffix(name, "last-applied-configuration") || isSecret && strings.HasPrefix(text, "{") {
			annotations[name] = diff.Secret{Value: value}
		}
	}
	if data, ok := object["data"].(map[string]any); ok && isSecret {
		for name, value := range data {
			data[name] = diff.Secret{Value: value}
		}
	}
	return object
}
