package test

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/windvane-dev/windvane/reconcile/api"
)

func chartApp(chart string, spec ...string) string {
	return definition("App", "shop", append([]string{"selector: {}", "namespace: NAME", "chart: " + chart}, spec...)...)
}

// shopChart has a password that it looks up, and one that it does not.
func shopChart(version string) files {
	return files{
		"charts/shop/Chart.yaml":  "apiVersion: v2\nname: shop\nversion: " + version + "\n",
		"charts/shop/values.yaml": "value: default\nlimits: {cpu: 1, memory: 1Gi}\n",
		"charts/shop/templates/config.yaml": `apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
  annotations: {windvane.dev/roll: "false"}
data:
  value: {{ .Values.value | quote }}
  limits: {{ keys .Values.limits | sortAlpha | join " " }}
  upgrade: "{{ .Release.IsUpgrade }}"
  kubernetes: "{{ .Capabilities.KubeVersion.Minor }} {{ .Capabilities.APIVersions.Has "batch/v1/CronJob" }}"
`,
		"charts/shop/templates/secret.yaml": `{{- $old := lookup "v1" "Secret" .Release.Namespace .Release.Name }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}
data:
  kept: {{ dig "data" "kept" (randAlphaNum 20 | b64enc) $old }}
  random: {{ randAlphaNum 20 | b64enc }}
`,
		"charts/shop/templates/web.yaml":  strings.Replace(deployment, "name: web\n", "name: {{ .Release.Name }}\n", 1),
		"charts/shop/templates/NOTES.txt": "Thanks: {{ .Release.Name }} [",
	}
}

func chartRepo(spec ...string) files {
	repo := shopChart("1.0.0")
	maps.Copy(repo, files{"clusters/cluster.yaml": cluster("vars: {greeting: hello}"), "clusters/shop.yaml": chartApp("{path: charts/shop}", append(spec, "wait: false")...)})
	return repo
}

func TestAChartIsRenderedForItsCluster(t *testing.T) {
	s := newScenario(t)
	s.write(chartRepo("valuesFiles: [values/shop.yaml]", "values: {limits: {cpu: null}, cache: {size: 2}}", "images: {example.com/web: {tag: 9}}",
		"patches: [{target: {kind: Deployment}, patch: '- {op: add, path: /spec/replicas, value: 4}'}]"))
	s.push(files{
		"values/shop.yaml": "value: ${{ vars.greeting }}\nlimits: {disk: 1}\ncache: {size: 1}\n",
		"charts/shop/Chart.yaml": `{apiVersion: v2, name: shop, version: 1.0.0, dependencies: [
  {name: cache, version: "*", repository: file://../cache}, {name: cache, alias: spare, version: "*", repository: file://../cache, condition: spare.enabled}]}`,
		"charts/shop/values.yaml":           "limits: {cpu: 1, memory: 1Gi}\nspare: {enabled: false}\n",
		"charts/shop/crds/widget.yaml":      widgetCRD("Cluster", "v1"),
		"charts/shop/templates/widget.yaml": widget("v1") + "note: '${{ \"{{\" }} vars.greeting }}'\n",
		"charts/shop/templates/test.yaml":   job("test", "test", "helm.sh/hook: test") + job("cleanup", "cleanup", "helm.sh/hook: post-delete"),
		"charts/shop/.helmignore":           "*.bak\n", "charts/shop/templates/old.bak": "{{ broken",
		"charts/cache/Chart.yaml":       "{apiVersion: v2, name: cache, version: 0.1.0}",
		"charts/cache/templates/c.yaml": configMap("{{ .Chart.Name }}", "{{ .Values.size | quote }}"),
	})
	assert.Equal(t, api.App{Unit: api.Unit{Phase: api.Ready}, Version: "1.0.0", Objects: 6}, s.once(api.Ready).Apps["shop"])

	assert.Equal(t, map[string]string{"value": "hello", "limits": "disk memory", "upgrade": "false", "kubernetes": "34 true"}, s.data("ConfigMap", "shop"))
	assert.Equal(t, "2", s.value("cache"))
	assert.Equal(t, "4 example.com/web:9", s.field("Deployment", "shop", ".spec.replicas")+" "+s.image("Deployment", "shop"))
	assert.Empty(t, s.get("Widget", "one").GetNamespace())
	assert.Equal(t, "${{ vars.greeting }}", s.field("Widget", "one", ".note"), "a template gets no references")
	assert.Empty(t, s.kubectl("get", "jobs", "--output=name"))

	s.remove("clusters/shop.yaml")
	s.push(nil)
	s.approveByTrailer(s.once(api.AwaitingApproval).Held...)
	s.once(api.Ready)
	assert.Nil(t, s.find("Deployment", "shop"))
	s.uid("CustomResourceDefinition", "widgets.NAME.example.com")
}

