//go:build slow

package test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/windvane-dev/windvane/reconcile/api"
	"github.com/windvane-dev/windvane/test/internal/lab"
)

// refuse has the cloud fail one kind of call, for the servers whose names end so.
func (c tenant) refuse(verb lab.Verb, suffix, why string) {
	c.cloud.Intercept(func(call lab.Call) error {
		if call.Verb == verb && call.Kind == lab.KindServer && strings.HasSuffix(call.Name, suffix) {
			return errors.New(why)
		}
		return nil
	})
}

// killWhileCreating kills the daemon while the cloud is asked for a server. The call is answered after that.
func (c tenant) killWhileCreating(suffix string) {
	asked, killed := make(chan struct{}), make(chan struct{})
	c.cloud.Intercept(func(call lab.Call) error {
		if call.Verb == lab.Create && strings.HasSuffix(call.Name, suffix) {
			close(asked)
			<-killed
		}
		return nil
	})
	c.push(nil)
	c.serve()
	c.eventually("the call for "+suffix, func() bool {
		select {
		case <-asked:
			return true
		default:
			return false
		}
	})
	c.stop(syscall.SIGKILL)
	c.cloud.Intercept(nil)
	close(killed)
}

func TestLabAFirstBuildThatFailsLeavesNoServer(t *testing.T) {
	c := newTenant(t, "own")
	control := rented("control", "control-plane", 1)
	c.define([]string{control, rented("web", "worker", 3)})
	c.refuse(lab.Create, "web-2", "the quota is used up")
	c.push(nil)
	assert.Regexp(t, "(?s)pool web: .*the quota is used up.*rolled back", c.once(api.Failed).Message)
	require.Equal(t, 3, c.cloud.ServersCreated())
	c.requireServers()
	assert.Contains(t, c.once(api.Failed).Message, "The next try is after")
	require.Equal(t, 3, c.cloud.ServersCreated(), "nothing is rented again at once")
	c.cloud.Intercept(nil)

	for want, more := range map[string][]string{
		"control-1 did not let Windvane in within 5s": {rented("control", "control-plane", 1, "machine: {type: small, image: dead}"), "rollout: {bootTimeout: 5s}"},
		"control-1: it runs debian 10":                {rented("control", "control-plane", 1, "machine: {type: small, image: ancient}")},
		"control-1: binaries: ":                       {control, "mirror: {binaries: " + c.lab.BinariesURL + "/nowhere}"},
	} {
		before := c.cloud.ServersCreated()
		c.define(more[:1], more[1:]...)
		c.push(nil)
		assert.Contains(t, c.once(api.Failed).Message, want)
		assert.Equal(t, before+1, c.cloud.ServersCreated())
		c.requireServers()
	}

	// It is a host of the user's own that fails.
	c.define([]string{c.pool("own", "control-plane", "own"), rented("web", "worker", 1)}, "patches: {kubeadm: {initConfiguration: {skipPhases: [nonsense]}}}")
	c.push(nil)
	before := c.cloud.ServersCreated()
	for range 2 {
		assert.Regexp(t, "(?s)pool web: own: .*nonsense", c.once(api.Failed).Message)
		assert.Equal(t, before+1, c.cloud.ServersCreated())
		c.requireServers()
	}

	// A template that breaks the contract.
	c.define([]string{control})
	const module = "templates/lab/pool/main.tf"
	sound := c.read(module)
	c.edit(module, "private_address = ", "private = ")
	c.push(nil)
	assert.Contains(t, c.once(api.Failed).Message, `is wrong for control-1: json: unknown field "private"`)
	c.requireServers()
	c.push(files{module: strings.NewReplacer("for_each = var.machines", "for_each = { for name, m in var.machines : upper(name) => m }").Replace(sound)})
	assert.Contains(t, c.once(api.Failed).Message, `no resource with the key "control-1"`)
	c.requireServers()

	// A server that cannot be deleted stays in view, until it can. By then its token has changed.
	c.write(files{module: sound})
	c.define([]string{rented("control", "control-plane", 1, "machine: {type: small, image: ancient}")})
	c.refuse(lab.Delete, "", "the server is locked")
	c.push(nil)
	stuck := c.once(api.Failed)
	assert.Regexp(t, "(?s)the deletion failed, and is tried again.*the server is locked", stuck.Message)
	assert.Equal(t, "its server is yet to be deleted", stuck.Nodes["control-1"].Message)
	c.requireServers("control-1")
	assert.Contains(t, c.once(api.Failed).Message, "the server is locked")
	c.cloud.Intercept(nil)
	c.encrypt("secrets/cloud.yaml", "token: "+c.cloud.RotateToken()+"\n")
	c.editCluster("extends:", "destroy: true\n  extends:")
	c.push(nil)
	held := c.once(api.AwaitingApproval).Held
	require.Equal(t, []string{"delete network/lab/north", "delete machine/control-1", "delete machine/own"}, addresses(held))
	c.approveByTrailer(held...)
	c.once(api.Destroyed)
	c.requireNothingRented()
}

