//go:build slow

package test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/util/keyutil"

	"github.com/windvane-dev/windvane/reconcile/api"
	"github.com/windvane-dev/windvane/test/internal/lab"
)

// newCA makes one that can also be a server on the gateway, and its client. It is in secrets/NAME.yaml.
func (r *rack) newCA(name string) (certificate, key string) {
	signer, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(r, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, IsCA: true, BasicConstraintsValid: true, IPAddresses: []net.IP{net.ParseIP(r.lab.Gateway)},
		KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(2, 0, 0),
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, signer.Public(), signer)
	require.NoError(r, err)
	text, err := keyutil.MarshalPrivateKeyToPEM(signer)
	require.NoError(r, err)
	certificate, key = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})), string(text)
	r.encrypt("secrets/"+name+".yaml", fmt.Sprintf("certificate: %q\nkey: %q\n", certificate, key))
	return certificate, key
}

// onGateway runs one of the lab's programs until the test ends, and waits for its port.
func (r *rack) onGateway(port, program string, args ...string) {
	command := exec.CommandContext(r.Context(), lab.Program(program), args...)
	command.Dir = r.dir
	require.NoError(r, command.Start())
	r.Cleanup(func() { _ = command.Wait() })
	r.eventually(program, func() bool { return r.answers(r.lab.Gateway, port) })
}

func (r *rack) answers(address, port string) bool {
	conn, err := net.DialTimeout("tcp", net.JoinHostPort(address, port), time.Second)
	if err == nil {
		_ = conn.Close()
	}
	return err == nil
}

