package test

import (
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/windvane-dev/windvane/reconcile/api"
)

func TestACommitSoaksUpstreamAndOneThatChangesNothingKeepsTheClock(t *testing.T) {
	s := newScenario(t)
	first := s.push(twoClusters("after: {clusters: [NAME], soak: 1h}"))
	s.serve("--interval", "1h")
	status := s.syncProd(api.Waiting)
	wait := *status.Waiting
	assert.Equal(t, api.Wait{For: api.WaitSoak, Cluster: s.name, Revision: first, Until: wait.Until}, wait)
	assert.WithinDuration(t, time.Now().Add(time.Hour), wait.Until, patience)
	assert.Contains(t, s.windvane(3, "sync", "--wait", s.expand(prod)), "to soak on "+s.name+" until "+wait.Until.Format(time.RFC3339))
	assert.Nil(t, s.find("Namespace", prod))

	s.stop(syscall.SIGKILL)
	s.eventually("another second", func() bool { return time.Now().Add(time.Hour).After(wait.Until.Add(time.Second)) })
	wait.Revision = s.push(files{"README.md": "Nothing for a cluster."})
	s.serve("--interval", "1h")
	assert.Equal(t, wait, *s.syncProd(api.Waiting).Waiting)

	second := s.pushValue("two")
	assert.True(t, s.syncProd(api.Waiting).Waiting.Until.After(wait.Until), "new content starts again")
	status = s.syncProd(api.Ready, "--now", s.expand(prod))
	assert.Equal(t, []string{second, ""}, []string{status.AppliedRevision, status.Expedited})

	s.pushValue("three")
	s.syncProd(api.Waiting)
	assert.Equal(t, "two", s.value(prod+"/a"), "--now was for one commit")
}

func TestAClusterTakesTheNewestCommitThatHasSoaked(t *testing.T) {
	s := newScenario(t)
	s.push(twoClusters("after: {clusters: [NAME], soak: 3s}"))
	s.serve()
	s.await(api.Ready)
	good := s.push(files{"README.md": "Nothing for a cluster."})
	s.await(api.Ready)
	s.eventually("prod to be promoted", func() bool { return s.status().Clusters[1].AppliedRevision == good })

	bad := s.push(files{"apps/shop/a.yaml": configMap("a", "two"), "apps/shop/b.yaml": configMap("Not_A_Name", "x")})
	status := s.syncProd(api.Waiting, "--now")
	assert.Equal(t, &api.Wait{For: api.WaitCluster, Cluster: s.name, Revision: bad}, status.Waiting, "--now skips the soak, and not the upstream cluster")
	assert.Equal(t, good, status.Revision)
	assert.Equal(t, "one", s.value(prod+"/a"))
}

func TestAnAppThatFallsOverDuringItsSoakIsNotPromoted(t *testing.T) {
	s := newScenario(t)
	s.write(twoClusters("after: {clusters: [NAME], soak: 10s}"))
	s.push(files{"clusters/shop.yaml": everywhere("shop", "timeout: 1s", "health: [{kind: Widget, condition: Ready}]"),
		"apps/shop/crd.yaml": widgetCRD("Namespaced", "v1"), "apps/shop/widget.yaml": widget("v1")})
	s.serve()
	report := func(ready string) {
		s.kubectl("patch", "widgets."+s.name+".example.com", "one", "--type=merge", "--patch", `{"status": {"conditions": [{"type": "Ready", "status": "`+ready+`"}]}}`)
	}
	s.await(api.Failed)
	report("True")
	s.await(api.Ready)

	report("False")
	s.await(api.Failed)

	assert.Equal(t, api.WaitCluster, s.status().Clusters[1].Waiting.For)
	assert.Nil(t, s.find("Namespace", prod))
}