func TestLabADaemonThatIsKilledWhileItRentsLeavesNoStrayServer(t *testing.T) {
	c := newTenant(t)
	// This one has its template at a tag of another repo.
	other := c.serveOtherRepo()
	require.NoError(t, os.Rename(filepath.Join(c.work, "templates/lab"), filepath.Join(other.work, "lab")))
	other.push(nil)
	other.git("push", "origin", "HEAD:refs/tags/v1")
	c.edit("clusters/provider.yaml", "template: templates/lab", "template: "+other.url+"//lab?ref=v1\n  token: ${{ secrets.git.token }}")
	control := rented("control", "control-plane", 1)
	c.define([]string{control, rented("web", "worker", 1)}, "network: {mesh: 10.200.0.0/24}")
	c.killWhileCreating("web-1")
	c.serve()
	c.reach(api.Ready)
	first := c.requireServers("control-1", "web-1")
	require.Equal(t, 2, c.cloud.ServersCreated())

	// By the time that a daemon runs again, the pool is not wanted any more.
	c.stop(syscall.SIGTERM)
	c.define([]string{control, rented("web", "worker", 1), rented("batch", "worker", 2)}, "network: {mesh: 10.200.0.0/24}")
	c.killWhileCreating("batch-2")
	c.define([]string{control, rented("web", "worker", 1)}, "network: {mesh: 10.200.0.0/24}")
	c.push(nil)
	c.serve()
	assert.Len(t, c.reach(api.Ready).Nodes, 2)
	require.Equal(t, 4, c.cloud.ServersCreated())
	require.Equal(t, first, c.requireServers("control-1", "web-1"))

	// A pool that fails to grow keeps what it had, and `sync` tries again. Its new name changes no server.
	c.refuse(lab.Create, "site-3", "the zone is sold out")
	c.define([]string{control, rented("site", "worker", 3, "renamedFrom: web")}, "network: {mesh: 10.200.0.0/24}")
	c.push(nil)
	assert.Contains(t, c.await(api.Failed).Message, "the zone is sold out")
	require.Equal(t, 5, c.cloud.ServersCreated())
	require.Equal(t, first, c.requireServers("control-1", "web-1"))
	c.cloud.Intercept(nil)
	c.windvane(0, "sync", c.name)
	grown := c.await(api.Ready)
	c.requireServers("control-1", "web-1", "site-2", "site-3")
	assert.Equal(t, "site", grown.Nodes["web-1"].Pool)

	// A pool that shrinks gives up the machine that someone has deleted.
	require.NoError(t, c.cloud.DeleteServer(c.name+"-site-2"))
	c.define([]string{control, rented("site", "worker", 2)}, "network: {mesh: 10.200.0.0/24}")
	c.approve("delete machine/site-2")
	shrunk := c.await(api.Ready)
	c.requireServers("control-1", "web-1", "site-3")
	assert.Equal(t, grown.Nodes["site-3"], shrunk.Nodes["site-3"])

	// An allow-list that would lock the daemon out does not reach the cloud's firewall.
	built, networks := c.read("clusters/built.yaml"), c.cloud.Networks()
	c.editCluster("  build:", "  build:\n    hardening: {allowSSH: [192.0.2.1]}")
	c.push(nil)
	assert.Contains(t, c.await(api.Failed).Message, "allowSSH would lock Windvane out")
	assert.Equal(t, networks, c.cloud.Networks())
	c.push(files{"clusters/built.yaml": built})
	c.await(api.Ready)

	// A load balancer that leaves serves on while its address may be cached, with one approval.
	backup := filepath.Join(c.dir, "backup.age")
	c.windvane(0, "backup", backup)
	withFront := func(count int) {
		c.define([]string{control, rented("site", "worker", 2), rented("front", "load-balancer", count)}, "network: {mesh: 10.200.0.0/24}",
			"loadBalancers: {api: {pools: [front], ports: [{port: 6443}], dns: {provider: lab, zone: example.test, ttl: 1h}}}")
	}
	withFront(2)
	c.edit("clusters/lab.yaml", "  build:", "  gate: always\n  build:")
	plan := c.windvane(0, "plan")
	c.push(nil)
	assert.Contains(t, plan, c.await(api.AwaitingApproval).Held[0].ID)
	c.approve("create dns/api."+c.name+".example.test", "update network/lab/north/lab_network.this", "update cluster", "update machine/control-1", "create machine/front-1", "create machine/front-2")
	c.await(api.Ready)
	withFront(1)
	c.approve("delete machine/front-2")
	assert.Contains(t, c.await(api.Waiting).Machines.Message, "front-2: it leaves after ")
	c.windvane(0, "sync", c.name)
	assert.Empty(t, c.await(api.Waiting).Held)
	all := c.requireServers("control-1", "web-1", "site-3", "front-1", "front-2")
	assert.Equal(t, map[string][]string{"api." + c.name + ".example.test": {all["front-1"].PublicAddress}}, c.cloud.Records())

	// Neither a Cluster with no build, nor a daemon with no store or an old one, loses track of what is rented.
	built = c.read("clusters/built.yaml")
	c.push(files{"clusters/built.yaml": definition("Cluster", "NAME")})
	assert.Contains(t, c.await(api.Failed).Message, "example.test, network/lab/north, pool/control/")
	c.push(files{"clusters/built.yaml": built})
	c.awaitThat("the machines", func(status api.Cluster) bool { return status.Machines.Phase == api.Waiting })
	c.stop(syscall.SIGTERM)
	c.state += "-new"
	held := c.once(api.AwaitingApproval).Held
	assert.Equal(t, "update pools", addresses(held)[0])
	assert.Contains(t, held[0].Steps[0].Reason, "shows 5 rented machines")
	c.state += "-restored"
	c.windvane(0, "restore", backup, "--state-dir", c.state)
	held = c.once(api.AwaitingApproval).Held
	assert.Equal(t, "update pools", addresses(held)[0])
	assert.Contains(t, held[0].Steps[0].Reason, "the store is from a backup")
	assert.Equal(t, all, c.servers())
}
