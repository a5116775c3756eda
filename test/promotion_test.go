package test

import (
	"fmt"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/windvane-dev/windvane/reconcile/api"
)

// prod is the name of a second Cluster. The scenario's own is its staging.
const prod = "NAME-prod"

func prodCluster(spec ...string) string {
	return definition("Cluster", prod, append([]string{"connect: {context: envtest}"}, spec...)...)
}

// everywhere is an app that has a namespace of its own on each cluster.
func everywhere(name string, spec ...string) string {
	return definition("App", name, append([]string{"selector: {}", "namespace: ${{ cluster.name }}", "path: apps/" + name}, spec...)...)
}

// twoClusters has the shop, with one ConfigMap, on both.
func twoClusters(prodSpec ...string) files {
	return files{
		"clusters/cluster.yaml": cluster(), "clusters/prod.yaml": prodCluster(prodSpec...),
		"clusters/shop.yaml": everywhere("shop"), "apps/shop/a.yaml": configMap("a", "one"),
	}
}

func (s *scenario) pushValue(value string) string {
	return s.push(files{"apps/shop/a.yaml": configMap("a", value)})
}

func (s *scenario) pushTag(name string, args ...string) {
	s.git(append([]string{"tag", name}, args...)...)
	s.git("push", "--force", "origin", "refs/tags/"+name)
}

// syncProd waits for all that the repo now calls for, and returns how prod stands.
func (s *scenario) syncProd(want api.Phase, args ...string) api.Cluster {
	s.Helper()
	s.try(append([]string{"sync", "--wait"}, args...)...)
	status := s.status().Clusters
	found := status[slices.IndexFunc(status, func(c api.Cluster) bool { return c.Name == s.expand(prod) })]
	require.Equal(s, want, found.Phase, found.Message)
	return found
}

// window opens at a time on each day, for an hour.
func window(opens time.Time) string {
	berlin, _ := time.LoadLocation("Europe/Berlin")
	opens = opens.In(berlin)
	return fmt.Sprintf(`windows: [{cron: "%d %d * * *", duration: 1h, timeZone: Europe/Berlin}]`, opens.Minute(), opens.Hour())
}

func TestAClusterThatFollowsATagMovesWithTheTagAlone(t *testing.T) {
	s := newScenario(t)
	first := s.push(twoClusters(`follow: {tag: "release-*"}`))
	s.serve("--interval", "1h")
	status := s.syncProd(api.Waiting)
	assert.Equal(t, "waits for a tag that matches release-*", status.Message)
	assert.Equal(t, &api.Wait{For: api.WaitRef}, status.Waiting)

	s.pushTag("release-9")
	second := s.pushValue("two")
	s.pushTag("unrelated")
	status = s.syncProd(api.Ready)
	assert.Equal(t, []string{first, first, "release-9"}, []string{status.Revision, status.AppliedRevision, status.Ref})
	assert.Equal(t, []string{"two", "one"}, []string{s.value("a"), s.value(prod + "/a")})

	s.pushTag("release-10")
	s.push(files{"apps/shop/a.yaml": "broken: ["})
	assert.Equal(t, second, s.syncProd(api.Ready).AppliedRevision, "what is broken at the head is not prod's")
	assert.Equal(t, "two", s.value(prod+"/a"))

	s.setenv("GIT_COMMITTER_DATE", time.Now().Add(time.Minute).Format(time.RFC3339))
	s.pushTag("release-back", "--message", "Go back", first)
	assert.Equal(t, "release-back", s.syncProd(api.Ready).Ref)
	assert.Equal(t, "one", s.value(prod+"/a"))

	s.git("push", "origin", ":release-9", ":release-10", ":release-back")
	assert.Equal(t, first, s.syncProd(api.Waiting).Revision, "with no tag it stays where it is")
	s.stop(syscall.SIGKILL)
	s.kubectl("delete", "configmap", "a", "--namespace", s.expand(prod))
	s.serve()
	s.eventually("its drift to be repaired", func() bool { return s.find("ConfigMap", prod+"/a") != nil })
}

func TestAClusterCanFollowARangeOfVersionsOrABranch(t *testing.T) {
	s := newScenario(t)
	s.push(twoClusters(`follow: {semver: "^1"}`))
	s.pushTag("v1.10.0")
	s.pushValue("later")
	for _, tag := range []string{"v1.9.0", "v2.0.0", "v1.11.0-rc1", "1"} {
		s.pushTag(tag)
	}
	s.once(api.Ready)
	assert.Equal(t, "v1.10.0", s.statusFile(s.expand(prod)).Ref)
	assert.Equal(t, "one", s.value(prod+"/a"))

	s.git("push", "origin", "main:stable")
	s.push(files{"clusters/prod.yaml": prodCluster("follow: {branch: stable}"), "apps/shop/a.yaml": configMap("a", "newest")})
	s.once(api.Ready)
	assert.Equal(t, []string{"newest", "later"}, []string{s.value("a"), s.value(prod + "/a")})
}

func TestATagThatLacksTheClusterChangesNothingInIt(t *testing.T) {
	s := newScenario(t)
	old := s.push(files{"clusters/cluster.yaml": cluster()})
	s.push(twoClusters("gate: none"))
	s.serve()
	s.syncProd(api.Ready)

	s.pushTag("release-1", old)
	s.push(files{"clusters/prod.yaml": prodCluster("gate: none", "follow: {tag: release-*}")})

	assert.Contains(t, s.syncProd(api.Waiting).Message, "does not define this Cluster")
	assert.Equal(t, "one", s.value(prod+"/a"))
}

func TestSyncFetchesNowAndExitsAsTheClusterStands(t *testing.T) {
	s := newScenario(t)
	git := s.serveHTTPS()
	s.push(shop())
	s.serve("--interval", "1h")
	s.windvane(0, "sync", "--wait")

	s.pushValue("two")
	s.windvane(0, "sync", "--wait", s.name)
	assert.Equal(t, "two", s.value("a"))
	s.pushValue("[")
	assert.Contains(t, s.windvane(1, "sync", "--wait"), "apps/shop/a.yaml")
	s.windvane(0, "sync")

	assert.Contains(t, s.windvane(1, "sync", s.name+"x"), "did you mean")
	assert.Contains(t, s.windvane(1, "sync", "--now", ""), "CLUSTER is empty")
	git.down.Store(true)
	assert.Contains(t, s.windvane(1, "sync"), "503")
}

func TestAnErrorInATagsClusterNamesTheTagAndEndsWithTheNext(t *testing.T) {
	s := newScenario(t)
	broken := s.push(twoClusters("follow: {tag: release-*}", "dirft: report"))
	s.pushTag("release-1")
	s.push(twoClusters("follow: {tag: release-*}"))
	s.serve("--interval", "1h")
	status := s.syncProd(api.Failed)
	assert.Equal(t, []string{broken, "release-1"}, []string{status.Revision, status.Ref})

	s.pushTag("release-2")

	s.syncProd(api.Ready)
}
