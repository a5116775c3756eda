//go:build slow

package test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// diamond has each folder use the one below it twice.
func diamond(bottom files, file, text string) files {
	for i := 1; i <= 40; i++ {
		bottom[fmt.Sprintf("d%d/%s", i, file)] = strings.ReplaceAll(text, "BELOW", fmt.Sprint("../d", i-1))
	}
	return bottom
}

// dense has nearly all the values that a document may have.
func dense() string { return "[x" + strings.Repeat(",x", 99_000) + "]" }

func bigIndex(versions int) string {
	entry := "  - name: other\n    version: 1.0.%[1]d\n    digest: " + strings.Repeat("0", 64) + "\n    urls:\n    - https://example.com/other-1.0.%[1]d.tgz\n    keywords:\n" +
		strings.Repeat("    - a-keyword\n", 20) + "    description: " + strings.Repeat("What it is for. ", 40) + "\n"
	return shopInIndex + "  other:\n" + numbered(versions, entry)
}

func TestLongInputThatGrowsIsRefusedByName(t *testing.T) {
	const (
		built    = `apps/shop/kustomization.yaml:1: building this with kustomize`
		template = `charts/shop/templates/loop.yaml: chart shop`
		overTime = ` passes the limit of 30 s of processor time`
		overMany = ` passes the limit of 500,000 keys and values`
		overWide = ` passes the limit of 100,000 keys and values in a document`
		overAll  = ` passes the limit of 20,000 files and folders`
	)
	manifest := func(text func() string) func(*scenario) files {
		return func(*scenario) files { return files{"apps/shop/a.yaml": text()} }
	}
	longAliases := "[&a " + strings.Repeat("x", 100_000) + strings.Repeat(", *a", 20_000) + "]"
	copies := `[{"op": "add", "path": "/x", "value": {"a": "` + strings.Repeat("b", 10_000) + `"}}` + numbered(40, `, {"op": "copy", "from": "/x", "path": "/x/k%[1]d"}`) + "]"
	requireRefused(t, []limitCase{
		{"16 MiB of list items", `apps/shop/a.yaml:5: the file` + overWide, manifest(func() string { return thing("a", "[x"+strings.Repeat(",x", 8_000_000)+"]") })},
		{"16 MiB of keys with no values", `apps/shop/a.yaml:5: the file` + overWide, manifest(func() string { return thing("a", "{x"+strings.Repeat(",x", 8_000_000)+"}") })},
		{"16 MiB of comments", `apps/shop/a.yaml:\d+: the file` + overWide, manifest(func() string { return "a: b\n" + strings.Repeat("#\n\n", 5_000_000) + "c: d" })},
		{"16 MiB of empty documents", `apps/shop/a.yaml:\d+: the file` + overMany, manifest(func() string { return strings.Repeat("---\n", 4_000_000) })},
		{"16 MiB of JSON", `apps/shop/x.json:1: the file` + overWide, func(*scenario) files { return files{"apps/shop/x.json": "[1" + strings.Repeat(",1", 8_000_000) + "]"} }},
		{"many references", `apps/shop/a.yaml:5: with .*100,000 references`, manifest(func() string { return thing("a", strings.Repeat("${{cluster.name}}", 150_000)) })},
		{"many open references", `apps/shop/a.yaml:5: a \$\{\{ is not closed`, manifest(func() string { return thing("a", strings.Repeat("${{", 150_000)) })},
		{"many dense documents", `apps/shop/a.yaml:\d+: the file` + overMany, manifest(func() string { return numbered(30, thing("a%[1]d", dense())) })},
		{"many dense files", `apps/shop/y.yaml:\d+: with this document, app/shop` + overMany, func(*scenario) files {
			return files{"apps/shop/x.yaml": numbered(4, thing("x%[1]d", dense())), "apps/shop/y.yaml": numbered(4, thing("y%[1]d", dense()))}
		}},
		{"many dense definitions", `clusters/y.yaml: with this file, the sum of all definitions` + overMany, func(*scenario) files {
			profiles := numbered(4, "---\n"+definition("Profile", "p%[1]d", "vars: {a: "+dense()+"}"))
			return files{"clusters/x.yaml": profiles, "clusters/y.yaml": profiles}
		}},
		{"many large files", `with apps/shop/z.yaml, app/shop` + overRead, func(*scenario) files {
			text := strings.Repeat("x", 15*mebibyte)
			return files{"apps/shop/x.yaml": thing("x", text), "apps/shop/y.yaml": thing("y", text), "apps/shop/z.yaml": thing("z", text)}
		}},
		{"dense files under kustomize", `apps/shop/b.yaml:\d+: with this document, app/shop` + overMany + "|" + built + overMemory, func(*scenario) files {
			return files{
				"apps/shop/kustomization.yaml": "resources: [a.yaml, b.yaml]",
				"apps/shop/a.yaml":             numbered(5, thing("x%[1]d", dense())), "apps/shop/b.yaml": numbered(5, thing("y%[1]d", dense())),
			}
		}},
		{"vars that double a list", `clusters/cluster.yaml:\d+: with .*, app/shop` + overMany,
			asIs(withVars("  v0: x" + numbered(40, "\n  v%[1]d:\n  - ${{ vars.v%[2]d }}\n  - ${{ vars.v%[2]d }}")))},
		{"defaults for many containers", `apps/shop/a.yaml:2: with Pod/.*/a, app/shop` + overText, asIs(files{
			"clusters/shop.yaml": app("shop", "defaults: {securityContext: {a: "+strings.Repeat("x", 100_000)+"}}"),
			"apps/shop/a.yaml":   strings.NewReplacer("example.com/", "", "Thing", "Pod").Replace(thing("a", "{containers: [{}"+strings.Repeat(", {}", 20_000)+"]}")),
		})},
		{"a large SOPS file", `secrets/db.yaml: the file passes the limit of 4 MiB for an encrypted file`, func(*scenario) files { return sopsLike("b: " + strings.Repeat("x", 4*mebibyte)) }},
		{"aliases that show after decryption", `apps/shop/x.enc:5: the file` + overAliases, func(s *scenario) files {
			s.encrypt("apps/shop/x.enc", thing("a", aliasBomb))
			return files{"apps/shop/kustomization.yaml": "resources: [x.enc]"}
		}},

		{"links in a diamond", `clusters/shop.yaml:7: apps/shop` + overAll, func(s *scenario) files {
			s.write(diamond(files{"d0/a.txt": ""}, "a.txt", ""))
			for i := 1; i <= 12; i++ {
				for _, name := range []string{"a", "b", "c"} {
					require.NoError(s, os.Symlink(fmt.Sprint("../d", i-1), filepath.Join(s.work, fmt.Sprint("d", i), name)))
				}
			}
			require.NoError(s, os.Symlink("../../d12", filepath.Join(s.work, "apps/shop/all")))
			return nil
		}},
		{"components in a diamond", `with d\d+/kustomization.yaml, app/shop` + overAll, asIs(diamond(files{
			"apps/shop/kustomization.yaml": "components: [../../d40]", "d0/kustomization.yaml": "{kind: Component, namePrefix: a}",
		}, "kustomization.yaml", "{kind: Component, components: [BELOW, BELOW]}"))},
		{"bases in a diamond", `apps/shop/kustomization.yaml:1: building this with kustomize passes|d\d+/.*app/shop passes`, func(*scenario) files {
			repo := diamond(files{
				"apps/shop/kustomization.yaml": "resources: [../../d40]", "d0/kustomization.yaml": "resources: [a.yaml]", "d0/a.yaml": configMap("a", strings.Repeat("x", 200_000)),
			}, "kustomization.yaml", "resources: [a, b]")
			diamond(repo, "a/kustomization.yaml", "{namePrefix: a, resources: [../BELOW]}")
			return diamond(repo, "b/kustomization.yaml", "{namePrefix: b, resources: [../BELOW]}")
		}},
		{"sub-charts in a diamond", `d\d+/Chart.yaml:1: with the dependency \w, app/shop passes the limit of 500 `, asIs(diamond(
			files{"clusters/shop.yaml": chartApp("{path: d40}"), "d0/Chart.yaml": chartMetadata},
			"Chart.yaml", chartMetadata+"dependencies: [{name: a, repository: 'file://BELOW'}, {name: b, repository: 'file://BELOW'}]"))},
		{"aliases in an inline patch", built + overMemory, asIs(kustomizing(fmt.Sprintf("patches: [{target: {}, patch: %q}]", thing("a", aliasBomb))))},
		{"a patch that doubles", built + " passes the limit of (300|32) MiB", asIs(kustomizing("patches: [{target: {}, patch: '" + copies + "'}]"))},
		{"an App's patch that doubles", `clusters/shop.yaml:8: building this with kustomize passes the limit of (300|32) MiB`,
			asIs(files{"clusters/shop.yaml": app("shop", "patches: [{target: {}, patch: '"+copies+"'}]")})},
		{"replacements that double", built + overMemory, asIs(kustomizing("replacements:" +
			numbered(40, "\n- {source: {kind: ConfigMap, fieldPath: data}, targets: [{select: {}, fieldPaths: [data.k%[1]d], options: {create: true}}]}") +
			numbered(40, "\n- {source: {kind: ConfigMap, fieldPath: data}, targets: [{select: {}, fieldPaths: [data.k%[1]d], options: {create: true}}]}")))},
		{"an annotation for many objects", built + " passes the limit of (300|32) MiB", asIs(files{
			"apps/shop/kustomization.yaml": "resources: [a.yaml]\ncommonAnnotations: {a: " + strings.Repeat("x", 2*mebibyte) + "}", "apps/shop/a.yaml": numbered(20, configMap("c%[1]d", "x")),
		})},

		{"an archive of many files", `with x.tgz, app/shop` + overAll, func(s *scenario) files {
			content := files{}
			for i := range 20_001 {
				content[fmt.Sprint(i)] = ""
			}
			return files{"clusters/shop.yaml": chartApp("{path: x.tgz}"), "x.tgz": s.packed(content)}
		}},
		{"dense values in a packed sub-chart", `charts/shop/Chart.yaml:1: loading the chart charts/shop` + overMemory, func(s *scenario) files {
			return chartWith(files{"charts/shop/charts/x.tgz": s.packed(files{"values.yaml": "a: [x" + strings.Repeat(",x", 8_000_000) + "]"})})
		}},
		{"an index with no end", `fetch https://.*: read its index.yaml: it passes the limit of 128 MiB`, func(s *scenario) files { return s.chartFrom(nil) }},
		{"a dense index", `fetch https://.*: its index.yaml` + overMemory, func(s *scenario) files {
			return s.chartFrom(files{"/index.yaml": "entries: {a: [x" + strings.Repeat(",x", 8_000_000) + "]}"})
		}},

		{"until", template + overMemory, templateOf(`{{ until 2000000000 }}`)},
		{"a loop that writes", template + overMemory, templateOf(`{{ range 2000000000 }}` + strings.Repeat("x", 1000) + `{{ end }}`)},
		{"a loop with no end", template + overTime, templateOf(`{{ range 2000000000 }}{{ range 2000000000 }}{{ end }}{{ end }}`)},
		{"a text that doubles", template + overMemory, templateOf(`{{ $a := "x" }}{{ range 60 }}{{ $a = print $a $a }}{{ end }}`)},
		{"a list that doubles", template + overMemory, templateOf(`{{ $a := "x" }}{{ range 60 }}{{ $a = list $a $a }}{{ end }}{{ toYaml $a }}`)},
		{"a tpl that calls itself", template + ` (recurses without end|` + overMemory[1:] + `)`, asIs(chartWith(files{
			"charts/shop/values.yaml": "a: '{{ tpl .Values.a . }}'", "charts/shop/templates/loop.yaml": `{{ tpl .Values.a . }}`,
		}))},
		{"aliases in fromYaml", template + overMemory, templateOf(`{{ fromYaml "a: ` + longAliases + `" | len }}`)},
		{"aliases in a template's output", template + overMemory, templateOf(thing("a", longAliases))},
		{"too much output", template + overText, templateOf(`{{ repeat 34000000 "#" }}`)},
		{"too many objects from a template", `charts/shop/templates/loop.yaml: with this object, app/shop passes the limit of 10,000 objects`,
			templateOf(`{{ range 10001 }}` + "\n" + configMap("c{{ . }}", "x") + `{{ end }}`)},
		{"a schema that doubles", `charts/shop/values.schema.json: chart shop` + overMemory, asIs(chartWith(files{"charts/shop/values.schema.json": `{"$ref": "#/$defs/d60", "$defs": {"d0": false` +
			numbered(60, `, "d%[1]d": {"anyOf": [{"$ref": "#/$defs/d%[2]d"}, {"$ref": "#/$defs/d%[2]d"}]}`) + "}}"}))},

		{"a dense module", `infra/main.tf: reading the module` + overMemory, func(*scenario) files {
			return moduleWith(files{"infra/main.tf": "locals { a = [1" + strings.Repeat(",1", 8_000_000) + "] }"})
		}},
		{"locals that double", `infra/main.tf: reading the module` + overMemory, asIs(moduleWith(files{
			"infra/main.tf": "terraform {\n backend \"http\" {}\n}\nlocals {\n a0 = \"" + strings.Repeat("x", 1000) + "\"" + numbered(60, "\n a%[1]d = \"${local.a%[2]d}${local.a%[2]d}\"") + "\n}",
		}))},
	})
}

