package test

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	networkingv1 "k8s.io/api/networking/v1"

	"github.com/windvane-dev/windvane/reconcile/api"
)

// shopOnDB has the app web depend on the app db.
func shopOnDB(dependency string, db ...string) files {
	repo := web("dependsOn: [" + dependency + "]")
	repo["clusters/db.yaml"], repo["apps/db/db.yaml"] = app("db", db...), workload("db")
	return repo
}

func TestValidateReportsCyclesAndUnmetConstraintsTogether(t *testing.T) {
	s := newScenario(t)
	s.write(shopOnDB(`{app: db, version: ">=15"}, {app: cache, optional: true}, queue`, "version: 14.2", "dependsOn: [web]"))
	out := s.windvane(1, "validate")
	assert.Contains(t, out, s.expand("clusters/web.yaml:8: app web needs version >=15 of db, which on cluster NAME has 14.2"))
	assert.Contains(t, out, "clusters/db.yaml:9: these need each other in a circle")
	assert.Contains(t, out, `has no app "queue"`)
	assert.NotContains(t, out, "cache")
}

func TestADependencyIsNotUpgradedPastItsDependent(t *testing.T) {
	s := newScenario(t)
	s.playKubelet()
	s.push(shopOnDB(`{app: db, version: "^15", optional: true}`, "version: 15.1"))
	s.once(api.Ready)

	s.push(files{"clusters/db.yaml": app("db", "version: 16.0", "images: {example.com/db: {tag: 16}}")})
	assert.Contains(t, s.once(api.Failed).Apps["db"].Message, "app web needs version ^15 of db")
	assert.Equal(t, "example.com/db:1", s.image("Deployment", "db"))

	s.edit("clusters/web.yaml", "^15", ">=15")
	s.push(nil)
	assert.Equal(t, "16.0", s.once(api.Ready).Apps["db"].Version)

	s.remove("clusters/db.yaml")
	s.push(nil)
	s.approveByTrailer(s.once(api.AwaitingApproval).Held...)
	assert.Len(t, s.once(api.Ready).Apps, 1, "an optional one may go")
}

func TestAppsComeInOrderAndGoInReverse(t *testing.T) {
	s := newScenario(t)
	s.playKubelet()
	s.write(shopOnDB("db"))
	s.push(files{"clusters/cluster.yaml": cluster("gate: none"), "clusters/edge.yaml": app("edge", "dependsOn: [web]"), "apps/edge/edge.yaml": workload("edge")})
	s.once(api.Ready)
	s.remove("clusters/db.yaml", "clusters/web.yaml", "clusters/edge.yaml")
	s.push(nil)
	s.once(api.Ready)

	var order []string
	for _, match := range regexp.MustCompile(`action=(\w+) address=Deployment/\w+/(\w+)`).FindAllStringSubmatch(s.output.String(), -1) {
		order = append(order, match[1]+" "+match[2])
	}
	assert.Equal(t, []string{"create db", "create web", "create edge", "delete edge", "delete web", "delete db"}, order)
}

func TestACustomResourceIsHealthyByTheConditionThatTheAppNames(t *testing.T) {
	s := newScenario(t)
	s.push(files{
		"clusters/cluster.yaml": cluster(), "clusters/shop.yaml": app("shop", "timeout: 2s", "health: [{kind: Widget, condition: Provisioned}]"),
		"apps/shop/widget.yaml": widgetCRD("Namespaced", "v1") + widget("v1"),
	})
	assert.Contains(t, s.once(api.Failed).Message, s.expand("Widget/NAME/one: not healthy after 2s: its condition Provisioned is not set"))
	s.patch("operator", "Widget", "one", `{"status": {"conditions": [{"type": "Provisioned", "status": "False", "reason": "NoQuota", "message": "out of disks"}]}}`)
	assert.Contains(t, s.once(api.Failed).Message, "its condition Provisioned is False: NoQuota: out of disks")
	s.patch("operator", "Widget", "one", `{"status": {"conditions": [{"type": "Provisioned", "status": "True", "observedGeneration": 1}]}}`)
	assert.Contains(t, s.once(api.Failed).Message, "its controller has not seen this change yet")
	s.patch("operator", "Widget", "one", `{"status": {"conditions": [{"type": "Provisioned", "status": "True"}]}}`)
	s.once(api.Ready)
}

