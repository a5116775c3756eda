package test

import (
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/windvane-dev/windvane/reconcile/api"
)

// release is the App web at a version, which is also its image's tag.
func release(version string, spec ...string) files {
	return files{"clusters/web.yaml": app("web", append(spec, "version: "+strings.TrimSuffix(version, "-missing"), "images: {example.com/web: {tag: "+version+"}}")...)}
}

func TestHooksRunOnceForEachReleaseAndKnowBothVersions(t *testing.T) {
	s := newScenario(t)
	nodes := s.playKubelet()
	s.write(web())
	hooks := ""
	for _, point := range []string{"pre-install", "post-install", "pre-upgrade", "post-upgrade", "pre-delete"} {
		hooks += hook(point, "tool")
	}
	s.write(files{"apps/web/hooks.yaml": hooks})
	s.push(release("1.0.0"))
	assert.Regexp(t, `(?s)Job/\w+/pre-install: pre-install hook.*create Deployment.*Job/\w+/post-install: post-install hook`, s.windvane(0, "plan"))
	s.once(api.Ready)
	s.kubectl("delete", "jobs", "--all")
	s.once(api.Ready)
	assert.Equal(t, []string{"pre-install  1.0.0", "post-install  1.0.0"}, nodes.Jobs())

	for _, change := range []files{release("1.1.0"), release("1.1.0", "stopped: true"), release("1.1.0"), release("1.2.0")} {
		s.push(change)
		s.once(api.Ready)
	}
	assert.Equal(t, []string{"pre-upgrade 1.0.0 1.1.0", "post-upgrade 1.0.0 1.1.0", "pre-upgrade 1.1.0 1.2.0", "post-upgrade 1.1.0 1.2.0"}, nodes.Jobs()[2:])
	assert.Equal(t, []string{"Installed: installed 1.0.0", "Upgraded: upgraded from 1.0.0 to 1.1.0", "Upgraded: upgraded from 1.1.0 to 1.2.0"}, s.events("web"))

	s.remove("clusters/web.yaml")
	s.push(nil)
	held := s.once(api.AwaitingApproval).Held
	assert.Len(t, nodes.Jobs(), 6, "a removal that is held runs no hook")
	s.approveByTrailer(held...)
	s.once(api.Ready)
	assert.Equal(t, []string{"pre-delete 1.2.0 "}, nodes.Jobs()[6:])
	assert.Empty(t, s.kubectl("get", "jobs,deployments", "--output=name"))
}

func TestAFailedPreUpgradeHookStopsTheUpgrade(t *testing.T) {
	s := newScenario(t)
	nodes := s.playKubelet()
	nodes.SetOutput("connecting with the-db-password\ncolumn \"total\" already exists\n")
	s.write(web())
	s.write(files{"apps/web/hook.yaml": hook("pre-upgrade", "failing"), "apps/web/secret.yaml": secret("db", "the-db-password")})
	s.push(release("1.0.0"))
	s.serve()
	s.await(api.Ready)

	s.push(release("2.0.0"))
	status := s.await(api.Failed).Apps["web"]
	assert.Contains(t, status.Message, s.expand("apps/web/hook.yaml:2: Job/NAME/pre-upgrade: the pre-upgrade hook failed: BackoffLimitExceeded"))
	assert.Equal(t, "1.0.0 example.com/web:1.0.0", status.Version+" "+s.image("Deployment", "web"))
	assert.Contains(t, s.windvane(0, "logs", s.name, "--app", "web"), "    connecting with ***\n    column \"total\" already exists\n")
	assert.Contains(t, s.events("web")[1], "Failed: apps/web/hook.yaml:2: ")

	s.stop(syscall.SIGTERM)
	s.once(api.Failed)
	assert.Len(t, nodes.Jobs(), 1, "a retry does not run it again")
	s.kubectl("delete", "job", "pre-upgrade")
	s.once(api.Failed)
	assert.Len(t, nodes.Jobs(), 2, "deleting its Job does")

	s.push(files{"apps/web/hook.yaml": hook("pre-upgrade", "fixed")})
	s.once(api.Ready)
	assert.Equal(t, "example.com/web:2.0.0", s.image("Deployment", "web"))
	s.requireHidden("the-db-password")
}

