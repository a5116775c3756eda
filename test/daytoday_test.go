package test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/windvane-dev/windvane/reconcile/api"
)

func TestAStoppedAppRunsNoPodsAndKeepsAllElse(t *testing.T) {
	s := newScenario(t)
	s.playKubelet()
	s.write(shopOnDB("db"))
	s.push(files{"apps/db/more.yaml": statefulSet + "  replicas: 2\n" + configMap("kept", "x") + strings.Replace(workload("agent"), "Deployment", "DaemonSet", 1) +
		"---\n{apiVersion: batch/v1, kind: CronJob, metadata: {name: backup}, spec: {schedule: '@yearly', jobTemplate: {spec: {template: {spec: " +
		"{restartPolicy: Never, containers: [{name: a, image: a}]}}}}}}", "apps/db/db.yaml": workload("pooler")})
	s.once(api.Ready)
	s.awaitPods(4)

	s.push(files{"clusters/db.yaml": app("db", "stopped: true"), "apps/web/c.yaml": configMap("new", "x")})
	status := s.once(api.Waiting)
	assert.Equal(t, api.Unit{Phase: api.Ready, Message: "stopped"}, status.Apps["db"].Unit)
	assert.Equal(t, "waits for app/db, which is stopped", status.Apps["web"].Message)
	s.awaitPods(1)
	assert.Equal(t, "true x", s.field("CronJob", "backup", ".spec.suspend")+" "+s.value("kept"))
	assert.NotEmpty(t, s.field("DaemonSet", "agent", "..nodeSelector"))

	s.push(files{"clusters/db.yaml": app("db")})
	s.once(api.Ready)
	s.awaitPods(4)
	assert.Equal(t, "false", s.field("CronJob", "backup", ".spec.suspend")+s.field("DaemonSet", "agent", "..nodeSelector"))
}

func TestSupportModeSleepsAndDependentsDoNotFail(t *testing.T) {
	s := newScenario(t)
	s.playKubelet()
	s.write(shopOnDB("db"))
	s.push(files{"apps/db/db.yaml": strings.Replace(workload("db"), "db:1}", "db:1, args: [serve], livenessProbe: {tcpSocket: {port: 1}}, readinessProbe: {tcpSocket: {port: 1}}}", 1)})
	s.once(api.Ready)
	before := s.field("Deployment", "db", ".spec.template")

	s.push(files{"clusters/db.yaml": app("db", "supportMode: true"), "clusters/web.yaml": app("web", "dependsOn: [db]", "timeout: 1s", "rollback: true", "images: {example.com/web: {tag: failing-missing}}")})
	status := s.once(api.Ready)
	assert.Equal(t, "in support mode", status.Apps["db"].Message)
	assert.Equal(t, "its health is not judged while app/db is in support mode", status.Apps["web"].Message)
	assert.Equal(t, `["sleep","2147483647"]`, s.field("Deployment", "db", "..containers[0]['command','args','livenessProbe','readinessProbe']"))

	s.push(files{"clusters/db.yaml": app("db"), "clusters/web.yaml": app("web", "dependsOn: [db]")})
	s.once(api.Ready)
	assert.Equal(t, before, s.field("Deployment", "db", ".spec.template"))
}

func TestStoppingAndSupportModeOverruleIgnoredFields(t *testing.T) {
	s := newScenario(t)
	ignoring := strings.Replace(deployment, "name: web\n", "name: web\n  annotations: {windvane.dev/ignore: '/spec/replicas, /spec/template/spec/containers/0, /spec/a/b/0'}\n", 1)
	s.write(web())
	s.write(files{"apps/web/web.yaml": ignoring + "  replicas: 2\n"})
	with := func(spec ...string) string {
		s.push(files{"clusters/web.yaml": app("web", append(spec, "wait: false")...)})
		s.once(api.Ready)
		return s.field("Deployment", "web", ".spec.replicas") + " " + s.field("Deployment", "web", "..containers[0]['image','command']")
	}
	with()
	s.kubectl("scale", "deployment/web", "--replicas=3")
	s.kubectl("set", "image", "deployment/web", "web=other")
	assert.Equal(t, `3 other ["sleep","2147483647"]`, with("supportMode: true"))
	assert.Equal(t, "0 other", with("stopped: true"))
	assert.Equal(t, "2 other", with())
	s.kubectl("scale", "deployment/web", "--replicas=4")
	assert.Equal(t, "4 other", with())
}