func TestLabHardeningOutlastsARebootAndABadPatchIsUndone(t *testing.T) {
	r := newRack(t, "cp-1", "web-1", "door")
	syslog, err := net.ListenPacket("udp", r.lab.Gateway+":5514")
	require.NoError(t, err)
	defer syslog.Close()
	ca, _ := r.newCA("ca")
	door := r.hosts["door"].Address
	pools := []string{r.pool("control", "control-plane", "cp-1", "bastion: {address: "+door+"}"), r.pool("web", "worker", "web-1", "bastion: {address: "+door+"}")}
	settings := []string{"ca: {certificate: '${{ secrets.ca.certificate }}', key: '${{ secrets.ca.key }}'}", fmt.Sprintf(`hardening:
  allowSSH: [%s]
  allowAPI: [%s]
  timeServers: [%[2]s]
  syslog: {address: %[2]s, port: 5514}
  accounts: {oncall: {sudo: true, sshKeys: [%q]}, guest: {sshKeys: [%[3]q]}}
  disableIPv6: true
  disableSnap: true`, door, r.lab.Gateway, r.run("door", "cat /root/.ssh/authorized_keys"))}
	r.define(pools, settings...)
	r.editCluster(", user: admin", "")
	r.push(r.site("one"))
	// As at a first boot, dpkg is locked. It stays so until apt has been seen to wait.
	r.run("web-1", `systemd-run --quiet --unit locker perl -MFcntl -e 'open(F, ">", "/var/lib/dpkg/lock-frontend"); $all = pack("s x30", F_WRLCK); fcntl(F, F_SETLKW, $all) or die; sleep'`)
	r.serve("--resync", "10s")
	r.eventually("apt to wait", func() bool {
		return r.run("web-1", `systemctl is-active --quiet locker; pgrep --older 3 --full '^apt-get .* install' || true`) != ""
	})
	r.run("web-1", "systemctl stop locker")
	r.reach(api.Ready)
	r.logIn()
	assert.Equal(t, strings.TrimSpace(ca), r.run("web-1", "cat /etc/kubernetes/pki/ca.crt"))

	r.run("door", fmt.Sprintf("umask 077; echo '%s' >/root/key", r.lab.SSHKey))
	as := func(user, command string) string {
		return r.run("door", fmt.Sprintf("ssh -i /root/key -o StrictHostKeyChecking=no -o BatchMode=yes %s@%s '%s' 2>/dev/null || echo refused", user, r.hosts["web-1"].Address, command))
	}
	check := func(host string) {
		t.Helper()
		address := r.hosts[host].Address
		assert.False(t, r.answers(address, "22"), "SSH is for the bastion alone")
		assert.True(t, r.answers(address, "6443"))
		assert.Equal(t, "28", r.run("door", "curl --insecure --silent --max-time 1 https://"+address+":6443 || echo $?"), "the API is not for the bastion")
		assert.Equal(t, "1\nmasked\nNTP="+r.lab.Gateway, r.run(host, `sysctl -n net.ipv6.conf.eth0.disable_ipv6; systemctl is-enabled snapd.socket || true
			systemd-analyze cat-config systemd/timesyncd.conf | grep ^NTP= | tail -n 1`))
		assert.Equal(t, "root", as("oncall", "sudo -n whoami"))
		assert.Equal(t, "guest\nrefused", as("guest", "whoami; sudo -n whoami"))
		word := rand.Text()
		r.eventually("a line in syslog", func() bool {
			r.run(host, "logger "+word)
			_ = syslog.SetDeadline(time.Now().Add(time.Second))
			for packet := make([]byte, 4096); ; {
				if n, _, err := syslog.ReadFrom(packet); err != nil || strings.Contains(string(packet[:n]), word) {
					return err == nil
				}
			}
		})
	}
	check("web-1")

	// The daemon is paused, so all that works after the reboot does so by itself.
	r.windvane(0, "pause", r.name)
	for _, host := range []string{"web-1", "cp-1"} {
		r.hosts[host].Kill()
		r.hosts[host].Start()
		r.awaitAnswer("cp-1", "one on web-1")
		check(host)
	}
	assert.Contains(t, r.windvane(0, "plan"), "No changes")
	r.windvane(0, "resume", r.name)

	r.run("web-1", "systemctl stop kubelet; echo edited >>/etc/windvane-node/api-proxy.cfg")
	r.eventually("the repair", func() bool {
		return r.run("web-1", "systemctl is-active kubelet || true; grep edited /etc/windvane-node/api-proxy.cfg || true") == "active"
	})

	// What a kubelet cannot start with goes no further than one node, which gets its former settings back.
	r.define(pools, append(settings, "patches: {kubelet: {maxPods: -5}}")...)
	r.push(nil)
	failed := r.awaitNode("cp-1", api.Failed, "The former settings are back in place")
	assert.Contains(t, failed.Nodes["cp-1"].Message, "maxPods")
	r.awaitNode("web-1", api.Waiting, "until they work on cp-1")
	const kubelet = "systemctl show --property MainPID kubelet"
	running := r.run("cp-1", kubelet)
	r.stop(syscall.SIGTERM)
	assert.Contains(t, r.once(api.Failed).Nodes["cp-1"].Message, "maxPods")
	assert.Equal(t, running, r.run("cp-1", kubelet), "it is not tried again by itself")
	r.serve()
	r.eventually("a sync to try it again", func() bool {
		r.windvane(0, "sync", r.name)
		return r.run("cp-1", kubelet) != running
	})

	// Likewise what leaves a node without pods, though all its programs run.
	r.define(pools, append(settings, `patches: {containerd: "[plugins.'io.containerd.grpc.v1.cri']\nrestrict_oom_score_adj = true\ncni.conf_dir = '/etc/elsewhere'"}`)...)
	r.push(nil)
	r.awaitNode("cp-1", api.Failed, "its node does not turn Ready again")
	r.define(pools, append(settings, "mirror: {images: "+r.lab.Images+"/typo}")...)
	r.push(nil)
	r.awaitNode("cp-1", api.Failed, "failed to pull image")
	assert.Equal(t, "ok", r.kubectl("get", "--raw", "/readyz"))

	r.define(pools, settings[0], "api: {hostname: api.example.com}",
		"patches: {kubelet: {maxPods: 50}, kubeadm: {clusterConfiguration: {etcd: {local: {serverCertSANs: [etcd.example.com]}}}}}")
	r.push(nil)
	r.await(api.Ready)
	r.eventually("the new limit", func() bool { return r.field("node", "web-1", ".status.capacity.pods") == "50" })
	r.eventually("the new name", func() bool {
		return r.tryKubectl("--tls-server-name", "api.example.com", "get", "--raw", "/readyz") == "ok"
	})
	assert.Contains(t, r.run("cp-1", "openssl x509 -noout -text -in /etc/kubernetes/pki/etcd/server.crt"), "DNS:etcd.example.com")
	assert.Contains(t, r.windvane(0, "kubeconfig", r.name), "server: https://api.example.com:6443")
	assert.True(t, r.answers(r.hosts["web-1"].Address, "22"))
	assert.Equal(t, "refused", as("oncall", "true"))
}

