package test

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apidiscoveryv2 "k8s.io/api/apidiscovery/v2"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/windvane-dev/windvane/reconcile/api"
)

// inventoried lists what an inventory of one ConfigMap has, each as APP KIND/OBJECT.
func (s *scenario) inventoried() (listed []string) {
	var head corev1.ConfigMap
	require.NoError(s, admin.Get(s.Context(), client.ObjectKey{Namespace: "windvane-system", Name: "inventory." + s.name}, &head))
	reader, err := gzip.NewReader(bytes.NewReader(head.BinaryData["owners.json.gz"]))
	require.NoError(s, err)
	var owners map[string][]struct{ Kind, Name string }
	require.NoError(s, json.NewDecoder(reader).Decode(&owners))
	for app, entries := range owners {
		for _, entry := range entries {
			listed = append(listed, app+" "+entry.Kind+"/"+strings.ReplaceAll(entry.Name, s.name, "NAME"))
		}
	}
	return listed
}

// liveThroughAPIFaults installs, upgrades and removes apps, and calls newAct before each of these commits.
func (s *scenario) liveThroughAPIFaults(newAct func()) {
	nodes := s.playKubelet()
	const transient = "helm.sh/hook: 'pre-install,pre-upgrade', helm.sh/hook-delete-policy: hook-succeeded"
	hooks := ""
	for _, point := range []string{"pre-install", "post-install", "pre-upgrade", "post-upgrade", "pre-delete"} {
		hooks += hook(point, "tool")
	}
	s.write(chartRepo())
	s.write(files{
		"clusters/cluster.yaml": cluster("gate: none"), "clusters/blog.yaml": app("blog"), "apps/blog/c.yaml": configMap("c", "three"),
		"apps/web/web.yaml": settings + configured + hooks, "apps/web/crd.yaml": widgetCRD("Namespaced", "v1"),
		"apps/web/old.yaml": configMap("old", "x") + widget("v1"), "apps/web/moving.yaml": configMap("moving", "x"),
		"charts/shop/templates/hooks.yaml": job("migrate", "tool", transient) + "---\n{apiVersion: v1, kind: ServiceAccount, metadata: {name: migrate, annotations: {" + transient + "}}}\n",
	})
	newAct()
	s.push(release("1.0.0", "rollback: true"))
	s.serve("--resync", "700ms")
	s.await(api.Ready)
	ran := []string{"pre-install  1.0.0", "post-install  1.0.0", "migrate  1.0.0"}
	require.ElementsMatch(s, ran, nodes.Jobs())
	lasting := func() []string {
		assert.Nil(s, s.find("ServiceAccount", "migrate"))
		assert.Nil(s, s.find("Job", "migrate"))
		return []string{s.uid("ConfigMap", "moving"), s.uid("ConfigMap", "c"), s.uid("Deployment", "shop"), s.data("Secret", "shop")["kept"]}
	}
	before, webUID := lasting(), s.uid("Deployment", "web")
	s.get("Widget", "one")

	s.remove("apps/web/old.yaml", "apps/web/moving.yaml")
	s.write(files{"apps/blog/moving.yaml": configMap("moving", "moved")})
	s.edit("apps/web/web.yaml", "value: one", "value: two")
	s.edit("charts/shop/Chart.yaml", "1.0.0", "1.1.0")
	newAct()
	s.push(release("1.1.0", "rollback: true"))
	s.await(api.Ready)
	ran = append(ran, "pre-upgrade 1.0.0 1.1.0", "post-upgrade 1.0.0 1.1.0", "migrate 1.0.0 1.1.0")
	require.ElementsMatch(s, ran, nodes.Jobs())
	assert.Equal(s, before, lasting())
	assert.Equal(s, []string{webUID, "example.com/web:1.1.0", "two", "moved"}, []string{s.uid("Deployment", "web"), s.image("Deployment", "web"), s.value("settings"), s.value("moving")})
	assert.EqualValues(s, 2, s.get("Deployment", "web").GetGeneration(), "its pods were replaced once")
	assert.Nil(s, s.find("ConfigMap", "old"))
	assert.Nil(s, s.find("Widget", "one"))
	others := []string{"blog ConfigMap/c", "blog ConfigMap/moving", "shop ConfigMap/shop", "shop Secret/shop", "shop Deployment/shop", "shop Job/migrate"}
	assert.ElementsMatch(s, append([]string{
		"web ConfigMap/settings", "web Deployment/web", "web CustomResourceDefinition/widgets.NAME.example.com",
		"web Job/pre-install", "web Job/post-install", "web Job/pre-upgrade", "web Job/post-upgrade", "web Job/pre-delete",
	}, others...), s.inventoried())

	s.remove("clusters/web.yaml")
	newAct()
	s.push(nil)
	s.awaitThat("the app to go", func(c api.Cluster) bool { return len(c.Apps) == 2 && c.Phase == api.Ready })
	assert.ElementsMatch(s, append(ran, "pre-delete 1.1.0 "), nodes.Jobs())
	assert.Equal(s, before, lasting())
	assert.ElementsMatch(s, others, s.inventoried())
	assert.Nil(s, s.find("CustomResourceDefinition", "widgets.NAME.example.com"))
	assert.Empty(s, s.kubectl("get", "jobs", "--output=name"))
	assert.Nil(s, s.find("Deployment", "web"))
	assert.Nil(s, s.find("ConfigMap", "settings"))
}