func TestACredentialIsMadeOnceSharedAndRemovedWithItsDependent(t *testing.T) {
	s := newScenario(t)
	s.playKubelet()
	s.write(shopOnDB("{app: db, credential: web-db}"))
	s.write(files{"apps/web/url.yaml": secret("url", "postgres://web-db:${{ credentials.web-db }}@db")})
	assert.Contains(t, s.windvane(1, "validate"), "app db hands out no credentials")
	s.push(files{
		"clusters/db.yaml": app("db", "credentials: users"), "apps/db/db.yaml": strings.Replace(workload("db"), "db:1}", "db:1, envFrom: [{secretRef: {name: users}}]}", 1),
	})
	s.once(api.Ready)
	password := s.data("Secret", "web-db")["password"]
	require.GreaterOrEqual(t, len(password), 20)
	assert.Equal(t, map[string]string{"username": "web-db", "password": password}, s.data("Secret", "web-db"))
	assert.Equal(t, map[string]string{"web-db": password}, s.data("Secret", "users"))
	assert.Equal(t, "postgres://web-db:"+password+"@db", s.data("Secret", "url")["value"])

	s.kubectl("delete", "secret", "web-db", "users")
	s.edit("clusters/web.yaml", "name: web", "name: site")
	s.push(files{"clusters/blog.yaml": app("blog", "dependsOn: [{app: db, credential: blog-db}]"), "apps/blog/c.yaml": configMap("blog", "x")})
	s.once(api.Ready)
	other := s.data("Secret", "blog-db")["password"]
	assert.NotEqual(t, password, other)
	assert.Equal(t, map[string]string{"web-db": password, "blog-db": other}, s.data("Secret", "users"), "it outlasts a restart, a deletion and a rename")
	assert.NotEmpty(t, s.field("Deployment", "db", ".spec.template.metadata.annotations"), "the provider's pods are replaced")

	s.remove("clusters/web.yaml")
	s.push(nil)
	held := s.once(api.AwaitingApproval).Held
	assert.Contains(t, s.data("Secret", "users"), "web-db", "it holds for as long as its app runs")
	s.approveByTrailer(held...)
	s.once(api.Ready)
	assert.Nil(t, s.find("Secret", "web-db"))
	assert.Equal(t, map[string]string{"blog-db": other}, s.data("Secret", "users"))
	s.requireHidden(password, other)
}

// The control plane enforces no NetworkPolicy, so this checks what is asked for.
func TestAnIsolatedAppLetsInOnlyItsDependents(t *testing.T) {
	s := newScenario(t)
	s.playKubelet()
	allowed := func() (apps []string) {
		var policies struct {
			Items []struct {
				Spec networkingv1.NetworkPolicySpec
			}
		}
		require.NoError(t, json.Unmarshal([]byte(s.kubectl("get", "networkpolicies", "--output=json")), &policies))
		require.Len(t, policies.Items, 1)
		assert.Equal(t, map[string]string{"app": "db"}, policies.Items[0].Spec.PodSelector.MatchLabels)
		for _, peer := range policies.Items[0].Spec.Ingress[0].From {
			assert.Equal(t, map[string]string{"kubernetes.io/metadata.name": s.name}, peer.NamespaceSelector.MatchLabels)
			apps = append(apps, peer.PodSelector.MatchLabels["app"])
		}
		return apps
	}
	s.write(shopOnDB("db", "isolate: true"))
	s.push(files{"clusters/stranger.yaml": app("stranger"), "apps/stranger/s.yaml": workload("stranger")})
	s.once(api.Ready)
	assert.Equal(t, []string{"db", "web"}, allowed())

	s.push(files{"apps/web/web.yaml": "broken: [yaml"})
	s.once(api.Failed)
	assert.Equal(t, []string{"db", "web"}, allowed(), "a dependent that is broken in Git still runs")

	s.push(web())
	s.once(api.Ready)
	assert.Equal(t, []string{"db"}, allowed())
}