func TestLabAProxyAnExternalEtcdAndAPodNetworkFromAnApp(t *testing.T) {
	r := newRack(t, "cp-1", "web-1", "web-2")
	r.noteArguments()
	gateway := r.lab.Gateway
	r.onGateway("8888", "tinyproxy", "-d", "-c", r.saveFile("tinyproxy.conf", "Port 8888\nListen "+gateway+"\nBasicAuth rack s3cret-word\nLogLevel Critical\nMaxClients 100\n"))
	r.encrypt("secrets/proxy.yaml", "url: http://rack:s3cret-word@"+gateway+":8888\n")
	certificate, key := r.newCA("etcd")
	certificateFile, etcd := r.saveFile("etcd.crt", certificate), "https://"+gateway+":2379"
	r.onGateway("2379", "etcd", "--listen-client-urls", etcd, "--advertise-client-urls", etcd, "--listen-peer-urls", "http://"+gateway+":2380", "--unsafe-no-fsync",
		"--cert-file", certificateFile, "--key-file", r.saveFile("etcd.key", key), "--trusted-ca-file", certificateFile, "--client-cert-auth")

	pools := []string{r.pool("control", "control-plane", "cp-1"), r.pool("web", "worker", "web-1", "needsProxy: true")}
	settings := []string{
		"proxy: {mode: auto, url: '${{ secrets.proxy.url }}', noProxy: [.internal.example.com]}", "network: {plugin: none}",
		"mirror: {registries: {localhost:5000: [" + r.lab.RegistryURL + "]}}",
		"etcd: {external: {endpoints: [" + etcd + "], ca: '${{ secrets.etcd.certificate }}', client: {certificate: '${{ secrets.etcd.certificate }}', key: '${{ secrets.etcd.key }}'}}}",
	}
	r.define(pools, settings...)
	r.push(nil)
	r.serve()
	assert.Equal(t, api.Unit{Phase: api.Waiting, Message: "waits for an App to bring a pod network"}, r.reach(api.Ready).Nodes["web-1"].Unit)
	r.logIn()
	assert.NotContains(t, r.kubectl("get", "pods", "--namespace", "kube-system"), "etcd")

	// Nothing answers at localhost:5000, so the images come from its mirror.
	r.write(r.site("one", "dependsOn: [network]"))
	r.edit("apps/site/site.yaml", r.lab.Images, "localhost:5000/library")
	r.push(files{"clusters/network.yaml": app("network"), "apps/network/network.yaml": `apiVersion: apps/v1
kind: DaemonSet
metadata: {name: network}
spec:
  selector: {matchLabels: {app: network}}
  template:
    metadata: {labels: {app: network}}
    spec:
      hostNetwork: true
      tolerations: [{operator: Exists}]
      volumes: [{name: cni, hostPath: {path: /etc/cni/net.d, type: DirectoryOrCreate}}]
      containers:
        - name: network
          image: localhost:5000/library/busybox:1
          volumeMounts: [{name: cni, mountPath: /cni}]
          env: [{name: IP, valueFrom: {fieldRef: {fieldPath: status.hostIP}}}]
          command:
            - sh
            - -c
            - |
              echo '{"cniVersion": "0.4.0", "name": "own", "type": "bridge", "isDefaultGateway": true, "ipam": {"type": "host-local", "subnet": "10.244.'${IP##*.}'.0/24"}}' >/cni/new
              mv /cni/new /cni/own.conf && exec sleep 86400
`})
	r.reach(api.Ready)
	r.awaitNode("web-1", api.Ready, "")
	r.awaitAnswer("web-1", "one on web-1")

	from := map[string][]string{}
	for _, request := range r.lab.Requests() {
		from[request.From] = slices.Compact(slices.Sorted(slices.Values(append(from[request.From], strings.Split(request.Path, "/")[1]))))
	}
	all := []string{"apt", "release", "v2"}
	assert.Equal(t, map[string][]string{gateway: all, r.hosts["cp-1"].Address: all}, from, "only the worker goes through the proxy, and for everything")
	direct := r.run("web-1", `tr '\0' '\n' </proc/$(systemctl show --value --property MainPID containerd)/environ | grep ^NO_PROXY=`)
	for _, name := range []string{"127.0.0.1", "10.244.0.0/16", "10.96.0.0/12", ".svc", ".cluster.local", r.hosts["cp-1"].Address, ".internal.example.com"} {
		assert.Regexp(t, "[=,]"+regexp.QuoteMeta(name)+"(,|$)", direct)
	}

	r.editCluster("mode: auto", "mode: on")
	r.push(nil)
	r.reach(api.Ready)
	assert.Contains(t, r.run("cp-1", `cat /proc/$(systemctl show --value --property MainPID containerd)/environ`), "HTTPS_PROXY=")
	assert.NotContains(t, r.kubectl("get", "pods", "--namespace", "kube-system", "--output", "yaml"), "s3cret-word")

	// Now that there is a network, a new node has to get it.
	r.define(append(pools, r.pool("more", "worker", "web-2")), settings...)
	r.editCluster("mode: auto", "mode: on")
	r.push(nil)
	assert.Equal(t, api.Ready, r.reach(api.Ready).Nodes["web-2"].Phase)
	r.requireKeysHidden("cp-1", []string{key, r.lab.SSHKey}, "s3cret-word")
}

