package test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/windvane-dev/windvane/reconcile/api"
)

var settings = configMap("settings", "one")

// configured is the Deployment, reading the ConfigMap settings.
var configured = strings.Replace(deployment, "web:1}", "web:1, envFrom: [{configMapRef: {name: settings}}]}", 1)

func (s *scenario) awaitPods(count int) (uids []string) {
	s.Helper()
	s.eventually("the pods", func() bool { uids = s.pods(); return len(uids) == count })
	return uids
}

// The marks and the field managers are those that each tool leaves.
func TestWhatAnotherToolMadeIsAdoptedInPlace(t *testing.T) {
	for name, tool := range map[string]struct {
		args          []string
		marks, refuse string
	}{
		"kubectl apply":               {args: []string{"apply"}},
		"kubectl create":              {args: []string{"create"}},
		"kubectl apply --server-side": {args: []string{"apply", "--server-side"}},
		"Flux": {
			[]string{"apply", "--server-side", "--field-manager=kustomize-controller"},
			"labels: {kustomize.toolkit.fluxcd.io/name: apps, kustomize.toolkit.fluxcd.io/namespace: flux-system}", "Flux marks it as its own",
		},
		"Argo CD": {
			[]string{"apply", "--field-manager=argocd-controller"},
			"annotations: {argocd.argoproj.io/tracking-id: 'web:apps/Deployment:NAME/web'}", "Argo CD marks it as its own",
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t)
			nodes := s.playKubelet()
			s.kubectl("create", "namespace", s.name)
			service := "---\napiVersion: v1\nkind: Service\nmetadata:\n  name: web\nspec: {selector: {app: web}, ports: [{port: 80}]}\n"
			theirs := settings + "  obsolete: x\n" + configured + "  minReadySeconds: 1\n" + service
			s.byHand(strings.ReplaceAll(theirs, "\nmetadata:\n", "\nmetadata:\n  "+tool.marks+"\n"), tool.args...)
			s.kubectl("rollout", "restart", "deployment/web")
			s.kubectl("rollout", "status", "deployment/web")
			identity := func() []string {
				return append(s.awaitPods(1), s.uid("ConfigMap", "settings"), s.uid("Deployment", "web"), s.field("Service", "web", ".spec.clusterIP"))
			}
			before := identity()

			s.write(web())
			s.push(files{"apps/web/web.yaml": settings + configured + service + hook("pre-install", "seed")})
			if tool.refuse != "" {
				require.Contains(t, s.once(api.Failed).Message, tool.refuse)
				assert.Contains(t, s.data("ConfigMap", "settings"), "obsolete")
				s.push(files{"clusters/web.yaml": app("web", "adopt: true")})
			}
			plan := s.windvane(0, "plan")
			assert.Contains(t, plan, "-  obsolete: x")
			assert.NotContains(t, plan, "-  progressDeadlineSeconds", "a default is no change")
			s.once(api.Ready)

			assert.Equal(t, before, identity())
			assert.Equal(t, map[string]string{"value": "one"}, s.data("ConfigMap", "settings"))
			assert.Empty(t, s.field("Deployment", "web", ".spec.minReadySeconds"))
			assert.Equal(t, map[string]string{"windvane.dev/managed": "true"}, s.get("ConfigMap", "settings").GetLabels(), "without its marks, its former owner prunes nothing")
			assert.Empty(t, s.get("ConfigMap", "settings").GetAnnotations())
			assert.Empty(t, nodes.Jobs(), "it is installed already")
			assert.Contains(t, s.windvane(0, "plan", "--exit-code", "--state-dir", s.state), "No changes.")
		})
	}
}

func TestAnAdoptedFieldThatClashesWithGitGoes(t *testing.T) {
	s := newScenario(t)
	s.kubectl("create", "namespace", s.name)
	s.byHand(deployment, "apply")
	s.write(web("wait: false"))
	s.push(files{"apps/web/web.yaml": deployment + "  strategy: {type: Recreate}\n"})
	s.once(api.Ready)
	assert.JSONEq(t, `{"type": "Recreate"}`, s.field("Deployment", "web", ".spec.strategy"))
}

func TestAHelmReleaseIsAdoptedAsAnUpgrade(t *testing.T) {
	for name, serverSide := range map[string]string{"applied on the server": "true", "applied as by Helm 3": "false"} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t)
			nodes := s.playKubelet()
			s.write(shopChart("1.2.0"))
			s.write(files{"charts/shop/templates/hooks.yaml": job("seed", "seed", "helm.sh/hook: pre-install") + job("migrate", "migrate", "helm.sh/hook: pre-upgrade")})
			s.tool("helm", "--kubeconfig", plane.Kubeconfig, "install", "old-shop", "charts/shop", "--namespace", s.name, "--create-namespace", "--server-side="+serverSide)
			identity := func() []string {
				return append(s.awaitPods(1), s.uid("Deployment", "old-shop"), s.data("Secret", "old-shop")["kept"])
			}
			before := identity()

			s.push(files{"clusters/cluster.yaml": cluster(), "clusters/shop.yaml": chartApp("{path: charts/shop}", "releaseName: old-shop")})
			s.once(api.Ready)
			assert.Equal(t, before, identity())
			assert.Equal(t, "true", s.data("ConfigMap", "old-shop")["upgrade"])
			assert.Equal(t, []string{"seed", "migrate 1.2.0 1.2.0"}, nodes.Jobs(), "Helm ran the first")
			assert.Equal(t, []string{"Adopted: adopted at 1.2.0"}, s.events("shop"))

			s.kubectl("delete", "secret", "--selector=owner=helm,name=old-shop")
			s.once(api.Ready)
			assert.Equal(t, before, identity())
		})
	}
}
