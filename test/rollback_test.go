package test

import (
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/windvane-dev/windvane/reconcile/api"
)

func TestAnUnhealthyReleaseGoesBackAndIsNotTriedAgain(t *testing.T) {
	s := newScenario(t)
	s.playKubelet()
	s.write(web())
	s.write(files{"apps/web/old.yaml": configMap("old", "x")})
	s.push(release("1.0.0", "rollback: true"))
	s.once(api.Ready)
	uid := s.uid("ConfigMap", "old")

	s.remove("apps/web/old.yaml")
	s.write(files{"apps/web/new.yaml": configMap("new", "x") + volumeClaim})
	s.push(release("2.0.0-missing", "rollback: true", "timeout: 5s"))
	status := s.once(api.Failed).Apps["web"]
	assert.Contains(t, status.Message, "2.0.0 was rolled back to 1.0.0, and is not tried again until it changes: ")
	assert.Contains(t, status.Message, "container web: ImagePullBackOff: Back-off pulling image example.com/web:2.0.0-missing")
	assert.Equal(t, "1.0.0 example.com/web:1.0.0", status.Version+" "+s.image("Deployment", "web"))
	assert.Equal(t, uid, s.uid("ConfigMap", "old"), "what the old release needs was never pruned")
	assert.Nil(t, s.find("ConfigMap", "new"))
	s.uid("PersistentVolumeClaim", "data")
	assert.Contains(t, s.events("web"), "RolledBack: rolled back from 2.0.0 to 1.0.0")

	generation := s.get("Deployment", "web").GetGeneration()
	s.push(files{"README.md": "Unrelated."})
	assert.Equal(t, status, s.once(api.Failed).Apps["web"])
	assert.Equal(t, generation, s.get("Deployment", "web").GetGeneration())

	s.write(files{"apps/web/new.yaml": configMap("new", "x")})
	s.push(release("2.0.1", "rollback: true"))
	s.approveByTrailer(s.once(api.AwaitingApproval).Held...)
	assert.Equal(t, "2.0.1", s.once(api.Ready).Apps["web"].Version)
	assert.Nil(t, s.find("ConfigMap", "old"))
}

func TestAStatefulSetGoesBackPastItsBrokenPod(t *testing.T) {
	s := newScenario(t)
	s.playKubelet()
	s.push(files{"clusters/cluster.yaml": cluster(), "clusters/db.yaml": app("db", "rollback: true"), "apps/db/db.yaml": statefulSet})
	s.once(api.Ready)
	s.push(files{"clusters/db.yaml": app("db", "rollback: true", "timeout: 5s", "images: {example.com/db: {tag: missing}}")})
	assert.Contains(t, s.once(api.Failed).Message, "was rolled back to")
	assert.Equal(t, "example.com/db:1 Running", s.image("Pod", "db-0")+" "+s.field("Pod", "db-0", ".status.phase"))
}

func TestAFailedPostUpgradeHookRollsBack(t *testing.T) {
	s := newScenario(t)
	s.playKubelet()
	s.write(web())
	s.write(files{"apps/web/smoke.yaml": hook("post-upgrade", "failing"), "clusters/cluster.yaml": cluster("gate: always")})
	for version, phase := range []api.Phase{api.Ready, api.Failed} {
		s.push(release(fmt.Sprint(version+1, ".0.0"), "rollback: true"))
		s.approveByTrailer(s.once(api.AwaitingApproval).Held...)
		s.once(phase)
	}
	assert.Equal(t, "example.com/web:1.0.0", s.image("Deployment", "web"), "no gate holds a rollback")
}

func TestARejectedReleaseStaysOutWhileADependencyIsInSupportMode(t *testing.T) {
	s := newScenario(t)
	s.playKubelet()
	s.write(shopOnDB("db"))
	s.push(release("1.0.0", "dependsOn: [db]"))
	s.once(api.Ready)
	s.push(release("2.0.0-missing", "dependsOn: [db]", "rollback: true", "timeout: 5s"))
	s.once(api.Failed)

	s.push(files{"clusters/db.yaml": app("db", "supportMode: true")})
	assert.Contains(t, s.once(api.Failed).Message, "2.0.0 was rolled back to 1.0.0")
	assert.Equal(t, "example.com/web:1.0.0", s.image("Deployment", "web"))
}

func TestALowerVersionIsHeld(t *testing.T) {
	s := newScenario(t)
	s.write(web())
	s.push(release("1.10.0", "wait: false"))
	s.once(api.Ready)
	s.push(release("1.9.0", "wait: false"))
	held := s.once(api.AwaitingApproval).Held
	assert.Equal(t, []string{"update version"}, addresses(held))
	assert.Contains(t, held[0].Steps[0].Reason, "it goes down from 1.10.0 to 1.9.0")
	assert.Equal(t, "example.com/web:1.10.0", s.image("Deployment", "web"))
	s.approveByTrailer(held...)
	assert.Equal(t, "1.9.0", s.once(api.Ready).Apps["web"].Version)
}

