package render_test

import (
	"maps"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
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