var briefAPIFaults = []apiFault{
	apiHangsUp, apiIsSlow, apiBalancerIsLost, apiRefusal(http.StatusTooManyRequests, "0"), apiRefusal(http.StatusTooManyRequests, ""), apiRefusal(http.StatusInternalServerError, ""),
	apiDoesItAnd(apiHangsUp), apiDoesItAnd(apiRefusal(http.StatusInternalServerError, "0")), apiDoesItAnd(apiRefusal(http.StatusGatewayTimeout, "")), apiAnswersHalfAnd(apiHangsUp),
}

// weatherAPIFaults gives each distinct request of an act one chance in three of a fault, on each of its first three
// tries. What a request meets goes by the seed, and not by its place among others that are sent beside it.
func (s *scenario) weatherAPIFaults(seed int) {
	proxy := s.proxyAPI()
	var acts, faults atomic.Int32
	s.liveThroughAPIFaults(func() {
		act, tries := acts.Add(1), map[string]int{}
		proxy.meddle(func(r *http.Request) apiFault {
			request := fmt.Sprint(r.Method, strings.ReplaceAll(r.URL.Path, s.name, ""), r.URL.Query().Has("dryRun"), r.URL.Query().Has("watch"))
			tries[request]++
			random := rand.New(rand.NewChaCha8(sha256.Sum256(fmt.Appendln(nil, seed, act, request, tries[request]))))
			if tries[request] > 3 || random.IntN(3) > 0 {
				return nil
			}
			faults.Add(1)
			return briefAPIFaults[random.IntN(len(briefAPIFaults))]
		})
	})
	s.Logf("seed %d: %d faults in %d requests", seed, faults.Load(), len(proxy.take()))
	assert.Greater(s, faults.Load(), int32(30))
}

func TestAppsComeThroughAnAPIServerThatFailsAtRandom(t *testing.T) {
	newScenario(t).weatherAPIFaults(0)
}

// loseWidgets has discovery say of their group what it says of an aggregated API that has not answered.
func (s *scenario) loseWidgets(proxy *apiProxy, inV2 apiFault) {
	group := s.name + ".example.com"
	stale := func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		answer := apiAnswerTo(r, server)
		var groups apidiscoveryv2.APIGroupDiscoveryList
		assert.NoError(s, json.Unmarshal(answer.Body.Bytes(), &groups))
		for _, item := range groups.Items {
			for i := range item.Versions {
				if item.Name == group {
					item.Versions[i].Freshness = apidiscoveryv2.DiscoveryFreshnessStale
				}
			}
		}
		w.Header().Set("Content-Type", answer.Header().Get("Content-Type"))
		_ = json.NewEncoder(w).Encode(groups)
	}
	proxy.meddle(func(r *http.Request) apiFault {
		if r.URL.Path == "/apis" {
			return stale
		} else if strings.HasPrefix(r.URL.Path, "/apis/"+group+"/v2") {
			return inV2
		}
		return nil
	})
}

func (s *scenario) serveWidgetsAs(crd, version string) {
	s.byHand(crd, "apply")
	s.eventually("the kind", func() bool {
		served := slices.DeleteFunc(strings.Fields(s.kubectl("api-versions")), func(api string) bool { return !strings.HasPrefix(api, s.name+".example.com/") })
		return slices.Equal(served, []string{s.name + ".example.com/" + version})
	})
}

func TestAChartKeepsItsObjectsOfAnAPIThatDiscoveryHasLost(t *testing.T) {
	s := newScenario(t)
	proxy := s.proxyAPI()
	s.serveWidgetsAs(widgetCRD("Namespaced", "v1"), "v1")
	s.write(chartRepo())
	s.push(files{"charts/shop/templates/widget.yaml": `{{ if .Capabilities.APIVersions.Has "NAME.example.com/v1/Widget" }}` + "\n" + widget("v1") + "{{ end }}"})
	s.once(api.Ready)
	uid := s.uid("Widget", "one")

	s.loseWidgets(proxy, nil)
	s.edit("charts/shop/values.yaml", "default", "new")
	s.push(nil)
	s.once(api.Ready)

	assert.Equal(t, []string{uid, "new"}, []string{s.uid("Widget", "one"), s.value("shop")})
}

