package test

import (
	"encoding/json"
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

const tokenModule = `
variable "marks" {}
variable "size" {}
resource "terraform_data" "thing" {
  triggers_replace = var.size
  provisioner "local-exec" { command = "echo $TOKEN >> ${var.marks}/marks" }
}`

func TestAClusterOnAnOldTagTakesItsPolicyAndCredentialsFromTheHead(t *testing.T) {
	s := newScenario(t)
	stack := func(size int, policy ...string) files {
		return files{"clusters/prod.yaml": prodCluster(append(policy, "follow: {tag: release-*}", fmt.Sprintf(
			"stacks: {net: {module: infra/net, inputs: {marks: SCRATCH, size: %d}, env: {TOKEN: '${{ secrets.cloud.token }}'}}}", size))...)}
	}
	s.write(twoClusters())
	s.write(files{"infra/net/main.tf": tokenModule})
	s.encrypt("secrets/cloud.yaml", "token: the-old-token\n")
	s.push(stack(1))
	s.pushTag("release-1")
	s.serve()
	s.syncProd(api.Ready)

	s.push(stack(2, "gate: none"))
	s.syncProd(api.Ready)
	s.pushTag("release-2")
	held := s.syncProd(api.AwaitingApproval).Held
	assert.Equal(t, []string{"replace terraform_data.thing"}, addresses(held), "the commit that loosens the gate is judged by the old one, when it arrives")

	s.encrypt("secrets/cloud.yaml", "token: the-new-token\n")
	s.approveByTrailer(held...)
	s.syncProd(api.Ready)
	assert.Equal(t, []string{"the-old-token", "the-new-token"}, s.marks())

	s.pushValue("two")
	s.pushTag("release-3")
	s.syncProd(api.Ready)
	s.push(stack(3, "gate: none", "paused: true"))
	s.syncProd(api.Paused)
	s.pushTag("release-4")
	s.syncProd(api.Paused)
	assert.Len(t, s.marks(), 2)
	s.push(stack(3, "gate: none"))
	s.syncProd(api.Ready)
	assert.Len(t, s.marks(), 3, "the tag says paused and the head does not, and the looser gate is in force now")
}

func TestAClusterOnAnOldTagCanBeRenamedAtTheHead(t *testing.T) {
	s := newScenario(t)
	s.write(twoClusters())
	s.push(files{"clusters/prod.yaml": definition("Cluster", "NAME-old", "connect: {context: envtest}", "follow: {tag: release-*}")})
	s.pushTag("release-1")
	s.once(api.Ready)
	uid := s.uid("ConfigMap", "NAME-old/a")

	s.push(files{"clusters/prod.yaml": prodCluster("follow: {tag: release-*}", "renamedFrom: NAME-old")})
	s.once(api.Ready)

	assert.Equal(t, "release-1", s.statusFile(s.expand(prod)).Ref)
	assert.Equal(t, uid, s.uid("ConfigMap", "NAME-old/a"), "its content is the tag's, in which it has its old name")
}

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

func TestACommitCannotRemoveAfterForItself(t *testing.T) {
	s := newScenario(t)
	s.push(twoClusters("after: {clusters: [NAME]}"))
	s.serve("--interval", "1h")
	s.syncProd(api.Ready)

	s.push(files{"clusters/cluster.yaml": cluster("paused: true"), "clusters/prod.yaml": prodCluster(), "apps/shop/a.yaml": configMap("a", "two")})
	assert.Contains(t, s.syncProd(api.Waiting).Message, "The former `after` holds")
	assert.Equal(t, "one", s.value(prod+"/a"))

	s.syncProd(api.Ready, "--now", s.expand(prod))
	s.pushValue("three")
	s.syncProd(api.Ready)
	assert.Equal(t, "three", s.value(prod+"/a"))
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
	s.eventually("a closed window", func() bool { return time.Now().Second() > 10 && time.Now().Second() < 50 })
	s.write(shop())
	s.push(files{"clusters/cluster.yaml": cluster(`windows: [{cron: "* * * * *", duration: 10s}]`)})
	s.serve("--interval", "1h")

	s.await(api.Ready)

	assert.LessOrEqual(t, s.get("Namespace", "NAME").GetCreationTimestamp().Second(), 15)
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

func TestATrailerWaitsForItsCommitToBePromoted(t *testing.T) {
	s := newScenario(t)
	s.write(twoClusters("follow: {tag: release-*}"))
	s.push(files{"apps/shop/volume.yaml": volumeClaim, "clusters/shop.yaml": everywhere("shop", "wait: false")})
	s.pushTag("release-1")
	s.once(api.Ready)
	s.remove("apps/shop/volume.yaml")
	var plan api.Plan
	require.NoError(t, json.Unmarshal([]byte(s.windvane(0, "plan", "--state-dir", s.state, "-o", "json")), &plan))
	require.Len(t, plan.Units, 2)
	s.approveByTrailer(api.Hold{ID: plan.Units[0].HoldID}, api.Hold{ID: plan.Units[1].HoldID})
	s.once(api.Ready)
	s.uid("PersistentVolumeClaim", prod+"/data")

	s.pushTag("release-2")
	s.once(api.Ready)

	s.awaitGone("PersistentVolumeClaim", prod+"/data")
}