func TestLongLargeInputInsideTheLimitsWorks(t *testing.T) {
	crds := func(count int) (text string) {
		for i := range count {
			text += bigCRD(fmt.Sprint("a", i))
		}
		return text
	}
	requireAccepted(t, []limitCase{
		{name: "16 MB of CRDs", make: func(*scenario) files { return files{"apps/shop/x.yaml": crds(19)} }},
		{name: "two files of nearly 16 MiB", make: func(*scenario) files {
			text := strings.Repeat("x", 16*mebibyte-1000)
			return files{"apps/shop/x.yaml": thing("x", text), "apps/shop/y.yaml": thing("y", text)}
		}},
		{name: "8 MB of CRDs under kustomize", make: func(*scenario) files {
			return files{"apps/shop/kustomization.yaml": "resources: [a.yaml]\nnamespace: shop", "apps/shop/a.yaml": crds(10)}
		}},
		{name: "16 MB of CRDs in a chart", make: func(*scenario) files { return chartWith(files{"charts/shop/crds/a.yaml": crds(19)}) }},
		{name: "1,000 objects under kustomize", make: asIs(files{"apps/shop/kustomization.yaml": "resources: [a.yaml]", "apps/shop/a.yaml": numbered(1000, configMap("c%[1]d", "x"))})},
		{name: "half a million values", make: func(*scenario) files {
			return files{"apps/shop/a.yaml": numbered(5, thing("x%[1]d", dense()))}
		}},
		{name: "an index of 60 MB", make: func(s *scenario) files {
			return s.chartFrom(files{"/index.yaml": bigIndex(53_000), "/shop.tgz": s.packed(files{"templates/a.yaml": configMap("a", "one")})})
		}},
	})
}
