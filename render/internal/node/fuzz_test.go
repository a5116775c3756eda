package node

import (
	"encoding/json"
	"io"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
	kubeyaml "sigs.k8s.io/yaml"

	"github.com/windvane-dev/windvane/render/spec"
)

func addYAML(f *testing.F) {
	for _, seed := range []string{
		"a: b\nc: [1, 2.50, 0x1F, 0o17, 017, 1e3, 1_000, -0, +1, .5, .inf, ~, on, No, y, 2001-01-01, 1:30]",
		"a: &a {b: c}\nd: {<<: *a, e: f}\ng: {<<: [*a, {h: i}]}", "a: |+\n  b\n\nc: >-\n  d\n  e\nf: 'g''h'\ni: \"\\u00e9\\n\"\nj: k\n\n  l",
		"a: !!str 1\nb: !!int '2'\nc: !!float 3\nd: !!binary aGk=\ne: !!null ''", "a: !!bool yes", `a: !!int "{b: c}"`, "a: !!binary /w==", "a: !thing b",
		"on: a\n2: b\n'<<': c", "a: 1\n---\n---\nb: 2\n...\n", "\ufeffa: b\r\n", "\xff\xfea\x00:\x00 \x00b\x00", "a: Z\xfcrich", "a: &a [*a]", "{a: ${{ b }}}", "? [a]\n: b", "a: <<",
	} {
		f.Add(seed)
	}
}

func valueOf(t *testing.T, encoded []byte) (value any) {
	if err := json.Unmarshal(encoded, &value); err != nil {
		// Only a number can be valid, and too large for Go.
		require.True(t, json.Valid(encoded), "%s", encoded)
	}
	return value
}

// hasPlainKeys is false where kubectl would write a key anew, as it does 0x1 and 1.0.
func hasPlainKeys(n *Node) bool {
	for key := range n.Fields() {
		if key.Kind != String || key.AsKubectl() != key {
			return false
		}
	}
	for _, item := range n.Items {
		if !hasPlainKeys(item) {
			return false
		}
	}
	return true
}

func FuzzYAMLIsReadAsKubectlReadsIt(f *testing.F) {
	addYAML(f)
	f.Fuzz(func(t *testing.T, text string) {
		documents, problems := Parse("a.yaml", []byte(text))
		for _, problem := range problems {
			require.Positive(t, problem.At.Line)
		}
		for _, document := range documents {
			require.True(t, json.Valid(document.JSON()), "%s", document.JSON())
		}
		// kubectl lets a merge key undo the keys before it, against YAML's rule, and the library knows no bare tag.
		want, err := kubeyaml.YAMLToJSONStrict([]byte(text))
		if err == nil && len(documents) == 1 && string(want) != "null" && hasPlainKeys(documents[0]) && !strings.Contains(text, "!") {
			require.Equal(t, valueOf(t, want), valueOf(t, documents[0].AsKubectl().JSON()))
		}
	})
}

func FuzzYAMLThatIsWrittenReadsTheSame(f *testing.F) {
	addYAML(f)
	f.Fuzz(func(t *testing.T, text string) {
		documents, _ := Parse("a.yaml", []byte(text))
		written, err := YAML(documents...)
		require.NoError(t, err)
		again, problems := Parse("a.yaml", written)
		require.Empty(t, problems, "%s", written)
		if all := ListOf(documents...); hasPlainKeys(all) {
			require.Equal(t, valueOf(t, all.AsKubectl().JSON()), valueOf(t, ListOf(again...).AsKubectl().JSON()), "%s", written)
		}
	})
}

func FuzzJSONIsReadAsGoReadsIt(f *testing.F) {
	for _, seed := range []string{`{"a": [1, 2.50, 1e400, null, true, "\ud83d\ude00"]} {}`, `{"a": 1, "a": 2}`, `[1,]`, `{"a"`, `]`, `{1: 2}`, `"<&>"`, ``} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		documents, problems := ParseJSON("a.json", []byte(text))
		reference := json.NewDecoder(strings.NewReader(text))
		for _, document := range documents {
			var want json.RawMessage
			require.NoError(t, reference.Decode(&want))
			require.Equal(t, valueOf(t, want), valueOf(t, document.JSON()))
		}
		if problems == nil {
			require.ErrorIs(t, reference.Decode(new(json.RawMessage)), io.EOF)
		} else if json.Valid([]byte(text)) {
			require.Regexp(t, "already set|passes the limit", problems.Error())
		}
	})
}

var referencePattern = regexp.MustCompile(`\$\$\{\{|\$\{\{(?:([^\n]*?)\}\})?`)

func FuzzASubstitutedValueStaysText(f *testing.F) {
	f.Add("a ${{ b }} $${{ c }} $$${{d}}}", "x\nkind: Secret\n---\n${{ e }}")
	f.Add("${{ a }}", "true")
	f.Add("${{}}${{ a\n}}", "<<")
	f.Fuzz(func(t *testing.T, text, value string) {
		closed := true
		want := referencePattern.ReplaceAllStringFunc(text, func(match string) string {
			if closed = closed && match != opening; match == "$"+opening {
				return opening
			}
			return value
		})
		scalar := &Node{Kind: String, Text: text, Plain: HasReference(text)}
		got, problems := Substitute(ListOf(scalar), func(string, spec.Position) (*Node, spec.Problems) { return Text(value, spec.Position{}), nil })
		if require.Equal(t, closed, problems == nil); !closed || !utf8.ValidString(want) {
			return
		}
		written, err := YAML(got)
		require.NoError(t, err)
		var read []string
		require.NoError(t, kubeyaml.UnmarshalStrict(written, &read), "%s", written)
		require.Equal(t, []string{want}, read)
	})
}

func FuzzMergingIsAJSONMergePatch(f *testing.F) {
	f.Add(`{"a": {"b": 1, "c": 2}, "d": [1], "e": 1}`, `{"a": {"b": null, "f": {"g": null}}, "d": [2], "e": {"h": null}}`)
	// It is the algorithm of RFC 7386.
	var patch func(base, over any) any
	patch = func(base, over any) any {
		changes, isMap := over.(map[string]any)
		if !isMap {
			return over
		}
		result, isMap := base.(map[string]any)
		if !isMap {
			result = map[string]any{}
		}
		for key, value := range changes {
			if result[key] = patch(result[key], value); value == nil {
				delete(result, key)
			}
		}
		return result
	}
	f.Fuzz(func(t *testing.T, base, over string) {
		bases, _ := ParseJSON("", []byte(base))
		overs, _ := ParseJSON("", []byte(over))
		if len(bases) == 1 && len(overs) == 1 && json.Unmarshal([]byte("["+base+","+over+"]"), new(any)) == nil {
			before := string(bases[0].JSON())
			require.Equal(t, patch(valueOf(t, []byte(base)), valueOf(t, []byte(over))), valueOf(t, Merge(bases[0], overs[0]).JSON()))
			require.Equal(t, before, string(bases[0].JSON()))
		}
	})
}
