//go:build slow

package test

import (
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/windvane-dev/windvane/reconcile/api"
)

// etcdMembers counts those that the etcd on a host knows.
func (r *rack) etcdMembers(host string) int {
	return strings.Count(r.run(host, `cd /etc/kubernetes/pki/etcd
		curl --silent --fail --cacert ca.crt --cert healthcheck-client.crt --key healthcheck-client.key --data {} https://127.0.0.1:2379/v3/cluster/member/list`), "peerURLs")
}

func TestLabAClusterOutlivesAnyOneOfThreeControlPlanes(t *testing.T) {
	r := newRack(t, "cp-1", "cp-2", "cp-3", "web-1")
	web := r.pool("web", "worker", "web-1")
	r.define([]string{r.pool("control", "control-plane", "cp-1", "cp-2", "cp-3"), web})
	r.push(r.site("one"))
	r.serve("--resync", "20s")
	r.reach(api.Ready)
	r.logIn()
	require.Equal(t, 3, r.etcdMembers("cp-2"))

	// The first is the one that ran init, and that the daemon goes through.
	r.hosts["cp-1"].Kill()
	r.eventually("the same kubeconfig to work", func() bool { return r.tryKubectl("create", "configmap", "while-down") != "" })
	r.push(r.site("two"))
	r.awaitAnswer("cp-2", "two on web-1")
	r.awaitNode("cp-1", api.Failed, "Check that the host is up")

	// With one down, the others are neither restarted nor removed.
	const patch = "patches: {kubeadm: {clusterConfiguration: {apiServer: {extraArgs: [{name: event-ttl, value: 2h}]}}}}"
	r.define([]string{r.pool("control", "control-plane", "cp-1", "cp-2", "cp-3"), web}, patch)
	r.push(nil)
	r.awaitNode("cp-2", api.Waiting, "wait for cp-1")
	r.define([]string{r.pool("control", "control-plane", "cp-1", "cp-2"), web})
	r.approve("delete machine/cp-3")
	r.awaitNode("cp-3", api.Failed, "etcd would lose its quorum")

	// It comes back as a new installation, whose host key has to be confirmed.
	r.hosts["cp-1"].Wipe()
	r.define([]string{r.pool("control", "control-plane", "cp-1", "cp-2", "cp-3"), web}, patch)
	r.push(nil)
	r.awaitNode("cp-1", api.Failed, "If it was reinstalled")
	r.editCluster("cp-1: {", "cp-1: {hostKey: "+r.hosts["cp-1"].HostKey+", ")
	r.approve("replace machine/cp-1")
	r.await(api.Ready)
	assert.Equal(t, 3, r.etcdMembers("cp-1"))
	for _, host := range []string{"cp-1", "cp-2", "cp-3"} {
		assert.Contains(t, r.run(host, "pgrep --list-full kube-apiserver"), "--event-ttl=2h")
	}

	// A dead one is removed, and does no harm when it is switched on again. A live one leaves in order.
	r.hosts["cp-3"].Kill()
	r.define([]string{r.pool("control", "control-plane", "cp-1", "cp-2"), web}, patch)
	r.approve("delete machine/cp-3")
	r.await(api.Ready)
	assert.Equal(t, 2, r.etcdMembers("cp-1"))
	r.hosts["cp-3"].Start()
	r.define([]string{r.pool("control", "control-plane", "cp-1"), web}, patch)
	r.approve("delete machine/cp-2")
	r.await(api.Ready)
	assert.Equal(t, 1, r.etcdMembers("cp-1"))
	assert.Equal(t, "cp-1 web-1", r.kubectl("get", "nodes", "--output", "jsonpath={.items[*].metadata.name}"))
	r.awaitAnswer("cp-1", "two on web-1")
	r.assertClean("cp-2")

	// A dead worker registers again when it is switched on, and is reset then.
	r.hosts["web-1"].Kill()
	r.define([]string{r.pool("control", "control-plane", "cp-1", "taints: []")}, patch)
	r.approve("delete machine/web-1")
	r.awaitAnswer("cp-1", "two on cp-1")
	r.await(api.Ready)
	r.hosts["web-1"].Start()
	r.eventually("web-1 to be reset", func() bool { return r.run("web-1", "ls -d /var/lib/windvane-node 2>/dev/null || true") == "" })
	r.assertClean("web-1")
	r.eventually("its node to go", func() bool {
		return r.run("cp-1", "kubectl --kubeconfig /etc/kubernetes/admin.conf get nodes --output name") == "node/cp-1"
	})

	r.await(api.Ready)
	r.editCluster("extends:", "destroy: true\n  extends:")
	r.approve("delete machine/cp-1", "delete machine/cp-3")
	r.reach(api.Destroyed)
	r.assertClean("cp-3")
}