func TestAnObjectOfAnAPIThatIsDownIsPrunedOnceItIsUp(t *testing.T) {
	s := newScenario(t)
	proxy := s.proxyAPI()
	s.serveWidgetsAs(widgetCRD("Namespaced", "v1"), "v1")
	s.write(shop())
	s.push(files{"apps/shop/widget.yaml": widget("v1")})
	s.once(api.Ready)
	s.serveWidgetsAs(strings.Replace(widgetCRD("Namespaced", "v1", "v2"), "served: true", "served: false", 1), "v2")

	s.loseWidgets(proxy, apiRefusal(http.StatusServiceUnavailable, ""))
	s.remove("apps/shop/widget.yaml")
	s.push(nil)
	assert.Contains(t, s.once(api.Failed).Message, s.expand("the API NAME.example.com/v2 does not answer"))
	proxy.meddle(nil)
	s.once(api.Ready)

	assert.Equal(t, "[]", s.kubectl("get", s.expand("widgets.v2.NAME.example.com"), "--output=jsonpath={.items}"))
}

func TestALoadBalancersNotFoundIsNotTakenForTheAPIServers(t *testing.T) {
	s := newScenario(t)
	proxy := s.proxyAPI()
	s.write(chartRepo())
	s.push(files{"charts/shop/templates/old.yaml": configMap("old", "x")})
	s.once(api.Ready)
	password := s.data("Secret", "shop")["kept"]

	s.remove("charts/shop/templates/old.yaml")
	s.push(nil)
	for _, request := range [][2]string{{http.MethodGet, "/inventory." + s.name}, {http.MethodGet, "/secrets/shop"}, {http.MethodDelete, "/configmaps/old"}} {
		proxy.meddleOnce(request[0], request[1], apiBalancerIsLost)
		s.once(api.Failed)
	}
	s.once(api.Ready)

	assert.Equal(t, password, s.data("Secret", "shop")["kept"])
	assert.Nil(t, s.find("ConfigMap", "old"))
}

func TestAFailedDryRunIsNoReasonToRecreate(t *testing.T) {
	s := newScenario(t)
	proxy := s.proxyAPI()
	s.byHand(namespace("NAME")+deployment, "apply")
	uid := s.uid("Deployment", "web")
	s.write(web("wait: false"))
	s.push(files{"apps/web/web.yaml": strings.Replace(deployment, "\nmetadata:\n", "\nmetadata:\n  annotations: {windvane.dev/recreate: 'true'}\n", 1) + "  strategy: {type: Recreate}\n"})

	proxy.refuseWhen(func(r *http.Request) bool { return r.Method == http.MethodPut && r.URL.Query().Has("dryRun") })
	s.once(api.Failed)
	proxy.refuseWhen(nil)
	s.once(api.Ready)

	assert.Equal(t, uid, s.uid("Deployment", "web"))
}

func TestWhatIsChangedWhileAWatchHasExpiredIsRepaired(t *testing.T) {
	s := newScenario(t)
	proxy := s.proxyAPI()
	s.write(shop())
	s.push(files{"clusters/blog.yaml": app("blog"), "apps/blog/c.yaml": configMap("c", "three")})
	s.serveWatching()
	s.await(api.Ready)

	expired := func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintln(w, `{"type": "ERROR", "object": {"kind": "Status", "apiVersion": "v1", "status": "Failure", "reason": "Expired", "code": 410}}`)
	}
	var lists atomic.Int32
	proxy.meddle(func(r *http.Request) apiFault {
		if r.URL.Path != "/api/v1/configmaps" {
			return nil
		} else if r.URL.Query().Has("watch") {
			return expired
		}
		lists.Add(1)
		return apiRefusal(http.StatusInternalServerError, "")
	})
	proxy.endWatches("/api/v1/configmaps")
	s.eventually("a list that fails", func() bool { return lists.Load() > 0 })
	s.kubectl("patch", "configmap", "a", "--patch", `{"data": {"value": "by hand"}}`)
	s.kubectl("delete", "configmap", "c")
	proxy.meddle(nil)

	s.awaitValue("a", "one")
	s.awaitValue("c", "three")
}

func TestAWatchThatGetsNoAnswerHoldsUpNoRequest(t *testing.T) {
	s := newScenario(t)
	s.proxyAPI().mute.Store(true)
	s.push(shop())
	s.serve("--concurrency", "1")
	s.await(api.Ready)
	assert.Equal(t, "one", s.value("a"))
}

func TestARepairThatTheAPIServerFailsIsNoFight(t *testing.T) {
	s := newScenario(t)
	proxy := s.proxyAPI()
	s.push(shop())
	s.serve("--resync", "200ms")
	s.await(api.Ready)

	refused := 0
	proxy.refuseWhen(func(r *http.Request) bool {
		if r.Method != http.MethodPatch || r.URL.Query().Has("dryRun") {
			return false
		}
		refused++
		return refused <= 7
	})
	s.kubectl("delete", "configmap", "a")
	s.eventually("the repair", func() bool {
		require.Empty(t, s.status().Clusters[0].Apps["shop"].Drift)
		return s.find("ConfigMap", "a") != nil
	})
}
