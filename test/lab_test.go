//go:build cluster || slow

package test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/windvane-dev/windvane/reconcile/api"
	"github.com/windvane-dev/windvane/test/internal/bed"
	"github.com/windvane-dev/windvane/test/internal/lab"
)

// olderRelease is set by the tests that need it, since it takes minutes to build.
var olderRelease bool

func init() {
	patience = 8 * time.Minute
	prepare = func(dir string) error {
		// The Go proxy is out of reach inside the lab, and Enter does not return outside it.
		if !lab.Inside() {
			_ = os.Remove(dir)
			if err := installBinary(lab.Dir()); err != nil {
				_ = os.RemoveAll(lab.Dir())
				return err
			}
		}
		binary = filepath.Join(lab.Dir(), "windvane")
		lab.Enter(olderRelease)
		return nil
	}
}

// rack is a user with servers of their own.
type rack struct {
	*scenario
	lab   *lab.Lab
	hosts map[string]*lab.Host
}

// labProfile has what hosts need that share a kernel, a disk and no internet.
const labProfile = `build:
  version: 1.34.3
  mirror: {images: %q, binaries: %q}
  trustedCAs: [%q]
  patches:
    containerd: |
      [plugins."io.containerd.grpc.v1.cri"]
      restrict_oom_score_adj = true
    kubelet:
      protectKernelDefaults: true
      imageGCHighThresholdPercent: 100
      evictionHard: {nodefs.available: 0%%, nodefs.inodesFree: 0%%, imagefs.available: 0%%}
    kubeadm:
      kubeProxyConfiguration: {conntrack: {maxPerCore: 0}}`

func newRack(t *testing.T, names ...string) *rack {
	t.Parallel()
	return setUpRack(t, names...)
}

func setUpRack(t testing.TB, names ...string) *rack {
	r := &rack{lab: lab.New(t), hosts: map[string]*lab.Host{}}
	r.scenario = setUp(t)
	booted := make([]*lab.Host, len(names))
	var group sync.WaitGroup
	for i, name := range names {
		group.Go(func() { booted[i] = r.lab.Host(name) })
	}
	group.Wait()
	for i, host := range booted {
		require.NotNil(t, host)
		r.hosts[names[i]] = host
	}
	t.Cleanup(func() {
		if t.Failed() && r.daemon != nil {
			status, _ := bed.Run(r.work, r.env, binary, "status", r.name)
			log, _ := bed.Run(r.work, r.env, binary, "logs", r.name, "--machines")
			t.Log("\n" + status + log)
			for _, host := range booted {
				pods, _ := host.Run(`export KUBECONFIG=/etc/kubernetes/admin.conf; kubectl() { command kubectl --request-timeout 5s "$@"; }
					kubectl get nodes,pods --all-namespaces --output wide && kubectl logs --namespace kube-system --selector k8s-app --tail 5 --prefix`)
				if pods != "" {
					t.Log("\n" + pods)
					break
				}
			}
		}
	})
	r.encrypt("secrets/rack.yaml", "key: |\n"+indent([]string{r.lab.SSHKey}))
	r.write(files{"clusters/lab.yaml": definition("Profile", "lab", fmt.Sprintf(labProfile, r.lab.Images, r.lab.BinariesURL, r.lab.CA))})
	return r
}

// pool has fields after its hosts' names, each with a colon.
func (r *rack) pool(name, role string, hostsThenFields ...string) string {
	lines, hosts := []string{"role: " + role, "sshKey: ${{ secrets.rack.key }}"}, ""
	for _, item := range hostsThenFields {
		if host := r.hosts[item]; host != nil {
			hosts += fmt.Sprintf("\n  %s: {address: %s, user: admin}", item, host.Address)
		} else {
			lines = append(lines, item)
		}
	}
	if hosts != "" {
		lines = append(lines, "hosts:"+hosts)
	}
	return name + ":\n" + strings.TrimSuffix(indent(lines), "\n")
}

// define writes the Cluster. More are fields of its build.
func (r *rack) define(pools []string, more ...string) {
	build := append([]string{"pools:\n" + strings.TrimSuffix(indent(pools), "\n")}, more...)
	r.write(files{"clusters/built.yaml": definition("Cluster", "NAME", "extends: lab", "build:\n"+strings.TrimSuffix(indent(build), "\n"))})
}

func (r *rack) editCluster(from, to string) { r.edit("clusters/built.yaml", from, to) }

// reach waits for a phase. A failure on the way ends the test at once.
func (r *rack) reach(phase api.Phase) api.Cluster {
	r.Helper()
	return r.awaitThat(string(phase), func(c api.Cluster) bool {
		require.False(r, c.Phase == api.Failed && phase != api.Failed, c.Message)
		for _, unit := range c.Units() {
			if unit.Phase == api.Progressing {
				return false
			}
		}
		return c.Phase == phase
	})
}

