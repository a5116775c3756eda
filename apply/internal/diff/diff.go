// Package diff shows the difference between two JSON values without showing
// the secrets in them.
package diff

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"gopkg.in/yaml.v3"

	"github.com/windvane-dev/windvane/secrets"
)

// Secret wraps a value that is secret by its place or its mark.
type Secret struct{ Value any }

// Text returns a unified diff of two values as YAML. Nil is an absent value.
func Text(before, after any, mask *secrets.Mask) string {
	before, after = hide(before, after, mask)
	unified := udiff.Unified("", "", asYAML(before), asYAML(after))
	var text strings.Builder
	hunks := 0
	for line := range strings.Lines(unified) {
		switch {
		case strings.HasPrefix(line, "@@"):
			if hunks++; hunks > 1 {
				text.WriteString(" ...\n")
			}
		case hunks > 0:
			text.WriteString(line)
		}
	}
	return text.String()
}

// Masked returns a value as YAML, with its secrets hidden.
func Masked(value any, mask *secrets.Mask) string {
	_, value = hide(nil, value, mask)
	return asYAML(value)
}

// hide walks both values together. Where either has a secret it hides both,
// because the old value of a secret is a secret that the mask may not know.
func hide(before, after any, mask *secrets.Mask) (any, any) {
	beforeMap, wasMap := before.(map[string]any)
	afterMap, isMap := after.(map[string]any)
	beforeList, wasList := before.([]any)
	afterList, isList := after.([]any)
	switch {
	case wasMap && isMap:
		return hideMaps(beforeMap, afterMap, mask)
	case wasList && isList:
		return hideLists(beforeList, afterList, mask)
	}

	shownBefore, secretBefore := hideOne(before, mask)
	shownAfter, secretAfter := hideOne(after, mask)
	switch {
	case !secretBefore && !secretAfter, before == nil, after == nil:
		return shownBefore, shownAfter
	case reflect.DeepEqual(before, after):
		return shownAfter, shownAfter
	}
	return secrets.Masked + " (before)", secrets.Masked + " (after)"
}

func hideOne(value any, mask *secrets.Mask) (shown any, secret bool) {
	switch value := value.(type) {
	case nil, bool:
		return value, false
	case Secret:
		return secrets.Masked, true
	case map[string]any:
		_, shown = hideMaps(nil, value, mask)
		return shown, false
	case []any:
		_, shown = hideLists(nil, value, mask)
		return shown, false
	}
	text := fmt.Sprint(value)
	if masked := mask.Value(text); masked != text {
		return masked, true
	}
	if number, ok := value.(json.Number); ok {
		return &yaml.Node{Kind: yaml.ScalarNode, Value: number.String()}, false
	}
	return value, false
}

func hideMaps(before, after map[string]any, mask *secrets.Mask) (any, any) {
	shownBefore, shownAfter := map[string]any{}, map[string]any{}
	keys := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		oldValue, was := before[key]
		newValue, is := after[key]
		oldValue, newValue = hide(oldValue, newValue, mask)
		if was {
			shownBefore[mask.Text(key)] = oldValue
		}
		if is {
			shownAfter[mask.Text(key)] = newValue
		}
	}
	return shownBefore, shownAfter
}

func hideLists(before, after []any, mask *secrets.Mask) (any, any) {
	shownBefore, shownAfter := slices.Clone(before), slices.Clone(after)
	for i := range max(len(before), len(after)) {
		switch {
		case i >= len(before):
			_, shownAfter[i] = hide(nil, after[i], mask)
		case i >= len(after):
			shownBefore[i], _ = hide(before[i], nil, mask)
		default:
			shownBefore[i], shownAfter[i] = hide(before[i], after[i], mask)
		}
	}
	return shownBefore, shownAfter
}

func asYAML(value any) string {
	if value == nil {
		return ""
	}
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := encoder.Encode(value); err != nil {
		return "(cannot be shown)\n"
	}
	return text.String()
}

// Paths lists where two values differ, and shows neither.
func Paths(before, after any) string {
	var text strings.Builder
	var walk func(path string, before, after any)
	walk = func(path string, before, after any) {
		beforeMap, wasMap := before.(map[string]any)
		afterMap, isMap := after.(map[string]any)
		switch {
		case reflect.DeepEqual(before, after):
		case path == "" && (wasMap || isMap):
			// Deeper keys may themselves be made from a secret.
			keys := slices.AppendSeq(slices.Collect(maps.Keys(beforeMap)), maps.Keys(afterMap))
			slices.Sort(keys)
			for _, key := range slices.Compact(keys) {
				walk(key, beforeMap[key], afterMap[key])
			}
		default:
			if before != nil {
				fmt.Fprintf(&text, "-%s: %s\n", path, secrets.Masked)
			}
			if after != nil {
				fmt.Fprintf(&text, "+%s: %s\n", path, secrets.Masked)
			}
		}
	}
	walk("", before, after)
	return text.String()
}

// Fields is like [Paths], but goes down to each field that changes. Its keys are
// masked by value.
func Fields(before, after any, mask *secrets.Mask) string {
	flatBefore, flatAfter := map[string]any{}, map[string]any{}
	flatten("", before, flatBefore)
	flatten("", after, flatAfter)
	return mask.Text(Paths(flatBefore, flatAfter))
}

func flatten(path string, value any, into map[string]any) {
	switch value := value.(type) {
	case nil:
	case map[string]any:
		for key, item := range value {
			flatten(strings.TrimPrefix(path+"."+key, "."), item, into)
		}
	case []any:
		for i, item := range value {
			flatten(fmt.Sprintf("%s[%d]", path, i), item, into)
		}
	default:
		into[path] = value
	}
}
