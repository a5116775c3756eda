package test

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/windvane-dev/windvane/reconcile/api"
	"github.com/windvane-dev/windvane/test/internal/bed"
)

func TestExampleRepo(t *testing.T) {
	s := newScenario(t)
	require.NoError(t, os.CopyFS(s.work, os.DirFS(filepath.Join(bed.Root(), "example-repo"))))
	s.setenv("SOPS_AGE_KEY_FILE", filepath.Join(bed.Root(), "test", "demo", "example.agekey"))
	s.edit("clusters/base.yaml", "context: demo", "context: envtest")
	s.name = "prod"
	nodes := s.playKubelet("shop-prod", "shop-staging")
	revision := s.push(nil)

	status := s.once(api.Ready)

	assert.Equal(t, api.Cluster{
		Name: "prod", Phase: api.Ready, Revision: revision, AppliedRevision: revision, Connect: &api.Unit{Phase: api.Ready},
		Stacks: map[string]api.Stack{"network": {Unit: api.Unit{Phase: api.Ready}, Resources: 2}},
		Apps: map[string]api.App{
			"platform": {Unit: api.Unit{Phase: api.Ready}, Objects: 2},
			"database": {Unit: api.Unit{Phase: api.Ready}, Objects: 5, Version: "17.2.0"},
			"shop":     {Unit: api.Unit{Phase: api.Ready}, Objects: 4, Version: "2.4.0"},
		},
	}, status)
	assert.Equal(t, "https://shop.staging.example.com", s.data("ConfigMap", "shop-staging/settings")["URL"])
	assert.Equal(t, "correct-horse-battery", s.data("Secret", "shop-prod/database")["ADMIN_PASSWORD"])
	password := s.data("Secret", "shop-prod/shop")["password"]
	assert.Equal(t, map[string]string{"shop": password}, s.data("Secret", "shop-prod/database-users"))
	assert.ElementsMatch(t, []string{"migrate  2.4.0", "migrate  2.5.0-rc1"}, nodes.Jobs())
	for namespace, want := range map[string]string{"shop-prod": "3 example.com/shop:2.4.0", "shop-staging": "1 example.com/shop:2.5.0-rc1"} {
		assert.Equal(t, want, s.kubectl("get", "deployment/shop", "--namespace", namespace, "--output=jsonpath={.spec.replicas} {..image}"))
	}
	s.requireHidden("correct-horse-battery", password)
}

func TestNamespacesAndCRDsComeFirst(t *testing.T) {
	s := newScenario(t)
	s.push(files{
		"clusters/cluster.yaml": cluster(), "clusters/shop.yaml": app("shop"),
		"apps/shop/1.yaml": widget("v1"), "apps/shop/2.yaml": widgetCRD("Namespaced", "v1"), "apps/shop/3.yaml": namespace("NAME"),
	})

	plan := s.windvane(0, "plan")
	for _, address := range []string{"Namespace/NAME", "CustomResourceDefinition/widgets.NAME.example.com", "Widget/NAME/one"} {
		assert.Equal(t, 1, strings.Count(plan, "create "+s.expand(address)+"\n"), address)
	}
	assert.Nil(t, s.find("Namespace", "NAME"), "a plan changes nothing")

	s.once(api.Ready)
	s.get("Widget", "one")
}

func TestAnAppGetsACRDFromAnother(t *testing.T) {
	s := newScenario(t)
	s.push(files{
		"clusters/cluster.yaml": cluster(), "clusters/a.yaml": app("a"), "clusters/z.yaml": app("z"),
		"apps/a/widget.yaml": widget("v1"), "apps/z/crd.yaml": widgetCRD("Cluster", "v1"),
	})

	s.once(api.Ready)

	assert.Empty(t, s.get("Widget", "one").GetNamespace(), "its kind is cluster-scoped, which only the server could tell")
	assert.Contains(t, s.windvane(0, "plan", "--exit-code", "--state-dir", s.state), "No changes.")
}

func TestAnUpdateIsDryRunBeforeAnyOfItIsApplied(t *testing.T) {
	s := newScenario(t)
	s.push(shop())
	s.once(api.Ready)

	s.remove("apps/shop/b.yaml")
	s.push(files{"apps/shop/a.yaml": configMap("a", "changed"), "apps/shop/z.yaml": deployment + "  replcias: 2\n"})
	status := s.once(api.Failed)

	assert.Contains(t, status.Apps["shop"].Message, s.expand("apps/shop/z.yaml:2: Deployment/NAME/web: "))
	assert.Contains(t, status.Apps["shop"].Message, ".spec.replcias: field not declared in schema. Correct its spelling")
	assert.Equal(t, "one", s.value("a"))
	assert.Equal(t, "two", s.value("b"), "nothing is pruned either")
}