func (r *rack) awaitNode(name string, phase api.Phase, message string) api.Cluster {
	r.Helper()
	return r.awaitThat(name+" to be "+string(phase)+": "+message, func(c api.Cluster) bool {
		return c.Nodes[name].Phase == phase && strings.Contains(c.Nodes[name].Message, message)
	})
}

// approve pushes, expects just these steps to be held, and lets them go.
func (r *rack) approve(steps ...string) {
	r.Helper()
	r.push(nil)
	held := r.awaitThat("a hold", func(c api.Cluster) bool { return len(c.Held) > 0 }).Held
	require.Equal(r, steps, addresses(held))
	r.windvane(0, "approve", r.name, held[0].ID)
}

// logIn has kubectl use what `windvane kubeconfig` gives.
func (r *rack) logIn() {
	r.Helper()
	code, kubeconfig, _ := r.try("kubeconfig", r.name)
	require.Zero(r, code)
	r.setenv("KUBECONFIG", r.saveFile("kubeconfig", kubeconfig))
}

func (r *rack) kubectl(args ...string) string {
	r.Helper()
	return r.tool("kubectl", append([]string{"--namespace", r.name}, args...)...)
}

func (r *rack) field(kind, name, path string) string {
	return r.tryKubectl("get", kind, name, "--output", "jsonpath={"+path+"}")
}

// tryKubectl is for waits, in which a request may fail.
func (r *rack) tryKubectl(args ...string) string {
	out, _ := bed.Run(r.work, r.env, "kubectl", append([]string{"--namespace", r.name, "--request-timeout", "10s"}, args...)...)
	return strings.TrimSpace(out)
}

func (r *rack) run(host, script string) string {
	r.Helper()
	out, err := r.hosts[host].Run("set -euo pipefail\n" + script)
	require.NoError(r, err, out)
	return strings.TrimSpace(out)
}

// site is an app whose pod serves its version and its node's name.
func (r *rack) site(version string, spec ...string) files {
	return files{"clusters/site.yaml": app("site", spec...), "apps/site/site.yaml": fmt.Sprintf(`apiVersion: apps/v1
kind: Deployment
metadata: {name: site}
spec:
  selector: {matchLabels: {app: site}}
  template:
    metadata: {labels: {app: site}}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: site
          image: %s/busybox:1
          command: [sh, -c, 'echo "%s on $NODE" >/var/www/index.html && exec httpd -f -p 8080 -h /var/www']
          env: [{name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]
          readinessProbe: {httpGet: {port: 8080}, periodSeconds: 1}
---
apiVersion: v1
kind: Service
metadata: {name: site}
spec: {clusterIP: 10.96.0.80, selector: {app: site}, ports: [{port: 80, targetPort: 8080}]}
`, r.lab.Images, version)}
}

// task is a Job that runs a script.
func (r *rack) task(name, annotations, script string) string {
	return fmt.Sprintf(`apiVersion: batch/v1
kind: Job
metadata: {name: %s, annotations: {%s}}
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers: [{name: task, image: "%s/busybox:1", command: [sh, -c, %q]}]
`, name, annotations, r.lab.Images, script)
}

// awaitAnswer asks the site's Service from a host.
func (r *rack) awaitAnswer(from, want string) {
	r.Helper()
	r.eventually(from+" to get "+want, func() bool {
		out, _ := r.hosts[from].Run("curl --silent --max-time 2 http://10.96.0.80")
		return strings.HasPrefix(out, want)
	})
}

// assertClean looks for anything of Windvane's or of Kubernetes' on a host.
func (r *rack) assertClean(host string) {
	r.Helper()
	assert.Empty(r, r.run(host, `
		find /etc /opt /run /usr/local /var /root /home -xdev -path /var/lib/kubelet -o \( -iname '*windvane*' -o -iname 'kube*' -o -name etcd -o -name '*.conflist' \) -print 2>/dev/null
		find /opt /usr/local/bin /var/lib/kubelet /var/lib/etcd /var/lib/cni /var/log/pods ! -type d 2>/dev/null || true
		pgrep --list-full 'kube|etcd|pause|containerd-shim|haproxy|coredns|httpd' || true
		ip -oneline link | grep --invert-match -e ': lo:' -e ': eth0' || true
		ip netns list
		ip route | grep --invert-match eth0 || true
		findmnt --list | grep -e /kubelet/ -e io.containerd || true
		! command -v nft >/dev/null || nft list ruleset 2>/dev/null | grep --ignore-case -e kube -e windvane -e cni || true
		systemctl list-units --all --plain --no-legend 'kube*' 'windvane*'
		ss --listening --tcp --udp --numeric --no-header | grep --invert-match ':22 ' || true
		getent group | grep windvane || true`), "left on %s", host)
}
