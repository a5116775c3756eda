package test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/windvane-dev/windvane/reconcile/api"
)

// serveWatching has no resync in the time of a test, so only a watch can repair.
func (s *scenario) serveWatching() { s.serve("--resync", "1h") }

func (s *scenario) awaitValue(configMap, want string) {
	s.Helper()
	s.eventually(configMap+" to be "+want, func() bool { return s.find("ConfigMap", configMap) != nil && s.value(configMap) == want })
}

func (s *scenario) awaitDrift(app string, want ...api.Drift) {
	s.Helper()
	for i := range want {
		want[i].Object = s.expand(want[i].Object)
	}
	s.awaitThat(fmt.Sprint("the drift ", want), func(c api.Cluster) bool { return slices.Equal(c.Apps[app].Drift, want) })
}

func TestWhatIsChangedByHandIsRepairedThroughWatches(t *testing.T) {
	s := newScenario(t)
	s.write(shop())
	s.push(files{"apps/shop/web.yaml": deployment + "  replicas: 0\n"})
	s.serveWatching()
	s.await(api.Ready)

	s.kubectl("patch", "configmap", "a", "--patch", `{"data": {"value": "by hand", "added": "x"}}`)
	s.kubectl("delete", "configmap", "b")
	s.awaitValue("a", "one")
	s.awaitValue("b", "two")
	assert.Equal(t, map[string]string{"value": "one"}, s.data("ConfigMap", "a"))

	uid := s.uid("ConfigMap", "a")
	s.kubectl("label", "configmap", "a", "windvane.dev/managed-")
	s.eventually("the label", func() bool { return s.get("ConfigMap", "a").GetLabels()["windvane.dev/managed"] == "true" })
	assert.Equal(t, uid, s.uid("ConfigMap", "a"))

	s.kubectl("set", "env", "deployment/web", "DEBUG=1")
	s.eventually("the variable to go", func() bool { return s.field("Deployment", "web", "..env") == "" })
	s.kubectl("scale", "deployment/web", "--replicas=3")
	s.eventually("the count", func() bool { return s.field("Deployment", "web", ".spec.replicas") == "0" })

	s.eventually("the log", func() bool {
		return strings.Contains(s.windvane(0, "logs", s.name), s.expand("repaired Deployment/NAME/web: it was changed in the cluster, by kubectl-set"))
	})
	assert.Regexp(t, `windvane_drift_repairs_total\{.*\} [1-9]`, s.httpGet("/metrics"))
}

func TestADeletedNamespaceComesBackWithItsObjects(t *testing.T) {
	s := newScenario(t)
	s.push(shop())
	s.serveWatching()
	s.await(api.Ready)
	uid := s.uid("ConfigMap", "a")
	s.kubectl("delete", "namespace", s.name, "--wait=false")
	s.eventually("a new one", func() bool { found := s.find("ConfigMap", "a"); return found != nil && string(found.GetUID()) != uid })
	s.await(api.Ready)
}

func TestControllersFieldsAndStatusCostNoRequest(t *testing.T) {
	s := newScenario(t)
	proxy := s.proxyAPI()
	s.write(web("wait: false"))
	s.push(files{
		"apps/web/a.yaml":       configMap("a", "one"),
		"apps/web/service.yaml": "{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 80}]}}",
	})
	s.serveWatching()
	s.await(api.Ready)
	proxy.take()

	s.playKubelet()
	s.eventually("a ready pod", func() bool { return s.field("Deployment", "web", ".status.readyReplicas") == "1" })
	s.patch("injector", "Deployment", "web", `{"metadata": {"annotations": {"injected": "yes"}}}`)
	s.patch("injector", "ConfigMap", "a", `{"data": {"injected": "yes"}}`)
	// Argo CD's server keeps its own keys in the Secret that installs it.
	s.patch("argocd-server", "ConfigMap", "a", `{"data": {"key": "made"}}`)
	// A repair that follows them shows that those events have been seen.
	s.kubectl("delete", "service", "web")
	s.eventually("the repair", func() bool { return s.find("Service", "web") != nil })
	for _, request := range proxy.take() {
		assert.NotRegexp(t, "deployments|configmaps/a|endpoints", request)
	}

	s.eventually("its Endpoints", func() bool { return s.find("Endpoints", "web") != nil })
	assert.Contains(t, s.get("Endpoints", "web").GetLabels(), "windvane.dev/managed", "they inherit the label")
	s.push(files{"apps/web/a.yaml": configMap("a", "two")})
	assert.Equal(t, 3, s.await(api.Ready).Apps["web"].Objects)
	assert.Equal(t, map[string]string{"value": "two", "injected": "yes", "key": "made"}, s.data("ConfigMap", "a"))
	for _, request := range proxy.take() {
		assert.NotContains(t, request, "endpoints")
	}
}

