package test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/windvane-dev/windvane/reconcile/api"
)

func TestARemovedObjectIsPruned(t *testing.T) {
	s := newScenario(t)
	s.write(shop())
	s.push(files{"apps/shop/kept.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: kept, annotations: {windvane.dev/prune: 'false'}}}"})
	s.once(api.Ready)
	s.kubectl("create", "configmap", "foreign")
	s.kubectl("label", "configmap", "foreign", "windvane.dev/managed=true")

	s.remove("apps/shop/b.yaml", "apps/shop/kept.yaml")
	s.push(nil)
	status := s.once(api.Ready)

	assert.Nil(t, s.find("ConfigMap", "b"))
	s.get("ConfigMap", "kept")
	s.get("ConfigMap", "foreign")
	assert.Equal(t, 1, status.Apps["shop"].Objects)
}

func TestPruneProtectionIsJudgedAsItWasLastApplied(t *testing.T) {
	s := newScenario(t)
	s.write(shop())
	s.push(files{"clusters/shop.yaml": app("shop", "prune: false")})
	s.once(api.Ready)

	s.remove("apps/shop/b.yaml")
	s.push(files{"clusters/shop.yaml": app("shop")})
	s.once(api.Ready)

	assert.Equal(t, "two", s.value("b"))
}

func TestAnAppWithNothingLeftIsHeld(t *testing.T) {
	for name, empty := range map[string]func(*scenario){
		"its folder is emptied": func(s *scenario) { s.remove("apps/shop") },
		"it renders nothing":    func(s *scenario) { s.write(files{"apps/shop/kustomization.yaml": "resources: []\n"}) },
		"all is commented out":  func(s *scenario) { s.write(files{"apps/shop/a.yaml": "# later\n", "apps/shop/b.yaml": "---\n"}) },
		"the App is removed":    func(s *scenario) { s.remove("clusters/shop.yaml") },
	} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t)
			s.push(shop())
			s.once(api.Ready)

			empty(s)
			s.push(nil)
			s.kubectl("delete", "configmap", "b")
			s.once(api.AwaitingApproval)
			assert.Equal(t, "two", s.value("b"), "a held app still has its drift repaired")
			held := s.once(api.AwaitingApproval).Held
			assert.Equal(t, []string{s.expand("delete ConfigMap/NAME/a"), s.expand("delete ConfigMap/NAME/b")}, addresses(held))

			s.approveByTrailer(held...)
			s.once(api.Ready)
			assert.Nil(t, s.find("ConfigMap", "a"))
			s.uid("Namespace", "NAME")
		})
	}
}

func TestRenamingAnAppDeletesNothing(t *testing.T) {
	s := newScenario(t)
	s.write(shop())
	s.push(files{"apps/shop/more.yaml": namespace("NAME") + volumeClaim, "clusters/shop.yaml": app("shop", "wait: false"), "clusters/cluster.yaml": cluster("gate: none")})
	s.once(api.Ready)
	uids := func() []string {
		return []string{s.uid("ConfigMap", "a"), s.uid("Namespace", "NAME"), s.uid("PersistentVolumeClaim", "data")}
	}
	before := uids()

	s.edit("clusters/shop.yaml", "name: shop", "name: store")
	s.push(nil)
	status := s.once(api.Ready)

	assert.Equal(t, before, uids())
	assert.Equal(t, map[string]api.App{"store": {Unit: api.Unit{Phase: api.Ready}, Objects: 4}}, status.Apps)

	s.remove("apps/shop/b.yaml")
	s.push(nil)
	s.once(api.Ready)
	assert.Nil(t, s.find("ConfigMap", "b"), "the new name owns the objects")
}

func TestAnObjectMovesToAnAppThatIsFailing(t *testing.T) {
	for name, fault := range map[string]string{"to apply": deployment + "  replcias: 2\n", "to render": "broken: [yaml"} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t)
			s.write(shop())
			s.push(files{"clusters/blog.yaml": app("blog"), "apps/blog/c.yaml": configMap("c", "three")})
			s.once(api.Ready)
			uid := s.uid("ConfigMap", "b")

			s.remove("apps/shop/b.yaml")
			s.push(files{"apps/blog/b.yaml": configMap("b", "moved"), "apps/blog/fault.yaml": fault, "apps/shop/a.yaml": configMap("a", "new")})
			s.once(api.Failed)
			assert.Equal(t, uid, s.uid("ConfigMap", "b"))
			assert.Equal(t, "new", s.value("a"), "the old owner goes on")

			s.remove("apps/blog/fault.yaml")
			s.push(nil)
			s.once(api.Ready)
			assert.Equal(t, uid, s.uid("ConfigMap", "b"))
			assert.Equal(t, "moved", s.value("b"))

			s.remove("apps/blog/b.yaml")
			s.push(nil)
			s.once(api.Ready)
			assert.Nil(t, s.find("ConfigMap", "b"), "the new owner prunes it")
		})
	}
}

func TestAnObjectStaysWhenItsAPIVersionChanges(t *testing.T) {
	s := newScenario(t)
	s.write(shop())
	s.push(files{"apps/shop/crd.yaml": widgetCRD("Namespaced", "v1"), "apps/shop/widget.yaml": widget("v1")})
	s.once(api.Ready)
	uid := s.uid("Widget", "one")

	s.push(files{"apps/shop/crd.yaml": widgetCRD("Namespaced", "v2", "v1"), "apps/shop/widget.yaml": widget("v2")})
	s.once(api.Ready)

	assert.Equal(t, uid, s.uid("Widget", "one"))
}