func TestAChartsRandomPasswordDoesNotRotate(t *testing.T) {
	s := newScenario(t)
	s.push(chartRepo())
	assert.Contains(t, s.windvane(0, "plan"), "warning: two renders of shop/templates/secret.yaml differ")
	s.once(api.Ready)
	first := s.data("Secret", "shop")

	s.kubectl("delete", "secret", "shop")
	s.push(files{"clusters/shop.yaml": chartApp("{path: charts/shop}", "wait: false", "images: {example.com/web: {tag: 2}}", "stopped: true")})
	s.once(api.Ready)
	assert.Equal(t, first, s.data("Secret", "shop"), "the same chart and values have the same render, across a restart")

	s.push(files{"clusters/shop.yaml": chartApp("{path: charts/shop}", "wait: false", "values: {value: new}")})
	s.once(api.Ready)
	assert.Equal(t, first["kept"], s.data("Secret", "shop")["kept"], "lookup sees the cluster")
	assert.Equal(t, "true", s.data("ConfigMap", "shop")["upgrade"])
	s.requireHidden(first["kept"], first["random"])
}

func TestAHeldChartKeepsItsRenderAndItsID(t *testing.T) {
	s := newScenario(t)
	s.write(chartRepo())
	s.push(files{"clusters/cluster.yaml": cluster("gate: always")})
	held := s.once(api.AwaitingApproval).Held
	assert.Equal(t, held, s.once(api.AwaitingApproval).Held)
	s.approveByTrailer(held...)
	s.once(api.Ready)
}

func TestAChartThatIsGivenASecretShowsPathsAndNoValues(t *testing.T) {
	s := newScenario(t)
	s.write(chartRepo("valuesFiles: [values/secret.yaml]"))
	s.encrypt("values/secret.yaml", "value: first-password\n")
	s.push(files{"charts/shop/templates/config.yaml": configMap("shop", "{{ .Values.value | upper }}")})
	s.once(api.Ready)
	assert.Equal(t, "FIRST-PASSWORD", s.value("shop"))

	s.encrypt("values/secret.yaml", "value: second-password\n")
	assert.Contains(t, s.windvane(0, "plan", "--state-dir", s.state), "+data.value: ***")
	s.write(files{"charts/shop/templates/config.yaml": configMap("shop", "{{ .Values.value | upper | quote }}")})
	assert.Contains(t, s.windvane(0, "render", "--cluster", s.name), "value: '***'")

	s.push(files{"charts/shop/templates/label.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: x, labels: {a: '{{ .Values.value | upper }} !'}}}"})
	assert.Contains(t, s.once(api.Failed).Message, "Invalid value: ***")
	s.requireHidden("first-password", "FIRST-PASSWORD", "second-password", "SECOND-PASSWORD")
}

func TestRenamingAnAppWithAChart(t *testing.T) {
	s := newScenario(t)
	nodes := s.playKubelet()
	s.write(chartRepo())
	s.push(files{"charts/shop/templates/hooks.yaml": job("seed", "seed", "helm.sh/hook: post-install") + job("bye", "bye", "helm.sh/hook: pre-delete")})
	s.once(api.Ready)
	uid, passwords := s.uid("Deployment", "shop"), s.data("Secret", "shop")

	s.edit("clusters/shop.yaml", "name: shop}", "name: store}")
	assert.Contains(t, s.windvane(0, "plan", "--state-dir", s.state), "the release name changes with the App's name. If this is a rename, set `releaseName: shop`")
	s.push(nil)
	s.once(api.AwaitingApproval)
	assert.Nil(t, s.find("Deployment", "store"))

	s.push(files{"clusters/shop.yaml": s.read("clusters/shop.yaml") + "  releaseName: shop\n"})
	assert.Len(t, s.once(api.Ready).Apps, 1)
	assert.Equal(t, uid, s.uid("Deployment", "shop"))
	assert.Equal(t, passwords, s.data("Secret", "shop"))
	assert.Equal(t, []string{"seed  1.0.0"}, nodes.Jobs())
}