func TestAfterCanWaitOnSomeAppsAloneAndOnTags(t *testing.T) {
	s := newScenario(t)
	s.write(twoClusters("follow: {tag: release-*}", "after: {clusters: [NAME], apps: [shop], soak: 0s}"))
	first := s.push(files{"clusters/blog.yaml": definition("App", "blog", "clusters: [NAME]", "path: apps/blog"), "apps/blog/b.yaml": configMap("Not_A_Name", "x")})
	s.pushTag("release-1")
	s.serve("--interval", "1h")
	assert.Equal(t, first, s.syncProd(api.Ready).AppliedRevision, "staging fails, but not in the shop")

	s.pushValue("not-tagged")
	s.syncProd(api.Ready)
	s.pushValue("[")
	s.pushTag("release-2")
	assert.Contains(t, s.syncProd(api.Waiting).Message, "waits for release-2")
	assert.Equal(t, "one", s.value(prod+"/a"))
}

func TestOutsideItsWindowsAClusterIsRepairedButNotChanged(t *testing.T) {
	s := newScenario(t)
	later := time.Now().Add(3 * time.Hour).UTC().Truncate(time.Minute)
	s.write(twoClusters(window(time.Now().Add(-10 * time.Minute))))
	s.push(files{"apps/shop/volume.yaml": volumeClaim, "clusters/shop.yaml": everywhere("shop", "wait: false")})
	s.serve("--interval", "1h")
	s.syncProd(api.Ready)
	s.push(files{"clusters/prod.yaml": prodCluster(window(later))})
	s.syncProd(api.Ready)

	revision := s.push(files{"clusters/prod.yaml": prodCluster(), "apps/shop/a.yaml": configMap("a", "two")})
	status := s.syncProd(api.Waiting)
	assert.Equal(t, &api.Wait{For: api.WaitWindow, Revision: revision, Until: later}, status.Waiting, "a commit cannot remove the windows for itself")
	assert.Equal(t, "app/shop: waits for the window that opens at "+later.Format(time.RFC3339), status.Message)
	s.kubectl("delete", "configmap", "a", "--namespace", s.expand(prod))
	s.eventually("the repair", func() bool { return s.find("ConfigMap", prod+"/a") != nil })
	assert.Equal(t, "one", s.value(prod+"/a"))

	s.remove("apps/shop/volume.yaml")
	revision = s.push(nil)
	status = s.syncProd(api.AwaitingApproval, "--now")
	assert.Equal(t, revision, status.Expedited)
	s.windvane(0, "approve", s.expand(prod), status.Held[0].ID)
	s.syncProd(api.Ready)
	assert.Equal(t, "two", s.value(prod+"/a"))
}

func TestAChangeThatWaitsIsAppliedWhenTheWindowOpens(t *testing.T) {
	s := newScenario(t)
	// Its window is the first ten seconds of each minute.
	s.eventually("a closed window", func() bool { return time.Now().Second() > 10 && time.Now().Second() < 40 })
	s.write(shop())
	s.push(files{"clusters/cluster.yaml": cluster(`windows: [{cron: "* * * * *", duration: 10s}]`)})
	s.serve("--interval", "1h")
	opens := s.awaitThat("the wait", func(c api.Cluster) bool { return c.Waiting != nil }).Waiting.Until

	s.await(api.Ready)

	assert.False(t, s.get("Namespace", "NAME").GetCreationTimestamp().Time.Before(opens))
}

func TestAClusterThatWaitsNeverGoesBack(t *testing.T) {
	for name, follow := range map[string]string{"a force push": "follow: null", "a tag that moves": "follow: {semver: '*'}"} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t)
			s.push(twoClusters(follow, "after: {clusters: [NAME]}"))
			s.pushTag("v1.0.0")
			s.serve("--interval", "1h")
			s.syncProd(api.Ready)
			second := s.pushValue("two")
			s.pushTag("v2.0.0")
			s.syncProd(api.Ready)

			s.git("reset", "--hard", "HEAD~")
			s.pushValue("[")
			s.pushTag("v2.0.0", "--force")

			assert.Equal(t, second, s.syncProd(api.Waiting).Revision)
			assert.Equal(t, "two", s.value(prod+"/a"))
		})
	}
}
