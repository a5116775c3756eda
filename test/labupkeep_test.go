//go:build slow

package test

import (
	"encoding/base64"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/windvane-dev/windvane/reconcile/api"
	"github.com/windvane-dev/windvane/test/internal/lab"
	"github.com/windvane-dev/windvane/test/internal/scaler"
)

// dialAutoscaler calls the daemon with what it has put into the cluster.
func (r *rack) dialAutoscaler() *scaler.Client {
	file := func(name string) []byte {
		encoded := r.kubectl("get", "secret", "windvane-autoscaler", "--namespace", "kube-system", "--output", "jsonpath={.data."+strings.ReplaceAll(name, ".", `\.`)+"}")
		content, err := base64.StdEncoding.DecodeString(encoded)
		require.NoError(r, err)
		return content
	}
	client, err := scaler.Dial(regexp.MustCompile(`address: "(.*)"`).FindStringSubmatch(string(file("config.yaml")))[1], file("ca.crt"), file("tls.crt"), file("tls.key"))
	require.NoError(r, err)
	r.Cleanup(func() { _ = client.Close() })
	return client
}

func TestLabAPoolScalesFromZeroAndTheAPIMovesBehindALoadBalancer(t *testing.T) {
	c := newTenant(t)
	ctx := t.Context()
	burst := strings.Replace(rented("burst", "worker", 0, "labels: {tier: burst}"), "count: 0", "autoscale: {min: 0, max: 2, capacity: {cpu: 2, memory: 4Gi}}", 1)
	pools := []string{rented("control", "control-plane", 1), burst}
	serve := func() { c.serve("--resync", "1h", "--autoscaler-listen", c.lab.Gateway+":9621") }
	c.define(pools)
	c.push(nil)
	serve()
	c.reach(api.Ready)
	c.requireServers("control-1")
	c.logIn()
	client := c.dialAutoscaler()
	size := func() int {
		size, err := client.TargetSize(ctx, "burst")
		require.NoError(t, err)
		return size
	}
	groups, err := client.Groups(ctx)
	require.NoError(t, err)
	require.Equal(t, []scaler.Group{{ID: "burst", Max: 2}}, groups)
	template, err := client.Template(ctx, "burst")
	require.NoError(t, err)
	assert.Equal(t, []string{"burst", "4Gi"}, []string{template.Labels["tier"], template.Status.Allocatable.Memory().String()})
	require.Error(t, client.Increase(ctx, "burst", 3))

	began := time.Now()
	require.NoError(t, client.Increase(ctx, "burst", 1))
	c.awaitNode("burst-1", api.Ready, "")
	t.Logf("a node was Ready %s after it was asked for", time.Since(began).Round(time.Second))
	c.reach(api.Ready)
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "burst-1"}, Spec: corev1.NodeSpec{ProviderID: c.field("node", "burst-1", ".spec.providerID")}}
	instances, err := client.Instances(ctx, "burst")
	require.NoError(t, err)
	assert.Equal(t, []string{node.Spec.ProviderID}, instances)

	// An addition that fails is taken back.
	c.refuse(lab.Create, "burst-2", "sold out")
	require.NoError(t, client.Increase(ctx, "burst", 1))
	c.eventually("the size to go back", func() bool { return size() == 1 })
	c.await(api.Ready)
	assert.ErrorContains(t, client.Increase(ctx, "burst", 1), "waits before it tries again")
	c.cloud.Intercept(nil)

	// The size outlasts a restart and commits. Those attach a load balancer to the API, rename it and detach it.
	c.stop(syscall.SIGKILL)
	serve()
	front := func(hostname string) {
		c.define(append(pools, rented("front", "load-balancer", 1)), "loadBalancers: {api: {pools: [front], ports: [{port: 6443}], dns: {provider: lab, zone: example.test, hostname: "+hostname+", ttl: 1s}}}")
	}
	var failures []error
	var asker sync.WaitGroup
	done, direct := make(chan struct{}), c.requireServers("control-1", "burst-1")["burst-1"].Host
	asker.Go(func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(200 * time.Millisecond):
				_, err := direct.Run("kubectl --kubeconfig /etc/kubernetes/kubelet.conf --request-timeout 10s get --raw /readyz")
				failures = append(failures, err)
			}
		}
	})
	stopAsking := sync.OnceFunc(func() {
		close(done)
		asker.Wait()
	})
	defer stopAsking()
	reachBy := func(name string) {
		c.reach(api.Ready)
		address := c.servers()["front-1"].PublicAddress
		require.Equal(t, map[string][]string{name: {address}}, c.cloud.Records())
		c.logIn()
		c.kubectl("config", "set-cluster", c.name, "--server", "https://"+address+":6443", "--tls-server-name", name)
		c.eventually("the API as "+name, func() bool { return c.field("node", "burst-1", ".metadata.name") == "burst-1" })
	}
	front("one")
	c.push(nil)
	reachBy("one.example.test")
	front("two")
	c.approve("delete dns/one.example.test")
	reachBy("two.example.test")
	c.define(pools)
	c.approve("delete dns/two.example.test", "delete machine/front-1")
	c.reach(api.Ready)
	stopAsking()
	t.Logf("the API was asked %d times", len(failures))
	assert.NoError(t, errors.Join(failures...))
	c.requireServers("control-1", "burst-1")
	assert.Equal(t, 1, size())

	require.NoError(t, client.Delete(ctx, "burst", node))
	c.awaitThat("the node to go", func(status api.Cluster) bool {
		require.Empty(t, status.Held)
		return status.Phase == api.Ready && len(status.Nodes) == 1
	})
	c.requireServers("control-1")
	assert.Zero(t, size())
}