func TestAChartsHooksKnowInstallFromUpgrade(t *testing.T) {
	s := newScenario(t)
	nodes := s.playKubelet()
	s.write(chartRepo())
	s.push(files{"charts/shop/templates/hooks.yaml": job("a-second", "x", "helm.sh/hook: 'pre-install,pre-upgrade', helm.sh/hook-weight: '5'") +
		job("b-first", "x", "helm.sh/hook: pre-install, helm.sh/hook-delete-policy: hook-succeeded") + job("after", "x", "helm.sh/hook: post-upgrade") +
		"---\n{apiVersion: v1, kind: ServiceAccount, metadata: {name: hooks, annotations: {helm.sh/hook: pre-install, helm.sh/hook-delete-policy: hook-succeeded}}}\n" +
		"---\n{{ if .Release.IsInstall }}\n{apiVersion: v1, kind: ConfigMap, metadata: {name: once, annotations: {helm.sh/hook: pre-install}}}\n{{ end }}"})
	s.once(api.Ready)
	assert.Equal(t, []string{"b-first  1.0.0", "a-second  1.0.0"}, nodes.Jobs())
	assert.Nil(t, s.find("Job", "b-first"))
	assert.Nil(t, s.find("ServiceAccount", "hooks"))

	s.edit("charts/shop/Chart.yaml", "1.0.0", "1.1.0")
	s.push(nil)
	s.once(api.Ready)
	assert.Equal(t, []string{"a-second 1.0.0 1.1.0", "after 1.0.0 1.1.0"}, nodes.Jobs()[2:])
	s.get("ConfigMap", "once")
}

func TestAChartThatNeedsItsClusterIsCheckedThere(t *testing.T) {
	s := newScenario(t)
	s.write(chartRepo())
	s.push(files{"charts/shop/templates/needs.yaml": "\n" + configMap("found", `{{ (lookup "v1" "ConfigMap" .Release.Namespace "given").data.value }}`)})
	assert.Contains(t, s.windvane(0, "validate"), "warning: clusters/shop.yaml:7: the chart was not checked")
	require.Contains(t, s.once(api.Failed).Message, "charts/shop/templates/needs.yaml:8: chart shop: ")

	s.byHand(namespace("NAME")+configMap("given", "by-hand"), "apply")
	s.once(api.Ready)
	assert.Equal(t, "by-hand", s.value("found"))

	s.edit("charts/shop/Chart.yaml", "name: shop", "name: shop\nkubeVersion: '>=1.99.0-0'")
	s.push(nil)
	assert.Contains(t, s.once(api.Failed).Message, "the chart needs Kubernetes >=1.99.0-0, and the cluster has v1.34")
}

func TestAChartCanBeAnArchiveInTheRepo(t *testing.T) {
	s := newScenario(t)
	require.NoError(t, os.Rename(s.packageChart("1.0.0"), filepath.Join(s.work, "shop.tgz")))
	s.push(files{"clusters/cluster.yaml": cluster(), "clusters/shop.yaml": chartApp("{path: shop.tgz}", "wait: false")})
	assert.Equal(t, "1.0.0", s.once(api.Ready).Apps["shop"].Version)
	assert.Equal(t, "default", s.value("shop"))
}

func TestAChartCanBePinnedToItsDigest(t *testing.T) {
	s := newScenario(t)
	server := s.serveRegistry()
	server.publish("1.0.0")
	digest := *server.pushed.Load()
	server.publish("2.0.0")
	s.setenv("WINDVANE_CA_FILE", server.caFile)
	s.push(files{"clusters/cluster.yaml": cluster(), "clusters/shop.yaml": chartApp(
		`{repo: "`+server.url+`", name: shop, version: "`+digest+`", username: reader, password: `+chartPassword+`}`, "wait: false")})
	status := s.once(api.Ready).Apps["shop"]
	assert.Equal(t, "1.0.0 "+digest, status.Version+" "+status.Sources[0].Revision)
}