func TestHealthIsAwaitedAndHoldsUpOnlyDependents(t *testing.T) {
	s := newScenario(t)
	s.push(files{
		"clusters/cluster.yaml": cluster(),
		"clusters/web.yaml":     app("web"), "apps/web/web.yaml": deployment,
		"clusters/after.yaml": app("after", "dependsOn: [web]"), "apps/after/c.yaml": configMap("after", "x"),
		"clusters/other.yaml": app("other"), "apps/other/c.yaml": configMap("other", "one"),
	})
	s.serve()
	s.eventually("the Deployment", func() bool { return s.find("Deployment", "web") != nil })

	s.push(files{"apps/other/c.yaml": configMap("other", "two")})
	status := s.awaitThat("the other app", func(c api.Cluster) bool { return c.Apps["other"].Phase == api.Ready })
	assert.Equal(t, "two", s.value("other"))
	assert.Equal(t, api.Progressing, status.Apps["web"].Phase)
	assert.Equal(t, api.Unit{Phase: api.Waiting, Message: "waits for app/web"}, status.Apps["after"].Unit)
	assert.Nil(t, s.find("ConfigMap", "after"))

	s.playKubelet()
	s.await(api.Ready)
	assert.Equal(t, "x", s.value("after"))
}

func TestAnUnhealthyAppFailsAndAFixDoesNotWaitForItsTimeout(t *testing.T) {
	s := newScenario(t)
	s.push(files{"clusters/cluster.yaml": cluster(), "clusters/web.yaml": app("web", "timeout: 1s"), "apps/web/web.yaml": deployment})
	assert.Contains(t, s.once(api.Failed).Message, s.expand("Deployment/NAME/web: not healthy after 1s: "))

	s.push(files{"clusters/web.yaml": app("web", "timeout: 1h")})
	s.serve()
	s.awaitThat("the wait", func(c api.Cluster) bool { return c.Apps["web"].Phase == api.Progressing })
	s.push(files{"apps/web/web.yaml": deployment + "  replicas: 0\n"})
	s.await(api.Ready)
}

func TestARenamedKeyOfStringDataGoes(t *testing.T) {
	s := newScenario(t)
	s.write(shop())
	s.push(files{"apps/shop/secret.yaml": secret("login", "x")})
	s.once(api.Ready)

	s.edit("apps/shop/secret.yaml", "value:", "renamed:")
	s.push(nil)
	s.once(api.Ready)

	assert.Equal(t, map[string]string{"renamed": "x"}, s.data("Secret", "login"))
}

func TestAppsLabelANamespaceThatTheyShare(t *testing.T) {
	s := newScenario(t)
	s.write(shop())
	s.push(files{
		"clusters/shop.yaml": app("shop", "namespaceLabels: {shop: yes, old: x}"),
		"clusters/blog.yaml": app("blog", "namespaceLabels: {blog: 1.30}"), "apps/blog/c.yaml": configMap("blog", "x"),
	})
	s.once(api.Ready)

	s.push(files{"clusters/shop.yaml": app("shop", "namespaceLabels: {shop: yes}")})
	s.once(api.Ready)

	assert.Equal(t, map[string]string{"shop": "yes", "blog": "1.30", "kubernetes.io/metadata.name": s.name}, s.get("Namespace", "NAME").GetLabels())
}

func TestPausedAppsAndClustersAreLeftAlone(t *testing.T) {
	s := newScenario(t)
	s.push(shop())
	s.once(api.Ready)

	s.push(files{"clusters/shop.yaml": app("shop", "paused: true")})
	assert.Equal(t, api.Paused, s.once(api.Ready).Apps["shop"].Phase)

	s.push(files{"apps/shop/a.yaml": configMap("a", "new")})
	s.once(api.Paused)
	s.push(files{"clusters/shop.yaml": app("shop"), "clusters/cluster.yaml": cluster("paused: true")})
	s.once(api.Paused)
	assert.Equal(t, "one", s.value("a"))

	s.push(files{"clusters/cluster.yaml": cluster()})
	s.once(api.Ready)
	assert.Equal(t, "new", s.value("a"))
}

func TestACommitThatChangesOnlyAFinalizerIsApplied(t *testing.T) {
	s := newScenario(t)
	s.write(shop())
	for _, finalizers := range []string{"", `["example.com/guard"]`, ""} {
		s.push(files{"apps/shop/a.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, finalizers: " + cmp.Or(finalizers, "[]") + "}}"})
		s.once(api.Ready)
		assert.Equal(t, finalizers, s.field("ConfigMap", "a", ".metadata.finalizers"))
	}
}
