package render_test

import (
	"archive/tar"
	"compress/gzip"
	"encoding/json"
	"errors"
	"maps"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/windvane-dev/windvane/render"
	"github.com/windvane-dev/windvane/render/spec"
)

// chartApp has its chart on line 6.
func chartApp(chart string, spec ...string) string {
	return definition("App", "shop", append([]string{"clusters: [prod]", "chart: " + chart}, spec...)...)
}

// chart makes the shop a chart with one template, and lays more files over that.
func chart(template string, more files, spec ...string) files {
	repo := files{
		"clusters/shop.yaml": chartApp("{path: charts/shop}", spec...), "charts/shop/templates/a.yaml": template,
		"charts/shop/Chart.yaml": "apiVersion: v2\nname: shop\nversion: 1.0.0\n",
	}
	maps.Copy(repo, more)
	return repo
}

func TestValuesGoOverFilesAndFilesOverTheChartsOwn(t *testing.T) {
	repo := chart(configMap("a", "values: {{ toJson .Values | quote }}"), files{
		"charts/shop/values.yaml": "{own: 1, file: 1, last: 1, gone: 1}", "first.yaml": "{file: 2, last: 2}", "second.yaml": "file: ${{ cluster.name }}",
	}, "valuesFiles: [first.yaml, second.yaml]", "values: {last: 1.30, gone: null}")
	assert.JSONEq(t, `{"values": "{\"file\":\"prod\",\"last\":\"1.30\",\"own\":1}"}`, repo.field(t, "data"))
}

func TestAChartThatInsistsOnAnAPICanBeChecked(t *testing.T) {
	repo := chart(`{{ if not (.Capabilities.APIVersions.Has "monitoring.coreos.com/v1") }}{{ fail "install it first" }}{{ end }}`+"\n"+configMap("a", "a: b"), nil)
	assert.JSONEq(t, `{"a": "b"}`, repo.field(t, "data"))
}

func TestASchemaThatRefersElsewhereIsNotFollowed(t *testing.T) {
	repo := chart(configMap("a", "a: b"), files{"charts/shop/values.schema.json": `{"$ref": "https://schemas.invalid/values.json", "required": ["x"]}`})
	assert.JSONEq(t, `{"a": "b"}`, repo.field(t, "data"))
}

func TestASchemasFaultsAreAlwaysToldInOneOrder(t *testing.T) {
	more := files{}
	for _, name := range []string{"c", "a", "b"} {
		sub := "charts/shop/charts/" + name
		more[sub+"/Chart.yaml"] = "apiVersion: v2\nversion: 1.0.0\nname: " + name
		more[sub+"/values.yaml"] = "{x: one, w: two, z: 1, v: 1}"
		more[sub+"/values.schema.json"] = `{"additionalProperties": false, "properties": {"global": {}, "w": {"type": "integer"}, "x": {"type": "integer"}}}`
	}
	const faults = ": - at '': additional properties 'v', 'z' not allowed - at '/w': got string, want integer - at '/x': got string, want integer"
	for range 10 {
		assert.Regexp(t, "(?s)of a"+faults+".*of b"+faults+".*of c"+faults, chart(configMap("a", "a: b"), more).render().Problems().Error())
	}
}

func TestAChartThatFailsOnAStandInIsNotPassedInSilence(t *testing.T) {
	fleet := chart("a: [", files{"clusters/prod.yaml": cluster("stacks: {net: {module: infra}}"), "infra/main.tf": `output "id" { value = 1 }`},
		"values:\n  id: ${{ stacks.net.id }}").render()
	assert.Empty(t, fleet.Problems())
	assert.Contains(t, fleet.Warnings.Error(), "charts/shop/templates/a.yaml: chart shop was not checked")
}

func TestATemplateKeepsItsDocumentsWhateverEndsItsLines(t *testing.T) {
	for _, end := range []string{"\n", "\r\n", "\r"} {
		template := strings.ReplaceAll(configMap("a", "a: b")+"---\n"+configMap("b", "a: b"), "\n", end)
		assert.Len(t, unit(t, chart(template, nil).render(), "app/shop").App.Objects, 2, "%q", end)
	}
}

func TestWhatHelmKeepsIsNotPrunedAndCRDsCanBeLeftOut(t *testing.T) {
	repo := chart(configMap("plain", "a: b")+"---\n"+configMap("kept, annotations: {helm.sh/resource-policy: keep}", "a: b"),
		files{"charts/shop/crds/a.yaml": "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: crd}}"})
	kept := func() map[string]bool {
		byName := map[string]bool{}
		for _, object := range unit(t, repo.render(), "app/shop").App.Objects {
			byName[object.ID.Name] = object.Keep
		}
		return byName
	}
	assert.Equal(t, map[string]bool{"plain": false, "kept": true, "crd": true}, kept())
	repo["clusters/shop.yaml"] = chartApp("{path: charts/shop, skipCRDs: true}")
	assert.Equal(t, map[string]bool{"plain": false, "kept": true}, kept())
}

