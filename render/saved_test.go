package render_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/windvane-dev/windvane/render/spec"
)

func utf16(order unicode.Endianness, mark unicode.BOMPolicy) func(string) string {
	return func(text string) string {
		encoded, _ := unicode.UTF16(order, mark).NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n"))
		return encoded
	}
}

// everyKindOfFile has accents in its values, and spaces and accents in its paths.
func everyKindOfFile() files {
	return files{
		"clusters/prod.yaml": cluster("vars: {city: Zürich}"), "clusters/my café/shop.yml": app("shop"), "clusters/shop.yaml": "",
		"apps/shop/a.yaml":                    configMap("a", "city: ${{ vars.city }}", "text: |", "  two", "  lines"),
		"apps/shop/c.JSON":                    `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "c"},` + "\n" + `"data": {"key": "é"}}` + "\n",
		"apps/shop/sub dir/kustomization.yml": "resources: [b é.yaml]\nnamePrefix: x-\npatches: [{path: patch.yaml}]\nconfigMapGenerator: [{name: env, envs: [a.env]}]\n",
		"apps/shop/sub dir/b é.yaml":          configMap("b", "key: é"), "apps/shop/sub dir/patch.yaml": configMap("b", "patched: ü"), "apps/shop/sub dir/a.env": "A=é\nB=two\n",

		"clusters/blog.yaml":                 definition("App", "blog", "clusters: [prod]", "chart: {path: my charts/blög}", "valuesFiles: [my values.yml]"),
		"my values.yml":                      "given: ${{ vars.city }}\n",
		"my charts/blög/Chart.yaml":          "apiVersion: v2\nname: blog\nversion: 1.0.0\n",
		"my charts/blög/values.yaml":         "own: |\n  é\n  two\n",
		"my charts/blög/.helmignore":         "templates/*.bak\n",
		"my charts/blög/values.schema.json":  `{"required": ["own"]}` + "\n",
		"my charts/blög/templates/a.bak":     "{{",
		"my charts/blög/templates/_a.tpl":    "{{- define \"name\" -}}\nblög\n{{- end }}\n",
		"my charts/blög/templates/NOTES.txt": "{{ .Values.own }}\n",
		"my charts/blög/templates/a b.yml":   configMap("d", "own: {{ quote .Values.own }}", "given: {{ .Values.given }}", `name: {{ include "name" . }}`),
	}
}

func objectsOf(t *testing.T, repo files) (objects []string) {
	fleet := repo.render()
	for _, object := range slices.Concat(unit(t, fleet, "app/shop").App.Objects, unit(t, fleet, "app/blog").App.Objects) {
		objects = append(objects, string(object.JSON))
	}
	return objects
}

func TestFilesAsPeopleSaveThemGiveTheCleanResult(t *testing.T) {
	want := objectsOf(t, everyKindOfFile())
	require.Len(t, want, 5)
	for name, way := range map[string]struct {
		save     func(string) string
		onlyYAML bool
	}{
		"a BOM":                  {save: func(text string) string { return "\ufeff" + text }},
		"CRLF":                   {save: func(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") }},
		"UTF-16 from PowerShell": {save: utf16(unicode.LittleEndian, unicode.UseBOM)},
		"UTF-16, big-endian":     {save: utf16(unicode.BigEndian, unicode.UseBOM)},
		"blank lines":            {save: func(text string) string { return "\n" + text + "\n\n" }, onlyYAML: true},
		"empty documents":        {save: func(text string) string { return "---\n" + text + "---\n# nothing\n---\n" }, onlyYAML: true},
		"an end marker":          {save: func(text string) string { return "---\n" + text + "...\n" }, onlyYAML: true},
		"comments":               {save: func(text string) string { return "# Für: ${ a }\n" + text + "# the end" }, onlyYAML: true},
	} {
		t.Run(name, func(t *testing.T) {
			saved := everyKindOfFile()
			for file, text := range saved {
				if !way.onlyYAML || strings.HasSuffix(file, "ml") {
					saved[file] = way.save(text)
				}
			}
			assert.Equal(t, want, objectsOf(t, saved))
		})
	}
}

func TestAFileInAnotherEncodingIsRefusedAsThat(t *testing.T) {
	latin1 := func(text string) string { return strings.NewReplacer("é", "\xe9", "ü", "\xfc").Replace(text) }
	for want, save := range map[string]func(string) string{
		"clusters/prod.yaml:6": latin1, "apps/shop/c.JSON:2": latin1, "apps/shop/sub dir/b é.yaml:5": latin1, "apps/shop/a.yaml:1": utf16(unicode.LittleEndian, unicode.IgnoreBOM),
	} {
		repo := everyKindOfFile()
		file, _, _ := strings.Cut(want, ":")
		repo[file] = save(repo[file])
		assert.Contains(t, repo.render().Problems().Error(), want+": the file is neither in UTF-8, nor in UTF-16 with a byte order mark")
	}
}

func TestANoBreakSpaceFromAWebPageIsNamed(t *testing.T) {
	for _, values := range []string{"a: b\nc:\u00a0d\ne: f", "a:\n\u00a0\u00a0b: c"} {
		problems := chart(configMap("a", "a: b"), files{"values.yaml": values}, "valuesFiles: [values.yaml]").render().Problems()
		assert.Contains(t, problems.Error(), "values.yaml:2: this line has a no-break space")
	}
}

func TestAChartsOtherFilesLoseTheirBOMAsWithHelm(t *testing.T) {
	repo := chart(configMap("a", `a: {{ .Files.Get "nginx.conf" | quote }}`), files{"charts/shop/nginx.conf": "\ufeffuser www;"})
	assert.JSONEq(t, `{"a": "user www;"}`, repo.field(t, "data"))
}

func TestAModuleIsReadAsOpenTofuReadsIt(t *testing.T) {
	const text = "variable \"city\" {\n  default = \"Zürich\"\n}\n"
	module := func(file, content string) *spec.Fleet {
		return files{"clusters/prod.yaml": cluster("stacks: {net: {module: my infra, inputs: {city: Bern}}}"), "my infra/" + file: content}.render()
	}
	for _, saved := range []string{"\ufeff" + text, strings.ReplaceAll(text, "\n", "\r\n")} {
		assert.Equal(t, saved, string(unit(t, module("é.tf", saved), "stack/net").Stack.Files["my infra/é.tf"].Content))
	}
	assert.Contains(t, module("a.tf", utf16(unicode.LittleEndian, unicode.UseBOM)(text)).Problems().Error(), "my infra/a.tf:1: the file is in UTF-16")
	assert.Contains(t, module("a.tf.json", "\ufeff{}").Problems().Error(), "is JSON with a byte order mark")
	assert.Contains(t, module("a.tf", strings.ReplaceAll(text, "ü", "\xfc")).Problems().Error(), "my infra/a.tf:2: Invalid character encoding")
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
