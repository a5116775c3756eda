//go:build slow

package test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/windvane-dev/windvane/reconcile/api"
	"github.com/windvane-dev/windvane/test/internal/lab"
)

// probes run on every node. At 8080 one serves its node's name and a large file, at 8081 it
// prints the start of what it gets, and at 8082 it echoes.
const probes = `apiVersion: apps/v1
kind: DaemonSet
metadata: {name: probe}
spec:
  selector: {matchLabels: {app: probe}}
  template:
    metadata: {labels: {app: probe}}
    spec:
      terminationGracePeriodSeconds: 1
      tolerations: [{operator: Exists}]
      containers:
        - name: probe
          image: %s/busybox:1
          env: [{name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]
          readinessProbe: {httpGet: {port: 8080}, periodSeconds: 2}
          command:
            - sh
            - -c
            - |
              printf %%s $NODE >/var/www/index.html
              head -c 300000 /dev/zero >/var/www/large
              nc -ll -p 8081 -e sh -c 'head -c 20 | od -An -v -tu1 | xargs' &
              nc -ll -p 8082 -e cat &
              exec httpd -f -p 8080 -h /var/www
---
apiVersion: v1
kind: Service
metadata: {name: probe}
spec:
  type: NodePort
  externalTrafficPolicy: Local
  selector: {app: probe}
  ports: [{name: name, port: 8080, nodePort: 30080}, {name: head, port: 8081, nodePort: 30081}, {name: echo, port: 8082, nodePort: 30082}]
---
apiVersion: v1
kind: Service
metadata: {name: names, namespace: kube-system}
spec: {type: NodePort, selector: {k8s-app: kube-dns}, ports: [{port: 53, protocol: UDP, nodePort: 30053}]}
`

const balancers = `loadBalancers:
  front:
    pools: [front]
    ports:
      - {port: 6443}
      - {port: 80, targetPort: 30080, targetPools: [cloud, cellar, attic], healthCheck: {path: /}}
      - {port: 8000, targetPort: 30080, targetPools: [cloud, cellar, attic], sticky: true}
      - {port: 81, targetPort: 30081, proxyProtocol: true}
      - {port: 82, targetPort: 30082}
      - {port: 53, targetPort: 30053, protocol: udp, targetPools: [cloud, cellar, attic]}
    dns: {provider: lab, zone: example.test, hostname: api, ttl: 5s}`

func fetchText(url string) (string, error) {
	client := http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get(url)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return string(text), err
}

