package chartindex

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
	"gopkg.in/yaml.v3"
	kubeyaml "sigs.k8s.io/yaml"
)

func TestAnIndexIsReadInAnyLayout(t *testing.T) {
	want := Charts{"a": {{Version: "1.0", URLs: []string{"a.tgz"}}, {Version: "2.0.0", URLs: []string{"a.tgz"}}}}
	for _, text := range []string{
		"apiVersion: v1\nentries:\n  a:\n  - urls:\n    - a.tgz\n    version: 1.0\n  - urls: [a.tgz]\n    version: 2.0.0\ngenerated: now\nserverInfo:\n  a:\n  - version: 3.0.0\n",
		"\ufeff---\r\nentries:\r\n    a: # both\r\n        -   urls: [a.tgz]\r\n\r\n            version: 1.0\r\n# and\r\n        - {urls: [a.tgz], version: 2.0.0}\r\n",
		"entries:\n  a:\n  - urls: &id001 [a.tgz]\n    version: 1.0\n  - urls: *id001\n    version: 2.0.0\n",
		"entries:\n  a: [{urls: [a.tgz], version: 1.0},\n{urls: [a.tgz], version: 2.0.0}]\n",
		`{"entries": {"a": [{"version": "1.0", "urls": ["a.tgz"], "icon": "\ud83d\ude00"}, {"version": "2.0.0", "urls": ["a.tgz"]}]}}`,
	} {
		got, err := read(strings.NewReader(text))
		require.NoError(t, err, text)
		require.Equal(t, want, got, text)
	}
	_, err := read(strings.NewReader("<html>\n  <body>"))
	require.ErrorIs(t, err, errNoIndex)
}

func FuzzAnIndexReadsInPiecesAsItDoesWhole(f *testing.F) {
	f.Add("shop", "1.0.0", "Two lines:\n- version: 9.9.9\n\nentries:\n  x:\n")
	f.Add("-a b", "1", strings.Repeat("- a long line: 'that' is folded ", 9))
	f.Fuzz(func(t *testing.T, name, version, description string) {
		entry := map[string]any{"description": description, "urls": []string{description}, "version": version}
		whole := map[string]any{"apiVersion": "v1", "entries": map[string]any{name: []any{entry, entry}, "other": []any{entry}}, "generated": description}
		// Helm writes an index with the first.
		for _, marshal := range []func(any) ([]byte, error){kubeyaml.Marshal, yaml.Marshal, json.Marshal} {
			text, err := marshal(whole)
			if err != nil || !utf8.ValidString(name+version+description) {
				continue
			}
			if want, err := readWhole(bytes.NewReader(text)); err == nil {
				got, err := read(bytes.NewReader(text))
				require.NoError(t, err)
				require.Equal(t, want, got, "%s", text)
			}
		}
	})
}