func TestAChartsFaultsSayWhereTheyAre(t *testing.T) {
	valid, metadata := configMap("a", "a: b"), "apiVersion: v2\nname: shop\nversion: 1.0.0\n"
	for want, repo := range map[string]files{
		`charts/shop/templates/a.yaml:5: chart shop: `:                      chart(configMap("a", `a: {{ required "set a" .Values.a }}`), nil),
		`function "env" not defined`:                                        chart(configMap("a", `a: {{ env "HOME" }}`), nil),
		`charts/shop/templates/a.yaml: the template gives broken YAML`:      chart("a: [", nil),
		`clusters/shop.yaml:6: shop is a library chart`:                     chart(valid, files{"charts/shop/Chart.yaml": metadata + "type: library"}),
		`charts/shop/Chart.yaml:1: the dependency db is not in charts/`:     chart(valid, files{"charts/shop/Chart.yaml": metadata + "dependencies: [{name: db}]"}),
		`charts/shop/Chart.yaml:1: the chart charts/shop depends on itself`: chart(valid, files{"charts/shop/Chart.yaml": metadata + "dependencies: [{name: db, repository: 'file://.'}]"}),
		`list.yaml:1: a file of values must be a map`:                       chart(valid, files{"list.yaml": "[a]"}, "valuesFiles: [list.yaml]"),
		`the values do not fit the values.schema.json of shop: - at '/size': got string, want integer`: chart(valid,
			files{"charts/shop/values.schema.json": `{"properties": {"size": {"type": "integer"}}}`}, "values: {size: large}"),
	} {
		assert.Contains(t, repo.render().Problems().Error(), want)
	}
}

func TestAChartSeesTheAPIsOfItsOwnCRDs(t *testing.T) {
	repo := chart(configMap("a", `has: '{{ range list "v1" "v1/Widget" "v2" }}{{ $.Capabilities.APIVersions.Has (print "example.com/" .) }} {{ end }}'`), files{
		"charts/shop/crds/a.yaml": `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: crd},
  spec: {group: example.com, names: {kind: Widget}, versions: [{name: v1, served: true}, {name: v2, served: false}]}}`,
	})
	assert.JSONEq(t, `{"has": "true true false "}`, repo.field(t, "data"))
}

func TestNotesAndHooksAreToldAsHelmTellsThem(t *testing.T) {
	hook := func(name, annotations string) string {
		return "---\n" + configMap(name+", annotations: {"+annotations+"}", "a: b")
	}
	shop := unit(t, chart(
		hook("unknown", "helm.sh/hook: 'pre-install,crd-install'")+hook("known", "helm.sh/hook: 'Pre-Install, test', helm.sh/hook-delete-policy: Hook-Succeeded"),
		files{"charts/shop/templates/upgrade-NOTES.txt": "Read this: it is: no YAML"},
	).render(), "app/shop").App
	assert.Empty(t, shop.Objects)
	require.Len(t, shop.Hooks, 1)
	assert.Equal(t, "known", shop.Hooks[0].ID.Name)
	assert.True(t, shop.Hooks[0].Transient)
}

func TestAnArchiveThatLacksADependencyIsRefused(t *testing.T) {
	const metadata = "apiVersion: v2\nname: shop\nversion: 1.0.0\ndependencies: [{name: db, version: 1.0.0}]"
	var archive strings.Builder
	zipper := gzip.NewWriter(&archive)
	packer := tar.NewWriter(zipper)
	require.NoError(t, errors.Join(packer.AddFS(fstest.MapFS{"shop/Chart.yaml": {Data: []byte(metadata)}}), packer.Close(), zipper.Close()))
	assert.Contains(t, files{"clusters/shop.yaml": chartApp("{path: shop.tgz}"), "shop.tgz": archive.String()}.render().Problems().Error(),
		"clusters/shop.yaml:6: the archive shop.tgz lacks its dependency db")
}

func TestAChartThatHadToBeStoppedIsNotRunAgainUntilItChanges(t *testing.T) {
	repo, renderer := chart(`{{ $a := dict }}{{ set $a "a" $a }}`, nil), newRenderer()
	after := func(change files) (problems string, read []string) {
		maps.Copy(repo, change)
		problems = renderer.Render(countingTree{repo.tree(), &read}, render.Known{}).Problems().Error()
		return problems, read
	}
	first, _ := after(nil)
	require.Contains(t, first, "charts/shop/templates/a.yaml: chart shop recurses without end")
	second, read := after(files{"README.md": "new"})
	assert.Equal(t, first, second)
	assert.Empty(t, read)
	mended, _ := after(files{"charts/shop/templates/a.yaml": configMap("a", "a: b")})
	assert.Empty(t, mended)
}

func TestLookupsThatHangHoldUpNoOtherChart(t *testing.T) {
	template := unit(t, chart(configMap("a", `a: "{{ (lookup "v1" "Secret" "a" "b").size }}"`), nil).render(), "app/shop").App.Chart.Template
	var asked, done sync.WaitGroup
	// Each is answered only once all have asked, which is more than run at a time.
	asked.Add(3)
	for range 3 {
		done.Go(func() {
			manifests, err := template(spec.ChartContext{Lookup: func(_, _, _, _ string) (json.RawMessage, error) {
				asked.Done()
				asked.Wait()
				return json.RawMessage(`{"size": 10000000}`), nil
			}})
			assert.NoError(t, err)
			assert.Contains(t, manifests["shop/templates/a.yaml"], `a: "10000000"`)
		})
	}
	done.Wait()
}