func TestLabAClusterIsRestoredAndItsCredentialsAreRenewed(t *testing.T) {
	r := newRack(t, "cp-1", "web-1")
	pools := []string{r.pool("control", "control-plane", "cp-1"), r.pool("web", "worker", "web-1")}
	r.define(pools, "etcd: {snapshots: {every: 10s, keep: 2}}", "repair: {after: 5s}")
	r.push(r.site("one"))
	r.serve("--resync", "1h")
	r.reach(api.Ready)
	r.logIn()
	r.kubectl("create", "secret", "generic", "kept", "--from-literal", "word=before")
	r.kubectl("create", "configmap", "kept", "--from-literal", "word=in-the-clear-in-etcd")
	written := time.Now().UTC().Format("20060102T150405Z")
	r.awaitThat("two later snapshots, and no other", func(c api.Cluster) bool {
		return len(c.Machines.Snapshots) == 2 && c.Machines.Snapshots[0][:len(written)] > written
	})
	r.define(pools, "repair: {after: 5s}")
	r.push(nil)
	snapshot := r.reach(api.Ready).Machines.Snapshots[1]
	r.requireHidden("in-the-clear-in-etcd")
	stored, _ := filepath.Glob(filepath.Join(r.state, "snapshots", "*", snapshot+"*"))
	require.Len(t, stored, 1)
	assert.Equal(t, "age-encryption.org", r.tool("head", "-c", "18", stored[0]))
	r.kubectl("delete", "secret", "kept")
	r.kubectl("create", "configmap", "later")

	// The only control plane loses its disk.
	r.hosts["cp-1"].Wipe()
	pools[0] = strings.Replace(pools[0], "cp-1: {", "cp-1: {hostKey: "+r.hosts["cp-1"].HostKey+", ", 1)
	r.define(pools, "etcd: {restoreFrom: 20200101T000000Z-1.34.3}")
	assert.Contains(t, r.windvane(1, "plan"), "the daemon has no such snapshot")
	r.define(pools, "etcd: {restoreFrom: "+snapshot+"}", "repair: {after: 5s}")
	r.push(nil)
	held := r.awaitThat("the restore's hold", func(c api.Cluster) bool {
		return len(c.Held) > 0 && strings.Contains(c.Held[0].Steps[0].Reason, snapshot)
	}).Held
	began := time.Now()
	r.windvane(0, "approve", r.name, held[0].ID)
	r.awaitNode("cp-1", api.Progressing, "runs kubeadm init")
	r.stop(syscall.SIGKILL)
	r.serve("--resync", "1h")
	r.await(api.Ready)
	t.Logf("the restore took %s", time.Since(began).Round(time.Second))
	r.logIn()
	assert.Equal(t, base64.StdEncoding.EncodeToString([]byte("before")), r.field("secret", "kept", ".data.word"))
	assert.NotContains(t, r.kubectl("get", "configmaps"), "later")
	r.awaitAnswer("cp-1", "one on web-1")

	// A kubelet that has lost its way to the cluster is mended by nothing but joining again.
	uid := r.field("node", "web-1", ".metadata.uid")
	r.run("web-1", "sed -i 's|https://127.0.0.1:6444|https://127.0.0.1:9|' /etc/kubernetes/kubelet.conf; systemctl restart kubelet")
	r.kubectl("config", "use-context", r.name+"/cp-1")
	r.eventually("a new node", func() bool {
		now := r.field("node", "web-1", ".metadata.uid")
		return len(now) == len(uid) && now != uid
	})
	r.awaitNode("web-1", api.Ready, "")
	r.await(api.Ready)

	// The hosts know only the former SSH key.
	key := filepath.Join(r.dir, "new-key")
	r.tool("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", key)
	private, err := os.ReadFile(key)
	require.NoError(t, err)
	r.encrypt("secrets/rack.yaml", "key: |\n"+indent([]string{string(private)}))
	r.approve("update machine/cp-1", "update machine/web-1")
	r.reach(api.Ready)
	assert.Equal(t, strings.TrimSpace(r.tool("ssh-keygen", "-y", "-f", key))+" windvane", r.run("web-1", "grep . ~admin/.ssh/authorized_keys"))

	// This certificate has a third of its life left after a minute.
	r.run("cp-1", `cd /etc/windvane-node; sed 's/"kind":"ClusterConfiguration"/&,"certificateValidityPeriod":"4m"/' kubeadm.yaml >/root/short.yaml
		kubeadm certs renew scheduler.conf --config /root/short.yaml`)
	r.kubectl("label", "node", "web-1", "look=again")
	r.awaitThat("the short certificate", func(c api.Cluster) bool { return time.Until(c.Nodes["cp-1"].CertificatesExpire) < 5*time.Minute })
	for _, series := range seriesOfABuiltCluster {
		assert.Contains(t, r.httpGet("/metrics"), "\n"+series+"{")
	}
	scheduler := r.run("cp-1", "pgrep kube-scheduler")
	r.awaitThat("its renewal", func(c api.Cluster) bool {
		return c.Phase == api.Ready && time.Until(c.Nodes["cp-1"].CertificatesExpire) > 360*24*time.Hour
	})
	assert.NotEqual(t, scheduler, r.run("cp-1", "pgrep kube-scheduler"))

	// Another's certificate in kubeadm's folder is not Windvane's to renew.
	r.run("cp-1", `cd /etc/kubernetes/pki; openssl req -new -key sa.key -subj /CN=other | openssl x509 -req -key sa.key -days 0 -out other.crt`)
	assert.Contains(t, r.windvane(0, "plan"), "No changes")

	// A control plane that is still there is first asked whether the snapshot can be restored.
	r.kubectl("create", "configmap", "later")
	r.define(pools)
	r.push(nil)
	snapshot = r.reach(api.Ready).Machines.Snapshots[0]
	r.define(pools, "etcd: {restoreFrom: "+snapshot+"}")
	r.approve("replace cluster")
	r.awaitNode("cp-1", api.Progressing, "runs kubeadm init")
	r.await(api.Ready)
	r.logIn()
	assert.NotContains(t, r.kubectl("get", "configmaps"), "later")
}