func TestASharedNamespaceStaysUntilItsLastAppGoes(t *testing.T) {
	for name, blog := range map[string]string{"both define it": namespace("NAME"), "the other only lives in it": ""} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t)
			s.write(shop())
			s.push(files{"apps/shop/ns.yaml": namespace("NAME"), "clusters/blog.yaml": app("blog"), "apps/blog/c.yaml": blog + configMap("c", "three")})
			s.once(api.Ready)
			uid := s.uid("Namespace", "NAME")

			s.remove("clusters/shop.yaml")
			s.push(nil)
			held := s.once(api.AwaitingApproval).Held
			assert.NotContains(t, addresses(held), s.expand("delete Namespace/NAME"))
			s.approveByTrailer(held...)
			s.once(api.Ready)
			assert.Nil(t, s.find("ConfigMap", "a"))
			assert.Equal(t, uid, s.uid("Namespace", "NAME"))

			s.remove("clusters/blog.yaml")
			s.push(nil)
			assert.Contains(t, addresses(s.once(api.AwaitingApproval).Held), s.expand("delete Namespace/NAME"))
		})
	}
}

func TestClustersOnOneAPIServerSpareEachOthersObjects(t *testing.T) {
	s := newScenario(t)
	s.write(shop())
	s.push(files{"clusters/second.yaml": definition("Cluster", "NAME-2", "connect: {context: envtest}", "gate: none")})
	s.once(api.Ready)
	uid := s.uid("ConfigMap", "a")

	s.edit("clusters/shop.yaml", "selector: {}", "clusters: [NAME]")
	s.push(nil)
	s.once(api.Ready)

	assert.Empty(t, s.statusFile(s.name+"-2").Apps)
	assert.Equal(t, uid, s.uid("ConfigMap", "a"))
}

func TestANamespaceIsNotDeletedOverAnObjectThatIsKept(t *testing.T) {
	s := newScenario(t)
	s.write(shop())
	s.push(files{"apps/shop/ns.yaml": namespace("NAME"), "clusters/cluster.yaml": cluster("gate: none")})
	s.once(api.Ready)
	s.kubectl("annotate", "configmap", "b", "windvane.dev/prune=false")

	s.remove("clusters/shop.yaml")
	s.push(nil)
	s.once(api.Ready)

	assert.Nil(t, s.find("ConfigMap", "a"))
	s.uid("Namespace", "NAME")
	s.uid("ConfigMap", "b")
}

func TestAMissingKindCountsAsDeleted(t *testing.T) {
	s := newScenario(t)
	s.write(files{"crd.yaml": widgetCRD("Namespaced", "v1")})
	s.kubectl("apply", "--filename", "crd.yaml")
	s.kubectl("wait", "--for=condition=Established", "--filename", "crd.yaml")
	s.write(shop())
	s.push(files{"apps/shop/widget.yaml": widget("v1")})
	s.serve()
	s.await(api.Ready)

	s.kubectl("delete", "--filename", "crd.yaml")
	s.remove("apps/shop/widget.yaml")
	s.push(nil)

	assert.Equal(t, 2, s.await(api.Ready).Apps["shop"].Objects)
}

func TestAFailedDeleteStaysInTheInventory(t *testing.T) {
	s := newScenario(t)
	proxy := s.proxyAPI()
	s.push(shop())
	s.once(api.Ready)

	proxy.refuseWhen(func(r *http.Request) bool { return r.Method == http.MethodDelete })
	s.remove("apps/shop/b.yaml")
	s.push(nil)
	require.Contains(t, s.once(api.Failed).Message, s.expand("delete ConfigMap/NAME/b: "))

	proxy.refuseWhen(nil)
	s.once(api.Ready)
	assert.Nil(t, s.find("ConfigMap", "b"))
}

func TestWithItsInventoryLostNothingIsPruned(t *testing.T) {
	s := newScenario(t)
	s.push(shop())
	s.serve()
	s.await(api.Ready)

	s.kubectl("delete", "configmap", "--namespace=windvane-system", "inventory."+s.name)
	s.push(files{"apps/shop/a.yaml": configMap("a", "new")})
	s.await(api.Ready)

	assert.Equal(t, "new", s.value("a"))
	assert.Equal(t, "two", s.value("b"))
	s.get("ConfigMap", "windvane-system/inventory.NAME")
}

func TestAnInventoryPastOneConfigMapIsSharded(t *testing.T) {
	s := newScenario(t)
	// Long, random names fill it with few objects.
	random, roles := rand.NewChaCha8([32]byte{}), ""
	for range 600 {
		name := make([]byte, 2000)
		_, _ = random.Read(name)
		roles += fmt.Sprintf("---\n{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: r%x}}\n", name)
	}
	shards := func() int {
		return strings.Count(s.kubectl("get", "configmaps", "--namespace=windvane-system", "--output=name"), "/inventory."+s.name+".")
	}
	s.write(shop())
	s.push(files{"apps/shop/roles.yaml": roles})
	proxy := s.proxyAPI()
	proxy.meddleOnce(http.MethodPut, "/inventory."+s.name, apiRefusal(http.StatusInternalServerError, ""))
	s.once(api.Failed, "--log-level", "warn")
	require.Equal(t, 1, shards())
	s.push(files{"apps/shop/c.yaml": configMap("c", "three")})
	s.once(api.Ready, "--log-level", "warn")
	assert.Equal(t, 1, shards(), "that of the write that failed is gone")

	s.remove("apps/shop/roles.yaml")
	s.push(nil)
	s.once(api.Ready, "--log-level", "warn")
	assert.Zero(t, shards())
	assert.Empty(t, s.kubectl("get", "roles", "--output=name"))
}