// BenchmarkLabCommitToReady compares the whole with the work that any tool has to wait for.
func BenchmarkLabCommitToReady(b *testing.B) {
	for name, planes := range map[string][]string{"two-nodes": {"cp-1"}, "four-nodes": {"cp-1", "cp-2", "cp-3"}} {
		b.Run(name, func(b *testing.B) {
			r := setUpRack(b, append(planes, "web-1")...)
			r.push(nil)
			r.serve()
			r.define([]string{r.pool("control", "control-plane", planes...), r.pool("web", "worker", "web-1")})
			for b.Loop() {
				r.push(nil)
				r.reach(api.Ready)
			}
			// Hosts are set up side by side, so only the slowest counts.
			var setUp, kubeadm time.Duration
			log := r.windvane(0, "logs", r.name, "--machines")
			for _, match := range regexp.MustCompile(`(ran kubeadm|set up trust).* in (\S+)`).FindAllStringSubmatch(log, -1) {
				took, err := time.ParseDuration(match[2])
				if require.NoError(b, err); match[1] == "ran kubeadm" {
					kubeadm += took
				} else {
					setUp = max(setUp, took)
				}
			}
			b.Log("\n" + log)
			b.ReportMetric(setUp.Seconds(), "set-up-s")
			b.ReportMetric(kubeadm.Seconds(), "kubeadm-s")
			b.ReportMetric(b.Elapsed().Seconds()/(setUp+kubeadm).Seconds(), "ratio")
		})
	}
}
