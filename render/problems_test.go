package render_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestEachProblemSaysWhereAndWhatToDo(t *testing.T) {
	const manifest, kustomization, module = "apps/shop/a.yaml", "apps/shop/kustomization.yaml", "infra/net/main.tf"
	stack := func(fields string) string { return cluster("stacks:\n  net:\n    module: infra/net\n    " + fields) }
	annotated := func(annotation string) files {
		return files{manifest: configMap("a, annotations: {"+annotation+"}", "a: b")}
	}
	for want, repo := range map[string]files{
		`clusters/prod.yaml:6: unknown field "gates" in spec (did you mean "gate"?)`:  {"clusters/prod.yaml": cluster("gates: none")},
		`clusters/prod.yaml:6: spec.gate: unknown gate "never"`:                       {"clusters/prod.yaml": cluster("gate: never")},
		`clusters/x.yml:2: unknown kind "Clutser" (did you mean "Cluster"?)`:          {"clusters/x.yml": definition("Clutser", "x", "{}")},
		`clusters/x.yaml:1: a definition needs`:                                       {"clusters/x.yaml": configMap("x")},
		`clusters/x.yaml:1: App shop is already defined at clusters/shop.yaml:1`:      {"clusters/x.yaml": app("shop")},
		`clusters/prod.yaml:6: unknown Profile "bsae" (did you mean "base"?)`:         {"clusters/prod.yaml": cluster("extends: bsae"), "clusters/x.yaml": definition("Profile", "base", "{}")},
		`clusters/x.yaml:5: Profiles extend each other in a circle`:                   {"clusters/prod.yaml": cluster("extends: a"), "clusters/x.yaml": definition("Profile", "a", "extends: a")},
		`clusters/x.yaml:5: unknown Cluster "prd" (did you mean "prod"?)`:             {"clusters/x.yaml": definition("App", "x", "clusters: [prd]", "path: apps/shop")},
		`clusters/x.yaml:5: spec: set either clusters or selector`:                    {"clusters/x.yaml": definition("App", "x", "path: apps/shop")},
		`clusters/shop.yaml:7: spec.timeout must be a duration`:                       {"clusters/shop.yaml": app("shop", "timeout: 5")},
		`clusters/shop.yaml:7: cluster prod has no app "db"`:                          {"clusters/shop.yaml": app("shop", "dependsOn: [db]")},
		`clusters/shop.yaml:7: these need each other in a circle`:                     {"clusters/shop.yaml": app("shop", "dependsOn: [shop]")},
		`clusters/prod.yaml:6: inside {...} or [...], YAML needs a reference in quot`: {"clusters/prod.yaml": cluster("vars: {a: ${{ cluster.name }}}")},
		`clusters/prod.yaml:6: ${{ vars.a }}: this var refers to itself`:              {"clusters/prod.yaml": cluster(`vars: {a: "${{ vars.a }}"}`), manifest: configMap("a", "a: ${{ vars.a }}")},

		`clusters/prod.yaml:6: follow needs exactly one of tag, branch and semver`: {"clusters/prod.yaml": cluster("follow: {tag: a, branch: b}")},
		`clusters/prod.yaml:6: spec.follow: "v[" is no pattern for tags`:           {"clusters/prod.yaml": cluster("follow: {tag: 'v['}")},
		`clusters/prod.yaml:6: spec.follow: "latest" is no range of versions`:      {"clusters/prod.yaml": cluster("follow: {semver: latest}")},
		`clusters/prod.yaml:6: after needs clusters`:                               {"clusters/prod.yaml": cluster("after: {soak: 1h}")},
		`clusters/prod.yaml:6: spec.after.soak must be a duration`:                 {"clusters/prod.yaml": cluster("after: {clusters: [a], soak: 1d}")},
		`clusters/prod.yaml:6: unknown Cluster "tset" (did you mean "test"?)`:      {"clusters/prod.yaml": cluster("after: {clusters: [tset]}"), "clusters/x.yaml": definition("Cluster", "test", "{}")},
		`clusters/prod.yaml:6: these clusters come after each other in a circle: prod -> test -> prod`: {
			"clusters/prod.yaml": cluster("after: {clusters: test}"), "clusters/x.yaml": definition("Cluster", "test", "after: {clusters: [prod]}"),
		},
		`clusters/x.yaml:5: none of after.clusters has an app "shpo" (did you mean "shop"?)`: {"clusters/x.yaml": definition("Cluster", "x", "after: {clusters: [prod], apps: [shpo]}")},
		`clusters/prod.yaml:6: a window needs a cron and a duration`:                         {"clusters/prod.yaml": cluster("windows: [{cron: '0 9 * * *'}]")},
		`clusters/prod.yaml:6: spec.windows[0]: the cron "TZ=UTC" is not valid`:              {"clusters/prod.yaml": cluster("windows: [{cron: TZ=UTC, duration: 1h}]")},
		`clusters/prod.yaml:6: spec.windows[0]: the cron "0 9 30 2 *" never comes round`:     {"clusters/prod.yaml": cluster("windows: [{cron: '0 9 30 2 *', duration: 1h}]")},
		`clusters/prod.yaml:6: spec.windows[0]: unknown timeZone "Berlin"`:                   {"clusters/prod.yaml": cluster("windows: [{cron: '0 9 * * *', duration: 1h, timeZone: Berlin}]")},

		`apps/shop/a.yaml:6: the key "a" is already set on line 5`:           {manifest: configMap("a", "a: x", "a: z")},
		`apps/shop/a.yaml:6: the key "b" is already set on line 5`:           {manifest: configMap("a", "b: x", "b: z"), kustomization: "resources: [a.yaml]"},
		`apps/shop/a.yaml:1: this document has no kind`:                      {manifest: "apiVersion: v1\nmetadata: {name: a}"},
		`apps/shop/a.yaml:5: ${{ var.a }}: unknown reference`:                {manifest: configMap("a", "a: ${{ var.a }}")},
		`apps/shop/a.yaml:5: a ${{ is not closed`:                            {manifest: configMap("a", "a: ${{ vars.a")},
		`apps/shop/a.yaml:5: the alias *a contains itself`:                   {manifest: configMap("a", "a: &a [*a]")},
		`apps/shop/a.yaml:1: the file has a merge conflict`:                  {manifest: "<<<<<<< HEAD\na: b\n=======\na: c\n>>>>>>> main"},
		`apps/shop/a.yaml:3: ConfigMap/default/a: metadata.labels.on is tru`: {manifest: configMap(`a, labels: {"on": yes}`, "a: b")},
		`secrets/db.yaml:1: the file is not encrypted`:                       {manifest: configMap("a", "a: ${{ secrets.db.a }}"), "secrets/db.yaml": "a: b"},
		`apps/shop/a.yaml:1: ConfigMap/default/a is defined differently at apps/blog/b.yaml:1, in app blog`: {
			"clusters/blog.yaml": app("blog"), "apps/blog/b.yaml": configMap("a", "key: other"),
		},

		`apps/shop/kustomization.yaml:1: unknown field "resource" in a kustomization`: {kustomization: "resource: [a.yaml]"},
		`apps/shop/kustomization.yaml:1: /etc/passwd leads out of the repo`:           {kustomization: "configMapGenerator: [{name: a, files: [key=/etc/passwd]}]"},
		`apps/shop/kustomization.yaml:1: the link apps/shop/up leads out of the repo`: {kustomization: "resources: [up/x.yaml]", "apps/shop/up": "-> ../../.."},
		`apps/shop/kustomization.yaml:1: kustomize: `:                                 {kustomization: "resources: [a.yaml]\npatches: [null, {patch: '[{op: add}]', target: {}}]"},
		`clusters/shop.yaml:6: the link apps/shop/loop leads in a circle`:             {"apps/shop/loop": "-> ."},

		`clusters/shop.yaml:7: set either path or chart`:                               {"clusters/shop.yaml": app("shop", "chart: {path: charts/shop}")},
		`clusters/shop.yaml:7: values is for a chart`:                                  {"clusters/shop.yaml": app("shop", "values: {a: b}")},
		`clusters/shop.yaml:6: a chart needs either path, or repo, name and version`:   {"clusters/shop.yaml": chartApp("{name: shop}")},
		`clusters/shop.yaml:6: the repository of chart shop must be an https or oci`:   {"clusters/shop.yaml": chartApp("{repo: stable, name: shop, version: 1.0.0}")},
		`clusters/shop.yaml:6: apps/shop is a Helm chart`:                              {"apps/shop/Chart.yaml": "name: shop"},
		`clusters/shop.yaml:7: source has no repo`:                                     {"clusters/shop.yaml": app("shop", "source: {ref: main}")},
		`clusters/shop.yaml:7: this URL holds a password`:                              {"clusters/shop.yaml": app("shop", "source: {repo: 'https://a:b@example.com/c'}")},
		`clusters/shop.yaml:8: a stopped app has no pods to work in`:                   {"clusters/shop.yaml": app("shop", "stopped: true", "supportMode: true")},
		`clusters/shop.yaml:7: a health check needs a kind and a condition`:            {"clusters/shop.yaml": app("shop", "health: [{kind: Certificate}]")},
		`clusters/shop.yaml:1: isolate finds no workload`:                              {"clusters/shop.yaml": app("shop", "isolate: true")},
		`clusters/shop.yaml:7: spec.defaults.resources.limits.memory: "1GB" is no qua`: {"clusters/shop.yaml": app("shop", "defaults: {resources: {limits: {memory: 1GB}}}")},
		`apps/shop/kustomization.yaml:1: helmCharts needs the helm program`:            {kustomization: "helmCharts: [{name: a}]"},
		`apps/shop/a.yaml:3: ConfigMap/default/a: only a Job can be a hook`:            annotated("windvane.dev/hook: pre-install"),
		`windvane.dev/hook must list some of pre-install`:                              annotated("windvane.dev/hook: preinstall"),
		`windvane.dev/ignore must list JSON pointers`:                                  annotated("windvane.dev/ignore: spec.replicas"),
		`windvane.dev/recreate must be "false" or "true"`:                              annotated("windvane.dev/recreate: enabled"),
		`windvane.dev/paused is for a live object`:                                     annotated("windvane.dev/paused: 'true'"),

		`clusters/prod.yaml:9: the module infra/net has no variable "sise" (did you mean "size"?)`: {"clusters/prod.yaml": stack("inputs: {sise: 1}"), module: `variable "size" {}`},
		`clusters/prod.yaml:7: the module infra/net needs the variable "size"`:                     {"clusters/prod.yaml": stack(""), module: `variable "size" {}`},
		`clusters/prod.yaml:9: TF_VAR_a cannot be passed to OpenTofu`:                              {"clusters/prod.yaml": stack("env: {TF_VAR_a: b}"), module: ""},
		`clusters/prod.yaml:7: workspace and backend are for a module with its own backend`:        {"clusters/prod.yaml": stack("workspace: a"), module: ""},
		`infra/net/main.tf:2: Unclosed configuration block`:                                        {"clusters/prod.yaml": stack(""), module: "\nlocals {\n"},
		`infra/net/main.tf:1: ../x leads out of the repo`:                                          {"clusters/prod.yaml": stack(""), module: `module "a" { source = "../../../x" }`},
		`apps/shop/a.yaml:5: ${{ stacks.net.idd }}: the stack's module has no output "idd"`: {
			"clusters/prod.yaml": stack(""), module: `output "id" { value = 1 }`, manifest: configMap("a", "a: ${{ stacks.net.idd }}"),
		},
	} {
		assert.Contains(t, repo.render().Problems().Error(), want)
	}
}

func TestAllProblemsAreReportedInOneGo(t *testing.T) {
	lines := files{
		"clusters/blog.yaml": app("blog", "wiat: true", "prune: maybe"), "clusters/x.yaml": "[",
		"apps/shop/a.yaml": configMap("a", "a: ${{ vars.a }}", "b: ${{ vars.b }}"),
	}.render().Problems().Lines()

	for i, line := range lines {
		lines[i], _, _ = strings.Cut(line, ": ")
	}
	assert.Equal(t, []string{"apps/shop/a.yaml:5", "apps/shop/a.yaml:6", "clusters/blog.yaml:7", "clusters/blog.yaml:8", "clusters/x.yaml:1"}, lines)
}
