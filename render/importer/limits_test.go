package importer

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// times joins a format, filled with each number below n and the one after it.
func times(n int, format string) string {
	var text strings.Builder
	for i := range n {
		text.WriteString(strings.NewReplacer("THIS", strconv.Itoa(i), "NEXT", strconv.Itoa(i+1)).Replace(format))
	}
	return text.String()
}

func TestInputPastALimitIsRefusedByName(t *testing.T) {
	const manifest = "kind: InputManifest\n"
	aliases := "a0: &a0 [x, x]\n" + times(40, "aNEXT: &aNEXT [*aTHIS, *aTHIS]\n")
	diamond := files{"app/kustomization.yaml": "resources: [../0]\n", "40/kustomization.yaml": "resources: [a.yaml]\n", "40/a.yaml": configMap}
	for i := range 40 {
		diamond[fmt.Sprint(i, "/kustomization.yaml")] = "resources: [a, b]\n"
		for _, side := range []string{"a", "b"} {
			diamond[fmt.Sprint(i, "/", side, "/kustomization.yaml")] = fmt.Sprintf("namePrefix: %s\nresources: [../../%d]\n", side, i+1)
		}
	}
	breeding := func(children int, name string) files {
		return files{
			"clusters/prod/app.yaml": kustomization("app", "path: app\npostBuild: {substitute: {ID: k}}"),
			"app/all.yaml":           times(children, kustomization("${ID}-THIS", "path: app\npostBuild:\n  substitute:\n    ID: "+name)),
		}
	}
	for name, c := range map[string]struct {
		translate translator
		input     files
		want      string
	}{
		"a huge file":               {Claudie, files{"a.yaml": manifest + strings.Repeat("#", 17<<20)}, "a.yaml: the file passes the limit of 16 MiB"},
		"a dense file":              {Claudie, files{"a.yaml": "[" + strings.Repeat("1,", 7<<20) + "]"}, `a.yaml:1: the file passes the limit of [\d,]+ keys and values`},
		"deep nesting":              {Radiant, files{"cluster.json": strings.Repeat("[", 5000) + strings.Repeat("]", 5000)}, "cluster.json:1: the file passes the limit of 200 levels"},
		"an alias bomb":             {Flux, fluxApp(files{"app/a.yaml": configMap + aliases}), `app/a.yaml:\d+: the file passes the limit of .* aliases`},
		"a repeated text":           {Claudie, files{"a.yaml": "a: &a " + strings.Repeat("x", 1<<20) + "\nb:\n" + times(1000, "- *a\n")}, `a.yaml:\d+: the file passes the limit of .* text`},
		"bases that double":         {Flux, fluxApp(diamond), `\.yaml:\d: with this, the kustomization passes the limit of 20,000 files`},
		"Kustomizations that breed": {Flux, breeding(50, "${ID}-THIS"), `app/all.yaml:\d+: with this, the cluster passes the limit of 2,000 Kustomizations`},
		"a variable that breeds":    {Flux, breeding(1, strings.Repeat("${ID}", 300)), `app/all.yaml:\d+: with this, the cluster passes the limit of 2 MiB`},
		"a patch that copies itself": {Flux, fluxApp(files{
			"app/a.yaml":             configMap + "data: {a: " + strings.Repeat("x", 1<<16) + "}\n",
			"app/kustomization.yaml": "resources: [a.yaml]\npatches:\n- target: {kind: ConfigMap}\n  patch: |\n" + times(40, "    - {op: copy, from: /data, path: /data/THIS}\n"),
		}), `clusters/prod/app.yaml:2: the build of app passes the limit of`},
		"locals that double": {Radiant, files{"main.tf": "locals {\n  l0 = \"x\"\n" + times(60, "  lNEXT = \"${local.lTHIS}${local.lTHIS}\"\n") + "}\n"}, "main.tf: reading it passes the limit of"},
		"deep HCL":           {Radiant, files{"main.tf": "a = " + strings.Repeat("[", 100_000)}, "main.tf: reading it recurses without end"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := c.input.importWith(c.translate)
			require.Error(t, err)
			assert.Regexp(t, c.want, err.Error())
		})
	}
}

func TestCirclesInAFluxRepoAreListed(t *testing.T) {
	repo, err := files{
		"clusters/prod/all.yaml":    kustomization("bases", "path: bases") + kustomization("plugin", "path: plugin"),
		"bases/kustomization.yaml":  "resources: [../other]\n",
		"other/kustomization.yaml":  "resources: [../bases]\n",
		"plugin/kustomization.yaml": "transformers: [self.yaml]\n",
		"plugin/self.yaml":          "{apiVersion: builtin, kind: PatchTransformer, metadata: {name: self}, path: self.yaml}\n",
	}.importWith(Flux)
	require.NoError(t, err)
	assert.Contains(t, repo.Report(), "bases/kustomization.yaml:1: the kustomization in bases includes itself")
	assert.Contains(t, repo.Report(), "Kustomization flux-system/plugin: it cannot be built")
}

func TestAnAppWaitsThroughKustomizationsThatEachDependOnAllBefore(t *testing.T) {
	const n = 40
	all := kustomization("k0", "path: first")
	for i := 1; i < n; i++ {
		all += kustomization(fmt.Sprint("k", i), "path: empty\ndependsOn: ["+times(i, "{name: kTHIS},")+"]")
	}
	repo, err := files{
		"clusters/prod/all.yaml": all + kustomization("last", fmt.Sprintf("path: last\ndependsOn: [{name: k%d}]", n-1)),
		"first/a.yaml":           configMap, "empty/README": "", "last/a.yaml": strings.Replace(configMap, "name: a", "name: b", 1),
	}.importWith(Flux)
	require.NoError(t, err)
	assert.Contains(t, string(repo.Files["clusters/apps/last.yaml"]), "dependsOn: [k0]\n")
}

func TestWhatIsLargeAndOrdinaryIsImported(t *testing.T) {
	crd := "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: big.example.com}\nspec:\n" +
		times(60, "  partTHIS:\n"+times(80, "    fieldTHIS:\n      type: string\n      description: "+strings.Repeat("Words, and more. ", 8)+"\n"))
	require.Greater(t, len(crd), 800_000)
	repo, err := fluxApp(files{"app/crd.yaml": crd, "data/unrelated.json": strings.Repeat(" ", 17<<20)}).importWith(Flux)
	require.NoError(t, err)
	assert.True(t, crd == string(repo.Files["manifests/app/crd.yaml"]))
}