func TestAFightBacksOffAndNamesTheOtherManager(t *testing.T) {
	s := newScenario(t)
	s.push(shop())
	s.serveWatching()
	s.await(api.Ready)

	rounds := 0
	status := s.awaitThat("the fight", func(c api.Cluster) bool {
		if c.Apps["shop"].Drift == nil && s.value("a") == "one" {
			s.patch("stubborn-operator", "ConfigMap", "a", `{"data": {"value": "mine"}}`)
			rounds++
		}
		return c.Apps["shop"].Drift != nil
	})
	assert.Equal(t, []api.Drift{{Object: s.expand("ConfigMap/NAME/a"), State: "Fought", By: "stubborn-operator"}}, status.Apps["shop"].Drift)
	assert.GreaterOrEqual(t, rounds, 6)

	s.awaitValue("a", "one")
	s.awaitDrift("shop")
}

func TestDriftReportOnlyReports(t *testing.T) {
	s := newScenario(t)
	s.write(shop())
	s.push(files{"clusters/cluster.yaml": cluster("drift: report"), "apps/shop/c.yaml": configMap("c", "three")})
	s.serveWatching()
	s.await(api.Ready)

	s.kubectl("patch", "configmap", "a", "--patch", `{"data": {"value": "by hand"}}`)
	s.kubectl("delete", "configmap", "b")
	edited, deleted := api.Drift{Object: "ConfigMap/NAME/a", State: "Drifted", By: "kubectl-patch"}, api.Drift{Object: "ConfigMap/NAME/b", State: "Drifted"}
	s.awaitDrift("shop", edited, deleted)
	assert.Contains(t, s.httpGet("/metrics"), s.expand(`windvane_unit_drifted_objects{cluster="NAME",kind="app",name="shop",state="Drifted"} 2`))
	assert.Contains(t, s.windvane(0, "status"), s.expand("ConfigMap/NAME/a: drifted, changed by kubectl-patch"))

	s.push(files{"apps/shop/c.yaml": configMap("c", "new")})
	s.await(api.Ready)
	assert.Equal(t, []string{"by hand", "new"}, []string{s.value("a"), s.value("c")}, "a commit is applied, and the drift stays")
	assert.Nil(t, s.find("ConfigMap", "b"))

	s.kubectl("patch", "configmap", "a", "--patch", `{"data": {"value": "one"}}`)
	s.awaitDrift("shop", deleted)
	s.kubectl("patch", "configmap", "a", "--patch", `{"data": {"value": "again"}}`)
	s.awaitDrift("shop", edited, deleted)

	s.push(files{"clusters/cluster.yaml": cluster()})
	s.awaitValue("a", "one")
	s.awaitValue("b", "two")
	s.awaitDrift("shop")
}

func TestDriftIsRepairedWhileAnAppCannotMoveOn(t *testing.T) {
	for name, stuck := range map[string]struct {
		change files
		phase  api.Phase
	}{
		"it waits for health":   {files{"apps/shop/web.yaml": deployment}, api.Progressing},
		"its commit is broken":  {files{"apps/shop/b.yaml": "broken: [yaml"}, api.Failed},
		"the server refuses it": {files{"apps/shop/web.yaml": deployment + "  replcias: 2\n"}, api.Failed},
		"it waits for another": {files{
			"clusters/web.yaml": app("web"), "apps/web/web.yaml": deployment, "clusters/shop.yaml": app("shop", "dependsOn: [web]"), "apps/shop/a.yaml": configMap("a", "new"),
		}, api.Waiting},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t)
			s.push(shop())
			s.serveWatching()
			s.await(api.Ready)
			s.push(stuck.change)
			s.awaitThat(name, func(c api.Cluster) bool { return c.Apps["shop"].Phase == stuck.phase })
			s.kubectl("delete", "configmap", "a")
			s.awaitValue("a", "one")
		})
	}
}

func TestWatchesOutlastAnOutage(t *testing.T) {
	s := newScenario(t)
	proxy := s.proxyAPI()
	s.push(shop())
	s.serveWatching()
	s.await(api.Ready)

	proxy.refuseWhen(func(*http.Request) bool { return true })
	proxy.server.CloseClientConnections()
	s.kubectl("delete", "configmap", "a")
	proxy.refuseWhen(nil)
	s.awaitValue("a", "one")
	s.kubectl("delete", "configmap", "b")
	s.awaitValue("b", "two")
}

func TestAResyncRepairsWhatNoWatchTellsOf(t *testing.T) {
	s := newScenario(t)
	s.proxyAPI().mute.Store(true)
	s.push(shop())
	s.serve("--resync", "300ms")
	s.await(api.Ready)

	s.kubectl("patch", "configmap", "a", "--patch", `{"data": {"value": "by hand"}}`)
	s.kubectl("delete", "configmap", "b")
	s.awaitValue("a", "one")
	s.awaitValue("b", "two")
}

