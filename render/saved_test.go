package render_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"golang.org/x/text/encoding/unicode"
)

func TestFilesAsPeopleSaveThemGiveTheCleanResult(t *testing.T) {
	utf16 := func(order unicode.Endianness) func(string) string {
		return func(text string) string {
			encoded, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n"))
			return encoded
		}
	}
	clean := files{
		"clusters/prod.yaml": cluster("vars: {city: Zürich}"), "clusters/shop.yaml": app("shop"),
		"apps/shop/a.yaml":                 configMap("a", "city: ${{ vars.city }}", "text: |", "  two", "  lines"),
		"apps/shop/sub/kustomization.yaml": "resources: [b.yaml]\nnamePrefix: x-\n", "apps/shop/sub/b.yaml": configMap("b", "key: é"),
	}
	want := unit(t, clean.render(), "app/shop").Fingerprint
	for name, save := range map[string]func(string) string{
		"a BOM":                  func(text string) string { return "\ufeff" + text },
		"CRLF":                   func(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") },
		"UTF-16 from PowerShell": utf16(unicode.LittleEndian),
		"UTF-16, big-endian":     utf16(unicode.BigEndian),
		"empty documents":        func(text string) string { return "---\n# nothing\n---\n" + text + "---\n...\n" },
	} {
		saved := files{}
		for file, text := range clean {
			saved[file] = save(text)
		}
		assert.Equal(t, want, unit(t, saved.render(), "app/shop").Fingerprint, name)
	}
}

func TestListsAnchorsAndJSONAreExpanded(t *testing.T) {
	want := unit(t, files{"apps/shop/a.yaml": configMap("a", "x: one", "z: two") + "---\n" + configMap("b", "x: one", "z: three")}.render(), "app/shop").Fingerprint
	list := `apiVersion: v1
kind: List
items:
- &first {apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: &data {x: one, z: two}}
- <<: *first
  metadata: {name: b}
  data: {<<: *data, z: three}
`
	for name, repo := range map[string]files{
		"plain":     {"apps/shop/a.yaml": list},
		"kustomize": {"apps/shop/a.yaml": list, "apps/shop/kustomization.yaml": "resources: [a.yaml]"},
		"JSON and .yml behind a link": {
			"apps/shop/a.yaml": "", "apps/shop/deep/my file.yml": "-> ../../../common/b", "common/b": configMap("b", "x: one", "z: three"), "apps/shop/notes.txt": "[",
			"apps/shop/a.json": "{\n\t\"apiVersion\": \"v1\", \"kind\": \"ConfigMap\", \"metadata\": {\"name\": \"a\"}, \"data\": {\"x\": \"one\", \"z\": \"two\"}}",
		},
	} {
		assert.Equal(t, want, unit(t, repo.render(), "app/shop").Fingerprint, name)
	}
}