func TestChartsComeFromRepositoriesAndRegistries(t *testing.T) {
	for name, serve := range map[string]func(*scenario) *chartServer{"https": (*scenario).serveChartRepository, "oci": (*scenario).serveRegistry} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t)
			server := serve(s)
			server.publish("1.0.0")
			server.publish("2.0.0+build.1")
			s.encrypt("secrets/charts.yaml", "password: "+chartPassword+"\n")
			chart := func(version, password string) files {
				return files{"clusters/cluster.yaml": cluster(), "clusters/shop.yaml": chartApp(
					`{repo: "`+server.url+`", name: shop, version: "`+version+`", username: reader, password: "`+password+`"}`, "wait: false")}
			}
			const password = "${{ secrets.charts.password }}"

			s.push(chart("1.0.0", password))
			assert.Contains(t, s.once(api.Failed).Message, "Give the server's CA with --ca-file")
			s.setenv("WINDVANE_CA_FILE", server.caFile)
			s.push(chart("1.0.0", "wrong"))
			assert.Contains(t, s.once(api.Failed).Message, "a private chart needs chart.username and chart.password")
			s.write(chart("3.0.0", password))
			assert.Contains(t, s.windvane(1, "validate"), "clusters/shop.yaml:7: fetch "+server.url+"/shop@3.0.0: ")

			s.push(chart("^1.0", password))
			assert.Contains(t, s.windvane(0, "validate"), "is not pinned, so it can change with no commit here and no review. It is now 1.0.0")
			s.serve()
			s.await(api.Ready)
			server.publish("1.1.0")
			status := s.awaitThat("the new version", func(c api.Cluster) bool { return c.Apps["shop"].Version == "1.1.0" })
			assert.Equal(t, []api.Source{{URL: server.url + "/shop", Ref: "^1.0", Revision: "1.1.0"}}, status.Apps["shop"].Sources)
			s.stop(syscall.SIGTERM)

			server.down.Store(true)
			assert.Equal(t, "1.1.0", s.once(api.Ready).Apps["shop"].Version, "a range stays where it was")
			server.down.Store(false)
			s.push(chart("2.0.0+build.1", password))
			s.once(api.Ready)
			server.requests.Store(0)
			s.once(api.Ready)
			assert.Zero(t, server.requests.Load(), "a pinned chart is fetched once")

			s.push(files{
				"clusters/shop.yaml":       chartApp(`{path: charts/parent, repo: "`+server.url+`", username: reader, password: "`+password+`"}`, "wait: false", "values: {shop: {value: nested}}"),
				"charts/parent/Chart.yaml": `{apiVersion: v2, name: parent, version: 3.0.0, dependencies: [{name: shop, version: ^1, repository: "` + server.url + `"}]}`,
				"charts/parent/Chart.lock": `{dependencies: [{name: shop, version: 1.0.0, repository: "` + server.url + `"}]}`,
			})
			assert.Equal(t, "1.0.0", s.once(api.Ready).Apps["shop"].Sources[0].Revision, "a sub-chart is fetched at its locked version")
			assert.Equal(t, "nested", s.value("shop"))
			s.requireHidden(chartPassword)
		})
	}
}

func TestHelmsKeepCountsOnALiveObjectToo(t *testing.T) {
	s := newScenario(t)
	s.write(chartRepo())
	s.push(files{"charts/shop/templates/old.yaml": configMap("old", "x")})
	s.once(api.Ready)
	s.kubectl("annotate", "configmap", "old", "helm.sh/resource-policy=keep")
	s.once(api.Ready)

	s.remove("charts/shop/templates/old.yaml")
	s.push(nil)
	s.once(api.Ready)
	assert.Equal(t, "x", s.value("old"))
}

func TestAHooksObjectThatCannotChangeIsMadeAnew(t *testing.T) {
	s := newScenario(t)
	s.write(chartRepo())
	s.push(files{"charts/shop/templates/hook.yaml": `{apiVersion: v1, kind: ConfigMap, immutable: true, data: {value: "{{ .Chart.Version }}"},
  metadata: {name: for-hooks, annotations: {helm.sh/hook: "pre-install,pre-upgrade"}}}`})
	s.once(api.Ready)
	s.edit("charts/shop/Chart.yaml", "1.0.0", "1.1.0")
	s.push(nil)
	s.once(api.Ready)
	assert.Equal(t, "1.1.0", s.value("for-hooks"))
}

func TestHooksOfOneWeightGoByTheirNameAndThenByTheirKind(t *testing.T) {
	s := newScenario(t)
	object := func(kind, name string) string {
		return "---\n{apiVersion: v1, kind: " + kind + ", metadata: {name: " + name + ", annotations: {helm.sh/hook: pre-install}}}\n"
	}
	s.write(chartRepo())
	s.push(files{"charts/shop/templates/hooks.yaml": object("ConfigMap", "b") + job("a", "tool", "helm.sh/hook: pre-install") + object("ServiceAccount", "a")})
	assert.Regexp(t, `(?s)ServiceAccount/\w+/a: .*Job/\w+/a: .*ConfigMap/\w+/b: `, s.windvane(0, "plan"))
}