func TestLabABuildOutlivesItsDaemonAndALostClusterIsRebuiltOnlyWhenApproved(t *testing.T) {
	r := newRack(t, "cp-1", "cp-2", "web-1")
	web := r.pool("web", "worker", "web-1")
	r.define([]string{r.pool("control", "control-plane", "cp-1"), web})
	r.editCluster("extends:", "gate: none\n  extends:")
	r.push(r.site("one"))

	// The daemon dies in the middle of each long step. A host loses power in one.
	r.serve()
	r.awaitNode("web-1", api.Progressing, "sets up binaries")
	r.hosts["web-1"].Kill()
	r.hosts["web-1"].Start()
	for _, moment := range [][2]string{{"cp-1", "runs kubeadm init"}, {"web-1", "runs kubeadm join"}} {
		r.awaitNode(moment[0], api.Progressing, moment[1])
		r.eventually("kubeadm", func() bool { return r.run(moment[0], "pgrep --full 'kubeadm (init|join)' || true") != "" })
		r.stop(syscall.SIGKILL)
		r.serve()
	}
	r.reach(api.Ready)
	r.awaitAnswer("cp-1", "one on web-1")

	r.editCluster("cp-1:", "renamed:")
	r.push(nil)
	r.awaitNode("cp-1", api.Failed, "it is the last control plane")
	r.editCluster("renamed:", "cp-1:")
	r.editCluster("pools:", "version: 1.33.4\n    pools:")
	r.push(nil)
	assert.Contains(t, r.await(api.Failed).Message, "the cluster has 1.34.3, which cannot be downgraded")

	// The only control plane moves to another host, and the worker follows.
	r.define([]string{r.pool("control", "control-plane", "cp-2"), web})
	r.editCluster("extends:", "gate: none\n  extends:")
	r.run("web-1", "systemctl stop ssh")
	r.push(r.site("two"))
	r.awaitNode("cp-1", api.Waiting, "it leaves once web-1 can be told")
	r.run("web-1", "systemctl start ssh")
	r.await(api.Ready)
	r.assertClean("cp-1")
	r.awaitAnswer("cp-2", "two on web-1")

	r.hosts["cp-2"].Wipe()
	r.editCluster("cp-2: {", "cp-2: {hostKey: "+r.hosts["cp-2"].HostKey+", ")
	r.approve("replace cluster")
	r.await(api.Ready)
	r.logIn()
	assert.Equal(t, "1", r.field("deployment", "site", ".status.availableReplicas"), "Ready is said of the new cluster")
	r.awaitAnswer("cp-2", "two on web-1")
}

func TestLabAppsRunTheirHooksRollBackAndHoldUpADrain(t *testing.T) {
	r := newRack(t, "cp-1", "web-1")
	control := r.pool("control", "control-plane", "cp-1", "taints: []")
	both := []string{control, r.pool("web", "worker", "web-1")}
	r.define(both)
	release := func(version, script string, spec ...string) {
		r.write(r.site(version, append(spec, "version: "+version, "rollback: true", "timeout: 40s")...))
		r.write(files{"apps/site/hook.yaml": r.task("migrate", `windvane.dev/hook: "pre-install,pre-upgrade"`, script)})
		r.edit("apps/site/site.yaml", "      containers:", "      affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 100, preference: {matchExpressions: [{key: windvane.dev/pool, operator: In, values: [web]}]}}]}}\n      containers:")
	}
	const migrate = "echo from $WINDVANE_OLD_VERSION to $WINDVANE_NEW_VERSION"
	release("1.0.0", migrate)
	r.push(nil)
	r.serve()
	r.reach(api.Ready)
	r.logIn()
	release("1.1.0", migrate)
	r.push(nil)
	r.reach(api.Ready)
	r.awaitAnswer("cp-1", "1.1.0 on web-1")
	assert.Contains(t, r.windvane(0, "logs", r.name, "--app", "site"), "from 1.0.0 to 1.1.0")

	release("1.2.0", "echo the schema is locked; exit 3")
	r.push(nil)
	r.await(api.Failed)
	assert.Contains(t, r.windvane(0, "logs", r.name, "--app", "site"), "the schema is locked")
	r.awaitAnswer("cp-1", "1.1.0")

	release("1.3.0", migrate)
	r.edit("apps/site/site.yaml", "exec httpd", "exec missing")
	r.push(nil)
	r.awaitThat("the rollback", func(c api.Cluster) bool { return strings.Contains(c.Apps["site"].Message, "rolled back") })
	assert.Contains(t, r.field("deployment", "site", ".spec.template.spec.containers[0].command"), "1.1.0")
	r.awaitAnswer("cp-1", "1.1.0")

	r.edit("clusters/site.yaml", "rollback: true", "supportMode: true")
	r.push(nil)
	assert.Equal(t, "in support mode", r.await(api.Ready).Apps["site"].Message)
	r.eventually("a shell in the pod", func() bool {
		return strings.HasPrefix(r.tryKubectl("exec", "deployment/site", "--", "cat", "/proc/1/cmdline"), "sleep")
	})

	// A budget that can never be met ends a drain, and the pod stays. Taking the removal back uncordons.
	release("1.4.0", migrate)
	r.push(files{"apps/site/budget.yaml": "apiVersion: policy/v1\nkind: PodDisruptionBudget\nmetadata: {name: never}\nspec: {maxUnavailable: 0, selector: {matchLabels: {app: site}}}\n"})
	r.await(api.Ready)
	r.define([]string{control}, "rollout: {drainTimeout: 8s}")
	r.approve("delete machine/web-1")
	r.awaitNode("web-1", api.Failed, "it was not drained in 8s, and stays cordoned. The PodDisruptionBudget "+r.name+"/never lets no pod go")
	r.awaitAnswer("cp-1", "1.4.0 on web-1")
	r.define(both)
	r.push(nil)
	r.await(api.Ready)
	assert.Empty(t, r.field("node", "web-1", ".spec.unschedulable"))

	// An app can change while a drain waits for it.
	r.define([]string{control})
	r.approve("delete machine/web-1")
	r.awaitNode("web-1", api.Progressing, "PodDisruptionBudget")
	r.edit("apps/site/budget.yaml", "maxUnavailable: 0", "maxUnavailable: 1")
	r.push(nil)
	r.await(api.Ready)
	r.awaitAnswer("cp-1", "1.4.0 on cp-1")

	// A host that has left joins again.
	r.define(both)
	r.push(nil)
	r.reach(api.Ready)
	r.awaitAnswer("web-1", "1.4.0 on cp-1")
}
