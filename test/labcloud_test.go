//go:build cluster

package test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/windvane-dev/windvane/reconcile/api"
)

func TestLabACloudPoolGrowsAndShrinks(t *testing.T) {
	c := newTenant(t)
	c.write(files{"infra/choice/main.tf": `resource "terraform_data" "type" { input = "large" }
output "type" { value = terraform_data.type.output }`})
	c.edit("clusters/lab.yaml", "  build:", "  stacks: {choice: {module: infra/choice}}\n  build:")
	web := func(count int, more ...string) []string {
		return []string{
			rented("control", "control-plane", 1),
			rented("web", "worker", count, append(more, "zones: [a, b]", "machine:\n  type: ${{ stacks.choice.type }}\n  image: debian-12\n  disk: 40")...),
		}
	}
	c.define(web(1))
	c.push(c.site("one"))
	plan := c.windvane(0, "plan")
	for _, step := range []string{"terraform_data.type", "network/lab/north", "machine/control-1", "machine/web-1", "Deployment/"} {
		assert.Regexp(t, "create +"+step, plan)
	}
	c.requireNothingRented()

	c.serve()
	built := c.reach(api.Ready)
	first := c.requireServers("control-1", "web-1")
	assert.Equal(t, api.Node{
		Unit: api.Unit{Phase: api.Ready}, Pool: "web", Role: "worker", Provider: "lab", Zone: "a", Version: "1.34.3",
		Address: first["web-1"].PrivateAddress, PublicAddress: first["web-1"].PublicAddress,
	}, built.Nodes["web-1"])
	assert.Equal(t, []any{"large", 40}, []any{first["web-1"].Type, first["web-1"].Disk})
	assert.Regexp(t, "^ssh-ed25519 ", first["web-1"].PublicKey)
	assert.NotEqual(t, first["control-1"].PublicKey, first["web-1"].PublicKey, "each pool has its own key")
	c.awaitAnswer("control-1", "one on web-1")

	// OpenTofu by itself would now replace every server.
	newer := c.cloud.PublishImage("debian-12")
	c.define(web(2))
	plan = c.windvane(0, "plan")
	assert.Regexp(t, `(?s)create +machine/web-2.*zone: b.*lab_server.this\["web-2"\].*`+newer, plan)
	assert.NotContains(t, plan, "web-1")
	c.push(nil)
	assert.Len(t, c.reach(api.Ready).Nodes, 3)
	grown := c.requireServers("control-1", "web-1", "web-2")
	assert.Equal(t, first["web-1"], grown["web-1"])
	assert.Equal(t, []string{"b", newer}, []string{grown["web-2"].Zone, grown["web-2"].Image})
	c.logIn()
	assert.Equal(t, "b north", c.kubectl("get", "node", "web-2", "--output", `jsonpath={.metadata.labels.topology\.kubernetes\.io/zone} {.metadata.labels.topology\.kubernetes\.io/region}`))
	c.awaitAnswer("web-2", "one on web-1")
	assert.Contains(t, c.windvane(0, "state", c.name, "pool/web", "list"), `lab_server.this["web-2"]`)

	c.define(web(1, "labels: {tier: web}"))
	c.approve("delete machine/web-2")
	assert.Len(t, c.reach(api.Ready).Nodes, 2)
	require.Equal(t, first, c.requireServers("control-1", "web-1"))
	c.logIn()
	assert.Equal(t, "control-1 web-1 web", c.kubectl("get", "nodes", "--output", "jsonpath={.items[*].metadata.name} {.items[*].metadata.labels.tier}"))
	assert.Equal(t, 3, c.cloud.ServersCreated())
	c.requireHidden(c.cloud.Token(), "OPENSSH PRIVATE KEY")

	c.editCluster("extends:", "destroy: true\n  extends:")
	c.push(nil)
	held := c.await(api.AwaitingApproval).Held
	require.ElementsMatch(t, []string{"delete network/lab/north", "delete machine/control-1", "delete machine/web-1", "delete terraform_data.type"}, addresses(held))
	c.approveByTrailer(held...)
	c.reach(api.Destroyed)
	c.requireNothingRented()
}
