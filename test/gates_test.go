package test

import (
	"encoding/json"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/windvane-dev/windvane/reconcile/api"
)

// withVolumeRemoved applies the shop with a claim, and then pushes the claim's removal.
func (s *scenario) withVolumeRemoved(args ...string) {
	s.Helper()
	s.write(shop())
	s.push(files{"apps/shop/volume.yaml": volumeClaim, "clusters/shop.yaml": app("shop", "wait: false")})
	s.once(api.Ready, args...)
	s.remove("apps/shop/volume.yaml")
	s.push(nil)
}

func (s *scenario) awaitGone(kind, name string) {
	s.Helper()
	s.eventually(kind+" "+name+" to go", func() bool { return s.find(kind, name) == nil })
}

func TestAHoldOutlastsCommitsAndRestartsUntilItIsApproved(t *testing.T) {
	s := newScenario(t)
	s.withVolumeRemoved()
	s.serve()
	status := s.await(api.AwaitingApproval)
	require.Equal(t, []string{s.expand("delete PersistentVolumeClaim/NAME/data")}, addresses(status.Held))
	id := status.Held[0].ID
	assert.Contains(t, s.windvane(0, "status"), "windvane approve "+s.name+" "+id)

	s.stop(syscall.SIGKILL)
	s.push(files{"clusters/blog.yaml": app("blog"), "apps/blog/c.yaml": configMap("c", "three"), "apps/shop/a.yaml": configMap("a", "new")})
	s.serve()
	status = s.awaitThat("the other app", func(c api.Cluster) bool { return c.Apps["blog"].Phase == api.Ready && len(c.Held) > 0 })
	assert.Equal(t, id, status.Held[0].ID)
	assert.Equal(t, "one", s.value("a"), "the held app waits whole")

	assert.Contains(t, s.windvane(1, "approve", s.name, "0123456789abcdef"), "nothing in cluster "+s.name+" is held under")
	s.uid("PersistentVolumeClaim", "data")
	assert.Contains(t, s.windvane(0, "approve", s.name, id), "delete PersistentVolumeClaim")
	s.await(api.Ready)
	s.awaitGone("PersistentVolumeClaim", "data")
	assert.Equal(t, "new", s.value("a"))
}

func TestAnApprovalIsOfOneObjectAndOneSetOfSteps(t *testing.T) {
	s := newScenario(t)
	s.withVolumeRemoved()
	first := s.once(api.AwaitingApproval).Held

	s.remove("clusters/shop.yaml")
	s.approveByTrailer(first...)
	assert.NotEqual(t, first[0].ID, s.once(api.AwaitingApproval).Held[0].ID, "there are more steps now")

	s.push(files{"clusters/shop.yaml": app("shop", "wait: false")})
	assert.Equal(t, first, s.once(api.AwaitingApproval).Held, "the old trailer does not lie in wait")
	s.approveByTrailer(first...)
	s.once(api.Ready)
	s.awaitGone("PersistentVolumeClaim", "data")

	s.withVolumeRemoved()
	s.approveByTrailer(first...)
	s.once(api.AwaitingApproval)
	s.uid("PersistentVolumeClaim", "data")
}

func TestACommitCanBringItsOwnApproval(t *testing.T) {
	s := newScenario(t)
	s.withVolumeRemoved()
	var plan api.Plan
	require.NoError(t, json.Unmarshal([]byte(s.windvane(0, "plan", "--state-dir", s.state, "-o", "json")), &plan))
	require.Len(t, plan.Units, 1)

	s.push(nil, "Windvane-Approve: "+plan.Units[0].HoldID)
	s.push(files{"README.md": "A later commit."})
	s.once(api.Ready)

	s.awaitGone("PersistentVolumeClaim", "data")
}

func TestApproveByNarrowsTheWays(t *testing.T) {
	s := newScenario(t)
	s.withVolumeRemoved()
	held := s.once(api.AwaitingApproval).Held

	s.approveByTrailer(held...)
	assert.NotContains(t, s.once(api.AwaitingApproval, "--approve-by", "api").Message, "trailer")

	s.serve("--approve-by", "trailer")
	s.await(api.AwaitingApproval)
	assert.Contains(t, s.windvane(1, "approve", s.name, held[0].ID), "--approve-by does not list api")
	s.uid("PersistentVolumeClaim", "data")
}

func TestACommitCannotLoosenTheGateForItself(t *testing.T) {
	s := newScenario(t)
	s.withVolumeRemoved()
	s.push(files{"clusters/cluster.yaml": cluster("gate: none")})
	s.once(api.AwaitingApproval)
	s.push(nil)
	s.approveByTrailer(s.once(api.AwaitingApproval).Held...)
	s.once(api.Ready)

	s.remove("clusters/shop.yaml")
	s.push(nil)
	s.once(api.Ready)
	assert.Nil(t, s.find("ConfigMap", "a"), "the looser gate is in force now")
}

func TestGateAlwaysHoldsEveryChangeButNoRepair(t *testing.T) {
	s := newScenario(t)
	s.write(shop())
	s.push(files{"clusters/cluster.yaml": cluster("gate: always")})
	held := s.once(api.AwaitingApproval).Held
	assert.Nil(t, s.find("Namespace", "NAME"))
	s.approveByTrailer(held...)
	s.once(api.Ready)

	s.kubectl("delete", "configmap", "a")
	s.once(api.Ready)
	assert.Equal(t, "one", s.value("a"))

	s.push(files{"apps/shop/a.yaml": configMap("a", "reviewed")})
	held = s.once(api.AwaitingApproval).Held
	s.write(files{"apps/shop/a.yaml": configMap("a", "slipped in")})
	s.approveByTrailer(held...)
	s.once(api.AwaitingApproval)
	assert.Equal(t, "one", s.value("a"))
}

func TestAClusterThatLeavesIsOrphanedAndOnlyDestroyTearsItDown(t *testing.T) {
	s := newScenario(t)
	s.write(shop())
	definition := cluster("stacks: {net: {module: infra/net, inputs: {marks: SCRATCH}}}")
	s.push(files{"clusters/cluster.yaml": definition, "infra/net/main.tf": markedModule, "apps/shop/a.yaml": configMap("a", "${{ stacks.net.id }}")})
	s.once(api.Ready)

	s.remove("clusters/cluster.yaml")
	s.push(nil)
	s.once(api.Orphaned)
	s.uid("ConfigMap", "a")

	s.push(files{"clusters/cluster.yaml": definition + "  destroy: true\n"})
	held := s.once(api.AwaitingApproval).Held
	require.Equal(t, []string{"stack/net", "app/shop"}, []string{held[0].Unit, held[1].Unit})
	s.approveByTrailer(held[0])
	assert.Equal(t, "it is removed once app/shop no longer needs it", s.once(api.AwaitingApproval).Stacks["net"].Message)
	assert.Equal(t, []string{"create"}, s.marks())

	s.approveByTrailer(held[1])
	s.once(api.Destroyed)
	assert.Equal(t, []string{"create", "destroy"}, s.marks())
	assert.Nil(t, s.find("ConfigMap", "a"))
	assert.Nil(t, s.find("ConfigMap", "windvane-system/inventory.NAME"))

	s.remove("clusters/cluster.yaml")
	s.push(nil)
	s.windvane(0, "run", "--once", "--repo", s.repo, "--state-dir", s.state)
	assert.NotContains(t, strings.Fields(s.git("--git-dir", s.origin, "ls-tree", "-r", "--name-only", "windvane/status")), "status/"+s.name+".yaml")
}