func TestRestartReplacesPodsOnce(t *testing.T) {
	s := newScenario(t)
	s.playKubelet()
	s.write(shop())
	s.push(web())
	s.serve()
	s.await(api.Ready)
	before := s.awaitPods(1)

	assert.Equal(t, s.expand("restarting Deployment/NAME/web\n"), s.windvane(0, "restart", s.name, "--app", "web"))
	s.eventually("a new pod", func() bool { pods := s.pods(); return len(pods) == 1 && !slices.Equal(pods, before) })
	restarted := s.pods()
	s.push(files{"apps/web/web.yaml": deployment + "  revisionHistoryLimit: 3\n"})
	s.await(api.Ready)
	assert.Equal(t, restarted, s.pods(), "the next apply does not undo it")
	assert.Contains(t, s.windvane(1, "restart", s.name, "--app", "shop"), "has no Deployment, StatefulSet or DaemonSet")
}

func TestWorkloadsRollWhenTheirConfigurationChanges(t *testing.T) {
	s := newScenario(t)
	s.write(web("wait: false"))
	s.push(files{
		"apps/web/web.yaml":    configured + workload("other") + strings.ReplaceAll(deployment, "web", "mounts") + "      volumes: [{name: v, secret: {secretName: login}}]\n",
		"apps/web/config.yaml": settings + secret("login", "first") + configMap("unread", "x"),
	})
	s.once(api.Ready)
	templates := func() (all []string) {
		for _, name := range []string{"web", "mounts", "other"} {
			all = append(all, s.field("Deployment", name, ".spec.template"))
		}
		return all
	}
	rolled := func(from, to string) (which []bool) {
		before := templates()
		s.edit("apps/web/config.yaml", from, to)
		s.push(nil)
		s.once(api.Ready)
		for i, template := range templates() {
			which = append(which, template != before[i])
		}
		return which
	}
	assert.Equal(t, []bool{true, false, false}, rolled("value: one", "value: two"))
	assert.Equal(t, []bool{false, true, false}, rolled("value: first", "value: second"))
	assert.Equal(t, []bool{false, false, false}, rolled("value: x", "value: z"))
	s.edit("apps/web/config.yaml", "name: settings", "name: settings\n  annotations: {windvane.dev/roll: 'false'}")
	assert.Equal(t, []bool{false, false, false}, rolled("value: two", "value: three"))
}

func TestDefaultsAndAMirrorReachEveryPod(t *testing.T) {
	s := newScenario(t)
	s.playKubelet()
	s.write(web(`defaults:
  resources: {requests: {cpu: 100m, memory: 64Mi}, limits: {memory: 128Mi}}
  securityContext: {allowPrivilegeEscalation: false, runAsUser: 1000}
  podSecurityContext: {runAsNonRoot: true}
  automountServiceAccountToken: false
  enableServiceLinks: false`))
	s.push(files{
		"clusters/cluster.yaml": cluster("mirror: {images: mirror.example/all, registries: {docker.io: mirror.example/hub}}"),
		"apps/web/web.yaml": deployment + "        - {name: big, image: 'redis:7', resources: {requests: {memory: 1Gi}}, securityContext: {runAsUser: 7}}\n" +
			hook("pre-install", "tool"),
	})
	assert.Equal(t, "example.com/tool mirror.example/all/example.com/tool\nexample.com/web:1 mirror.example/all/example.com/web:1\nredis:7 mirror.example/hub/library/redis:7\n",
		s.windvane(0, "images", "--cluster", s.name))
	s.once(api.Ready)

	pod := func(path string) string { return s.field("Deployment", "web", ".spec.template.spec"+path) }
	assert.Equal(t, "mirror.example/all/example.com/web:1 mirror.example/hub/library/redis:7", pod(".containers[*].image"))
	assert.Equal(t, `{"limits":{"memory":"128Mi"},"requests":{"cpu":"100m","memory":"64Mi"}} {"requests":{"cpu":"100m","memory":"1Gi"}}`, pod(".containers[*].resources"))
	assert.Equal(t, `{"allowPrivilegeEscalation":false,"runAsUser":1000} {"allowPrivilegeEscalation":false,"runAsUser":7}`, pod(".containers[*].securityContext"))
	assert.Equal(t, `{"runAsNonRoot":true} false false`, pod("['securityContext','automountServiceAccountToken','enableServiceLinks']"))
	assert.Equal(t, "mirror.example/all/example.com/tool", s.image("Job", "pre-install"))
}

func TestPodsRollWhenConfigurationChangesAfterAKill(t *testing.T) {
	s := newScenario(t)
	proxy := s.proxyAPI()
	s.write(web("wait: false"))
	for _, value := range []string{"first", "undone"} {
		s.push(files{"apps/web/web.yaml": configured + configMap("settings", value)})
		s.serveUntilKilledAfter(proxy, http.MethodPatch, "/deployments/web")
		template := s.field("Deployment", "web", ".spec.template")

		s.push(files{"apps/web/web.yaml": configured + settings})
		s.once(api.Ready)
		assert.NotEqual(t, template, s.field("Deployment", "web", ".spec.template"), "its pods have read the value %s", value)
	}
}
