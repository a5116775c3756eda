package test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/windvane-dev/windvane/reconcile/api"
)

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

func TestRulesThatAClusterNeverHadInItsOwnCommitStillJudgeTheirRemoval(t *testing.T) {
	s := newScenario(t)
	s.push(twoClusters("follow: {tag: release-*}"))
	s.pushTag("release-1")
	s.serve("--interval", "1h")
	s.syncProd(api.Ready)
	s.push(files{"clusters/prod.yaml": prodCluster("follow: {tag: release-*}", "gate: always")})
	s.syncProd(api.Ready)

	s.push(files{"clusters/prod.yaml": prodCluster("follow: {tag: release-*}"), "apps/shop/a.yaml": configMap("a", "two")})
	s.syncProd(api.Ready)
	s.pushTag("release-2")

	s.syncProd(api.AwaitingApproval)
	assert.Equal(t, "one", s.value(prod+"/a"))
}

func TestAnErrorAtTheHeadLiftsNoPauseOfAClusterThatIsBehind(t *testing.T) {
	s := newScenario(t)
	s.push(twoClusters("follow: {tag: release-*}"))
	s.pushTag("release-1")
	s.serve("--interval", "1h")
	s.syncProd(api.Ready)
	s.pushValue("two")
	s.push(files{"clusters/shop.yaml": everywhere("shop", "paused: true")})
	s.pushTag("release-2", "HEAD~")
	s.syncProd(api.Paused)

	for _, broken := range []string{everywhere("shop", "pasued: true"), "["} {
		s.push(files{"clusters/shop.yaml": broken})
		s.syncProd(api.Paused)
	}
	assert.Equal(t, "one", s.value(prod+"/a"))
}

func TestAStackThatTheHeadHasRemovedStillGetsItsRotatedToken(t *testing.T) {
	s := newScenario(t)
	s.encrypt("secrets/cloud.yaml", "token: the-old-token\n")
	s.push(files{"infra/net/main.tf": tokenModule, "clusters/cluster.yaml": definition("Cluster", "NAME", "follow: {tag: release-*}",
		"stacks: {net: {module: infra/net, inputs: {marks: SCRATCH, size: 1}, env: {TOKEN: '${{ secrets.cloud.token }}'}}}")})
	s.pushTag("release-1")
	s.encrypt("secrets/cloud.yaml", "token: the-new-token\n")
	s.push(files{"clusters/cluster.yaml": definition("Cluster", "NAME", "follow: {tag: release-*}")})

	s.once(api.Ready)

	assert.Equal(t, []string{"the-new-token"}, s.marks())
}