func TestAHookOutlastsTheDaemon(t *testing.T) {
	s := newScenario(t)
	nodes := s.playKubelet()
	s.write(web())
	s.push(files{"apps/web/hook.yaml": hook("pre-install", "slow") + configMap("for-the-hook", "x") + hook("post-install", "tool")})
	s.serve()
	s.awaitThat("the hook", func(c api.Cluster) bool { return strings.Contains(c.Message, "waits for the pre-install hook") })
	s.get("ConfigMap", "for-the-hook")
	require.Nil(t, s.find("Deployment", "web"))

	s.stop(syscall.SIGKILL)
	nodes.LetGo()
	s.once(api.Ready)
	assert.Equal(t, []string{"pre-install  ", "post-install  "}, nodes.Jobs())
}

func TestAHookThatCleansUpAfterItselfStaysUntilItHasSucceeded(t *testing.T) {
	s := newScenario(t)
	nodes := s.playKubelet()
	s.write(web())
	s.push(files{"apps/web/hook.yaml": hook("pre-install", "failing") + "  ttlSecondsAfterFinished: 0\n"})
	assert.Contains(t, s.once(api.Failed).Message, "the pre-install hook failed")
	assert.Empty(t, s.field("Job", "pre-install", ".spec.ttlSecondsAfterFinished"))

	s.edit("apps/web/hook.yaml", "failing", "tool")
	s.push(nil)
	s.once(api.Ready)
	s.eventually("the Job to go", func() bool { return s.find("Job", "pre-install") == nil })
	assert.Len(t, nodes.Jobs(), 2)
}

func TestPostHooksWaitWhileHealthSaysNothing(t *testing.T) {
	s := newScenario(t)
	nodes := s.playKubelet()
	s.write(shopOnDB("db"))
	s.write(files{"apps/web/smoke.yaml": hook("post-upgrade", "tool")})
	s.push(release("1.0.0", "dependsOn: [db]"))
	s.once(api.Ready)

	s.write(files{"clusters/db.yaml": app("db", "supportMode: true")})
	for _, spec := range []string{"stopped: true", "supportMode: true", "dependsOn: [db]"} {
		s.push(release("2.0.0", spec))
		s.once(api.Ready)
		assert.Empty(t, nodes.Jobs(), spec)
	}
	assert.Equal(t, []string{"Installed: installed 1.0.0"}, s.events("web"))

	s.push(files{"clusters/db.yaml": app("db")})
	s.once(api.Ready)
	assert.Equal(t, []string{"post-upgrade 1.0.0 2.0.0"}, nodes.Jobs())
	assert.Contains(t, s.events("web"), "Upgraded: upgraded from 1.0.0 to 2.0.0")
}

func TestAnInstallThatIsKilledBeforeItsHookIsStillAnInstall(t *testing.T) {
	s := newScenario(t)
	nodes, proxy := s.playKubelet(), s.proxyAPI()
	s.push(files{"clusters/cluster.yaml": cluster(), "clusters/db.yaml": app("db"), "apps/db/db.yaml": settings + hook("pre-install", "tool") + hook("pre-upgrade", "tool")})
	s.serveUntilKilledAfter(proxy, http.MethodPatch, "/configmaps/settings")
	s.once(api.Ready)
	assert.Equal(t, []string{"pre-install  "}, nodes.Jobs())
}

func TestHooksAreClearedAwayAfterAKill(t *testing.T) {
	s := newScenario(t)
	nodes, proxy := s.playKubelet(), s.proxyAPI()
	const transient = "helm.sh/hook: pre-install, helm.sh/hook-delete-policy: hook-succeeded"
	s.write(chartRepo())
	s.push(files{"charts/shop/templates/hooks.yaml": job("seed", "seed", transient) + "---\n{apiVersion: v1, kind: ServiceAccount, metadata: {name: admin, annotations: {" + transient + "}}}\n"})
	s.serveUntilKilledAfter(proxy, http.MethodDelete, "/jobs/seed")
	s.once(api.Ready)
	assert.Nil(t, s.find("ServiceAccount", "admin"))
	assert.Len(t, nodes.Jobs(), 1)
}