// answerers are those of some requests. A failure is among them as its text.
func answerers(url string) (names []string) {
	for range 12 {
		name, err := fetchText(url)
		names = append(names, name+errorText(err))
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

func errorText(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

func resolves(server string) bool {
	resolver := net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) { return net.Dial("udp", server+":53") }}
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	found, _ := resolver.LookupIP(ctx, "ip4", "kubernetes.default.svc.cluster.local.")
	return len(found) == 1 && found[0].String() == "10.96.0.1"
}

// awaitPodsTalking has each probe fetch from each other one what needs packets of the full size.
func (r *rack) awaitPodsTalking(nodes ...string) {
	r.Helper()
	for _, from := range nodes {
		for _, to := range nodes {
			r.eventually("the pod on "+from+" to reach that on "+to, func() bool {
				of := func(node, path string) string {
					return r.tryKubectl("get", "pods", "--field-selector", "spec.nodeName="+node, "--output", "jsonpath={.items[0]"+path+"}")
				}
				return from == to || r.tryKubectl("exec", of(from, ".metadata.name"), "--", "sh", "-c", "timeout 5 wget -q -O - http://"+of(to, ".status.podIP")+":8080/large | wc -c") == "300000"
			})
		}
	}
}

func TestLabOneClusterSpansACloudAndRacksBehindALoadBalancer(t *testing.T) {
	c := newTenant(t)
	cellar, attic := c.lab.Rack(1500), c.lab.Rack(1400)
	c.hosts["cellar-1"], c.hosts["attic-1"] = cellar.Host("cellar-1"), attic.Host("attic-1")
	behindNAT := func(name, role string) string {
		host := c.hosts[name+"-1"]
		return c.pool(name, role, "behindNAT: true", fmt.Sprintf("hosts: {%s: {address: %s, port: %d, user: admin}}", host.Name, host.PublicAddress, host.SSHPort))
	}
	define := func(front ...string) {
		c.define(append([]string{rented("cloud", "control-plane", 2), behindNAT("cellar", "control-plane"), behindNAT("attic", "worker")}, front...), "network: {mesh: 10.200.0.0/24}", balancers)
	}
	define(rented("front", "load-balancer", 1))
	c.push(files{"clusters/probe.yaml": app("probe"), "apps/probe/probe.yaml": fmt.Sprintf(probes, c.lab.Images)})
	assert.Regexp(t, `(?s)dns/api.example.test.*network/lab/north/lab_network.this.*51820.*machine/attic-1.*machine/front-1.*DaemonSet/`, c.windvane(0, "plan"))
	c.serve("--resync", "1h")
	built := c.reach(api.Ready)
	front := c.requireServers("cloud-1", "cloud-2", "front-1")["front-1"].PublicAddress
	require.Equal(t, map[string][]string{"api.example.test": {front}}, c.cloud.Records())
	assert.Equal(t, 5, c.cloud.TTL("api.example.test"))
	nodes := []string{"attic-1", "cellar-1", "cloud-1", "cloud-2"}
	for i, name := range append(nodes, "front-1") {
		assert.Equal(t, fmt.Sprint("10.200.0.", i+1), built.Nodes[name].Address)
		assert.Equal(t, "1320", c.run(name, "cat /sys/class/net/windvane-mesh/mtu"))
		c.requireHidden(c.run(name, "cat /var/lib/windvane-node/mesh.key"))
	}
	_, err := c.hosts["cellar-1"].Run("timeout 2 bash -c '</dev/tcp/" + c.hosts["cloud-1"].Address + "/22'")
	require.Error(t, err, "only the mesh joins the networks")

	// Nothing serves the lab's DNS, so kubectl is told what the name leads to.
	logIn := func(front string) {
		c.logIn()
		require.Equal(t, "https://api.example.test:6443", c.kubectl("config", "view", "--minify", "--output", "jsonpath={.clusters[0].cluster.server}"))
		c.kubectl("config", "set-cluster", c.name, "--server", "https://"+front+":6443", "--tls-server-name", "api.example.test")
	}
	logIn(front)
	c.eventually("the API", func() bool { return c.field("node", "cloud-1", ".metadata.name") == "cloud-1" })
	c.awaitPodsTalking(nodes...)
	c.eventually("every node to answer", func() bool { return slices.Equal(nodes, answerers("http://"+front)) })
	assert.Len(t, answerers("http://"+front+":8000"), 1, "a client sticks to one node")
	c.eventually("an answer by UDP", func() bool { return resolves(front) })
	c.eventually("the PROXY header with the client's address", func() bool {
		conn, err := net.Dial("tcp", front+":81")
		require.NoError(t, err)
		defer conn.Close()
		head, _ := bufio.NewReader(conn).ReadString('\n')
		return strings.HasPrefix(head, "13 10 13 10 0 13 10 81 85 73 84 10 33 17 ") && strings.HasSuffix(head, " "+strings.ReplaceAll(c.lab.Gateway, ".", " ")+"\n")
	})

	// A reload loses neither a connection that is open nor one that comes.
	lasting, err := net.Dial("tcp", front+":82")
	require.NoError(t, err)
	defer lasting.Close()
	echoes := func(word string) {
		_, _ = fmt.Fprintln(lasting, word)
		line, err := bufio.NewReader(lasting).ReadString('\n')
		require.NoError(t, err)
		require.Equal(t, word+"\n", line)
	}
	echoes("before")
	var failures []error
	var clients sync.WaitGroup
	asking, stop := context.WithCancel(t.Context())
	defer stop()
	clients.Go(func() {
		for asking.Err() == nil {
			_, err := fetchText("http://" + front)
			failures = append(failures, err)
		}
	})
	c.editCluster("{port: 80, targetPort: 30080, targetPools: [cloud, cellar, attic]", "{port: 80, targetPort: 30080, targetPools: [cellar, attic]")
	c.push(nil)
	c.reach(api.Ready)
	stop()
	clients.Wait()
	assert.NoError(t, errors.Join(failures...))
	assert.Equal(t, nodes[:2], answerers("http://"+front))
	echoes("after")

	// The successor of a load balancer fails. The one that works stays, and keeps its name.
	define(rented("front", "load-balancer", 1, "machine: {type: small, image: ancient}"))
	c.approve("delete machine/front-1")
	assert.Regexp(t, "(?s)pool front: front-2: it runs debian 10.*rolled back", c.await(api.Failed).Message)
	c.requireServers("cloud-1", "cloud-2", "front-1")
	assert.Equal(t, []string{front}, c.cloud.Records()["api.example.test"])
	echoes("still")
	require.NoError(t, lasting.Close())

	var order []string
	var mu sync.Mutex
	c.cloud.Intercept(func(call lab.Call) error {
		mu.Lock()
		defer mu.Unlock()
		order = append(order, fmt.Sprint(call.Verb, " ", call.Kind))
		return nil
	})
	define(rented("front", "load-balancer", 1, "machine: {type: large, image: debian-12}"))
	c.push(nil)
	replaced := c.reach(api.Ready)
	c.cloud.Intercept(nil)
	assert.Equal(t, []string{"create server", "create record", "delete record", "delete server"}, order)
	front = c.requireServers("cloud-1", "cloud-2", "front-2")["front-2"].PublicAddress
	assert.Equal(t, []string{front}, c.cloud.Records()["api.example.test"])
	for _, name := range nodes {
		assert.Equal(t, built.Nodes[name].Address, replaced.Nodes[name].Address)
	}
	logIn(front)

	// The control plane that dies is also the one that relays between the racks.
	dead, other := "cloud-1", "cloud-2"
	if !strings.Contains(c.run(dead, "head -n 1 /etc/windvane-node/mesh.conf"), "true") {
		dead, other = other, dead
	}
	c.hosts[dead].Kill()
	c.eventually("a write through the load balancer", func() bool {
		c.tryKubectl("create", "configmap", "alive")
		return c.field("configmap", "alive", ".metadata.name") == "alive"
	})
	c.awaitNode(dead, api.Failed, "")
	for range 10 {
		c.kubectl("get", "configmap", "alive")
	}
	c.eventually("an answer by UDP", func() bool { return resolves(front) })
	c.awaitPodsTalking("attic-1", "cellar-1", other)
	assert.Equal(t, []string{"attic-1", "cellar-1", other}, answerers("http://"+front))

	// The mesh and the load balancer come back from a power cut by themselves.
	c.stop(syscall.SIGTERM)
	c.hosts["front-2"].Kill()
	c.hosts["front-2"].Start()
	c.hosts[dead].Start()
	c.eventually("every node to answer again", func() bool { return slices.Equal(nodes, answerers("http://"+front)) && resolves(front) })

	c.serve()
	c.editCluster("extends:", "destroy: true\n  extends:")
	c.approve("delete dns/api.example.test", "delete network/lab/north", "delete machine/attic-1", "delete machine/cellar-1", "delete machine/cloud-1", "delete machine/cloud-2", "delete machine/front-2")
	c.await(api.Destroyed)
	c.requireNothingRented()
	c.assertClean("cellar-1")
	c.assertClean("attic-1")
}
