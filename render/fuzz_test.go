package render_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/windvane-dev/windvane/render/spec"
)

// requireTold holds that nothing is left out in silence, since what is left out is pruned.
func requireTold(t *testing.T, fleet *spec.Fleet) {
	for _, problem := range fleet.Problems() {
		require.NotEmpty(t, problem.At.File, problem.Message)
		require.NotContains(t, problem.Message, "%!")
	}
	for _, cluster := range fleet.Clusters {
		for _, u := range cluster.Units {
			rendered := u.App != nil || u.Stack != nil || u.Machines != nil || u.Connect != nil
			require.True(t, rendered || len(u.Problems) > 0 || u.Awaits != nil || u.Fetching != "", "%s is neither rendered nor refused", u.ID)
		}
	}
}

func FuzzADefinitionIsRenderedOrRefused(f *testing.F) {
	f.Add("connect: {context: a}\nvars: {a: {b.c: [1]}, d: '${{ vars.a.b.c.0 }}'}\nwindows: [{cron: '0 9 * * *', duration: 8h}]\nafter: {clusters: x, soak: 1h}",
		"path: apps/shop\nversion: ${{ vars.d }}\ntimeout: 90s\ndependsOn: [{app: db, version: '>=1', optional: true}]\noverrides: [{selector: {}, spec: {wait: false}}]")
	f.Add("connect: {eks: {name: a, region: b}}\nstacks: {net: {module: infra, inputs: {a: 1}}}\nmirror: {images: a}",
		"path: apps/shop\nimages: {a: {tag: '${{ stacks.net.id }}'}}\nhealth: [{kind: A, condition: B}]\ndefaults: {resources: {limits: {cpu: 1}}}")
	f.Add("build: {version: 1.34.3, network: {pods: 10.0.0.0/16}, pools: {a: {role: control-plane, taints: [{key: a}], hosts: {b: {address: 192.0.2.1}}}}, loadBalancers: {c: {pools: [a], ports: [{port: 1}]}}}",
		"catalog: {name: traefik, settings: {a: b}}")
	f.Add("connect: {inCluster: true}\ntenants: {a: {folder: clusters/a, namespaces: ['*']}}\nvars: {a: [1]}", "path: apps/shop\nversion: ${{ vars.a.-1 }}\npatches: [null]\ndependsOn: [null]")
	f.Fuzz(func(t *testing.T, clusterSpec, appSpec string) {
		requireTold(t, files{
			"clusters/prod.yaml": definition("Cluster", "prod", clusterSpec), "clusters/shop.yaml": definition("App", "shop", "clusters: [prod]", appSpec),
			"infra/main.tf": "variable \"a\" {}\noutput \"id\" { value = 1 }",
		}.render())
	})
}

func FuzzAManifestIsRenderedOrRefused(f *testing.F) {
	f.Add("{apiVersion: v1, kind: Secret, metadata: {name: a, annotations: {windvane.dev/ignore: /a}}, data: {a: YQ==}, stringData: {b: '${{ cluster.name }}'}}", "")
	f.Add("{kind: List, items: [{apiVersion: apps/v1, kind: Deployment, metadata: {name: a}, spec: {template: {spec: {containers: [{image: a, envFrom: [{secretRef: {name: a}}]}]}}}}]}",
		"{resources: [a.yaml], namePrefix: a, configMapGenerator: [{name: a, files: [k=a.yaml]}]}")
	f.Add(configMap("a", "a: b"), "resources: [github.com, 'github.com?ref=a']")
	f.Add(configMap("a", "a: b"), "resources: ['github.com:?ref=a']")
	f.Fuzz(func(t *testing.T, manifest, kustomization string) {
		repo := files{"apps/shop/a.yaml": manifest, "clusters/shop.yaml": app("shop", "supportMode: true", "defaults: {enableServiceLinks: false}")}
		if kustomization != "" {
			repo["apps/shop/kustomization.yaml"] = kustomization
		}
		requireTold(t, repo.render())
	})
}