func (s *scenario) awaitApp(name string, phase api.Phase) api.App {
	s.Helper()
	return s.awaitThat(name+" to be "+string(phase), func(c api.Cluster) bool { return c.Apps[name].Phase == phase }).Apps[name]
}

func TestTheBrakeWorksWithGitDown(t *testing.T) {
	s := newScenario(t)
	git := s.serveHTTPS()
	s.write(shop())
	s.write(web())
	s.push(release("1.0.0", "wait: false"))
	s.serveWatching()
	s.await(api.Ready)
	assert.Contains(t, s.windvane(1, "rollback", s.name, "--app", "web"), "there is no earlier good release")
	s.push(release("2.0.0", "wait: false"))
	s.await(api.Ready)
	git.down.Store(true)

	assert.Contains(t, s.windvane(0, "rollback", s.name, "--app", "web"), "going back to 1.0.0")
	status := s.awaitApp("web", api.Paused)
	assert.Equal(t, "rolled back to 1.0.0, and paused until `windvane resume`", status.Message)
	assert.Equal(t, "1.0.0 1.0.0 example.com/web:1.0.0", status.Version+" "+status.Pause.RollbackTo+" "+s.image("Deployment", "web"))

	s.kubectl("set", "image", "deployment/web", "web=example.com/web:hotfix")
	s.stop(syscall.SIGKILL)
	s.serveWatching()
	assert.Equal(t, status, s.await(api.Paused).Apps["web"], "it outlasts the daemon")
	s.kubectl("delete", "configmap", "a")
	s.awaitValue("a", "one")
	assert.Equal(t, "example.com/web:hotfix", s.image("Deployment", "web"), "only the other app is repaired")

	s.windvane(0, "resume", s.name, "--app", "web")
	assert.Nil(t, s.await(api.Ready).Apps["web"].Pause)
	assert.Equal(t, "example.com/web:2.0.0", s.image("Deployment", "web"))

	s.kubectl("annotate", "configmap", "b", "windvane.dev/paused=true")
	s.kubectl("patch", "configmap", "b", "--patch", `{"data": {"value": "hotfix"}}`)
	s.awaitDrift("shop", api.Drift{Object: "ConfigMap/NAME/b", State: "Paused"})
	assert.Equal(t, "hotfix", s.value("b"))
	s.kubectl("annotate", "configmap", "b", "windvane.dev/paused-")
	s.awaitValue("b", "two")

	s.windvane(0, "pause", s.name)
	git.down.Store(false)
	s.eventually("the status branch", func() bool { return s.statusFile(s.name).Pause != nil })
	s.push(files{"apps/shop/a.yaml": configMap("a", "new")})
	s.await(api.Paused)
	assert.Contains(t, s.windvane(0, "plan"), "it is paused, so none of this is done before `windvane resume`")
	assert.Equal(t, "one", s.value("a"))
	assert.Contains(t, s.windvane(0, "resume", s.name, "--app", "shop"), "still paused as a whole")
	s.windvane(0, "resume", s.name)
	s.awaitValue("a", "new")
}

func TestRollingBackAClusterUndoesItsLastChange(t *testing.T) {
	s := newScenario(t)
	s.playKubelet()
	s.write(shop())
	s.write(web())
	s.serve()
	for _, change := range []files{release("1.0.0"), {"apps/shop/a.yaml": configMap("a", "long ago")}} {
		s.push(change)
		s.await(api.Ready)
	}
	s.push(release("2.0.0-missing", "timeout: 1h"))
	s.awaitThat("the pod's reason", func(c api.Cluster) bool { return strings.Contains(c.Apps["web"].Message, "ImagePullBackOff") })

	assert.NotContains(t, s.windvane(0, "rollback", s.name), "shop")
	s.await(api.Paused)
	assert.Equal(t, "example.com/web:1.0.0 long ago", s.image("Deployment", "web")+" "+s.value("a"))

	s.push(release("1.0.0"))
	s.await(api.Paused)
	s.windvane(0, "resume", s.name)
	s.await(api.Ready)
}

func TestAPauseCanEndByItself(t *testing.T) {
	s := newScenario(t)
	s.push(shop())
	s.serveWatching()
	s.await(api.Ready)
	assert.Regexp(t, `paused until \d{4}-`, s.windvane(0, "pause", s.name, "--app", "shop", "--for", "1s"))
	s.kubectl("delete", "configmap", "a")
	s.awaitValue("a", "one")
	assert.Regexp(t, `(?s)paused until.*resumed`, s.windvane(0, "logs", s.name))

	assert.Contains(t, s.windvane(1, "pause", s.name, "--app", "shpo"), `(did you mean "shop"?)`)
	assert.Contains(t, s.windvane(1, "pause", s.name, "--app", ""), "--app is empty")
	assert.Contains(t, s.windvane(1, "pause", s.name, "--for", "2"), "such as 90m or 2h")
	code, _ := s.httpDo(http.MethodPost, "/api/v1/clusters/"+s.name+"/pause", http.Header{})
	assert.Equal(t, http.StatusUnauthorized, code)
	assert.Nil(t, s.await(api.Ready).Pause)
}