func TestALivePausedObjectIsLeftAlone(t *testing.T) {
	s := newScenario(t)
	s.write(shop())
	s.push(files{"apps/shop/c.yaml": configMap("c", "three")})
	s.serveWatching()
	s.await(api.Ready)

	s.kubectl("annotate", "configmap", "a", "b", "windvane.dev/paused=true")
	s.kubectl("patch", "configmap", "a", "--patch", `{"data": {"value": "hotfix"}}`)
	s.awaitDrift("shop", api.Drift{Object: "ConfigMap/NAME/a", State: "Paused"}, api.Drift{Object: "ConfigMap/NAME/b", State: "Paused"})

	s.remove("apps/shop/b.yaml")
	s.push(files{"apps/shop/a.yaml": configMap("a", "fixed"), "apps/shop/c.yaml": configMap("c", "new")})
	assert.Contains(t, s.await(api.Waiting).Message, s.expand("ConfigMap/NAME/a is left as it is while it has the annotation windvane.dev/paused"))
	assert.Equal(t, []string{"hotfix", "two", "new"}, []string{s.value("a"), s.value("b"), s.value("c")})

	s.kubectl("annotate", "configmap", "a", "b", "windvane.dev/paused-")
	s.await(api.Ready)
	assert.Equal(t, "fixed", s.value("a"))
	assert.Nil(t, s.find("ConfigMap", "b"))
	s.awaitDrift("shop")
}

func TestAnAutoscalerOwnsReplicas(t *testing.T) {
	const autoscaler = `{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web},
  spec: {minReplicas: 5, maxReplicas: 9, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}`
	replicas := func(s *scenario) string { return s.field("Deployment", "web", ".spec.replicas") }

	t.Run("while Git has a count", func(t *testing.T) {
		s := newScenario(t)
		s.write(web("wait: false"))
		s.push(files{"apps/web/web.yaml": deployment + "  replicas: 2\n", "apps/web/hpa.yaml": autoscaler})
		s.serveWatching()
		s.await(api.Ready)
		s.eventually("the autoscaler", func() bool { return replicas(s) == "5" })

		s.push(files{"clusters/web.yaml": app("web", "wait: false", "images: {example.com/web: {tag: 2}}")})
		s.await(api.Ready)
		assert.Equal(t, "5 example.com/web:2", replicas(s)+" "+s.image("Deployment", "web"))
		assert.NotContains(t, s.daemon.Log(), "repair=true")

		s.push(files{"clusters/web.yaml": app("web", "wait: false", "stopped: true")})
		s.await(api.Ready)
		assert.Equal(t, "0", replicas(s))
		s.push(files{"clusters/web.yaml": app("web", "wait: false")})
		s.await(api.Ready)
		assert.NotEqual(t, "0", replicas(s))
	})

	t.Run("when the count leaves Git", func(t *testing.T) {
		s := newScenario(t)
		s.write(web("wait: false"))
		s.push(files{"apps/web/web.yaml": deployment + "  replicas: 7\n"})
		s.once(api.Ready)
		generation := s.get("Deployment", "web").GetGeneration()
		s.push(files{"apps/web/web.yaml": deployment, "apps/web/hpa.yaml": autoscaler})
		s.once(api.Ready)
		assert.Equal(t, "7", replicas(s))
		assert.Equal(t, generation, s.get("Deployment", "web").GetGeneration(), "it never dipped")
	})
}

func TestAnIgnoredFieldIsSetOnlyAtCreation(t *testing.T) {
	s := newScenario(t)
	manifest := "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, annotations: {windvane.dev/ignore: '/data/seed, /data/extra'}}, data: {seed: first, value: one}}"
	s.write(shop())
	s.push(files{"apps/shop/a.yaml": manifest})
	s.once(api.Ready)
	require.Equal(t, "first", s.data("ConfigMap", "a")["seed"])

	s.kubectl("patch", "configmap", "a", "--patch", `{"data": {"seed": "by hand", "extra": "by hand", "value": "by hand"}}`)
	s.once(api.Ready)
	assert.Equal(t, map[string]string{"seed": "by hand", "extra": "by hand", "value": "one"}, s.data("ConfigMap", "a"))
}

func TestAJobThatCleansUpAfterItselfDoesNotRunAgain(t *testing.T) {
	s := newScenario(t)
	nodes := s.playKubelet()
	s.write(shop())
	s.push(files{"apps/shop/job.yaml": job("seed", "seed", "") + "  ttlSecondsAfterFinished: 0\n"})
	s.once(api.Ready)
	s.eventually("the Job to go", func() bool { return s.find("Job", "seed") == nil })
	s.once(api.Ready)
	assert.Nil(t, s.find("Job", "seed"))
	assert.Equal(t, []string{"seed"}, nodes.Jobs())
}
