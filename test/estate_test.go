package test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/windvane-dev/windvane/apply"
	"github.com/windvane-dev/windvane/reconcile/api"
)

// ledgerModule stands for a cloud, whose bill has a line for each server that was made or destroyed.
const ledgerModule = `
variable "servers" { type = set(string) }
variable "password" { sensitive = true }

resource "terraform_data" "server" {
  for_each = var.servers
  input    = var.password
  provisioner "local-exec" {
    command = "echo +${each.key} >> SCRATCH/ledger; while [ -e SCRATCH/stall ] && [ $(wc -l < SCRATCH/ledger) -ge $(cat SCRATCH/stall) ]; do sleep 0.05; done"
  }
  provisioner "local-exec" {
    when    = destroy
    command = "echo -${each.key} >> SCRATCH/ledger"
  }
}

output "servers" { value = join(" ", keys(terraform_data.server)) }
`

const estatePassword = "the-servers-password"

// estate is a stack and two apps, one of which reads the stack's output. Each change to
// them is random, and no name is used twice, so a name that is made twice is a fault.
type estate struct {
	*scenario
	random  *rand.Rand
	named   int
	servers []string
	configs map[string]estateConfig
	uids    map[string]types.UID
	// head is the last commit, and approved has the holds that a commit has approved.
	head     string
	approved map[string]bool
}

type estateConfig struct{ app, value string }

func newEstate(s *scenario, seed uint64) *estate {
	e := &estate{scenario: s, random: rand.New(rand.NewPCG(seed, 0)), configs: map[string]estateConfig{}, uids: map[string]types.UID{}, approved: map[string]bool{}}
	s.encrypt("secrets/servers.yaml", "password: "+estatePassword+"\n")
	s.write(files{"infra/servers/main.tf": ledgerModule, "clusters/shop.yaml": app("shop"), "clusters/blog.yaml": app("blog")})
	e.addServers(3)
	e.addConfigs(12)
	return e
}

func (e *estate) newName(kind string) string {
	e.named++
	return fmt.Sprintf("%s%05d", kind, e.named)
}

func (e *estate) addServers(count int) {
	for range count {
		e.servers = append(e.servers, e.newName("server"))
	}
}

func (e *estate) anyApp() string { return []string{"shop", "blog"}[e.random.IntN(2)] }

func (e *estate) addConfigs(count int) {
	for range count {
		e.configs[e.newName("config")] = estateConfig{e.anyApp(), e.newName("value")}
	}
}

// changeApps removes three objects, edits three, which may move to the other app, and adds three.
func (e *estate) changeApps() {
	names := slices.Sorted(maps.Keys(e.configs))
	e.random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
	for i := range 3 {
		delete(e.configs, names[i])
		e.configs[names[3+i]] = estateConfig{e.anyApp(), e.newName("value")}
	}
	e.addConfigs(3)
}

// changeStack exchanges a server for another, and at times edits the module, which calls for an init.
func (e *estate) changeStack() {
	gone := e.random.IntN(len(e.servers))
	e.servers = slices.Delete(e.servers, gone, gone+1)
	if e.addServers(1); e.random.IntN(3) == 0 {
		e.write(files{"infra/servers/main.tf": ledgerModule + "# " + e.newName("edit") + "\n"})
	}
}

func (e *estate) commit() {
	content := files{
		"apps/shop/objects.yaml": configMap("servers", "${{ stacks.servers.servers }}"),
		"apps/blog/objects.yaml": secret("password", "${{ secrets.servers.password }}"),
		"clusters/cluster.yaml": cluster("stacks:\n  servers:\n    module: infra/servers\n    inputs:",
			"      password: ${{ secrets.servers.password }}", "      servers: ["+strings.Join(e.servers, ", ")+"]"),
	}
	for _, name := range slices.Sorted(maps.Keys(e.configs)) {
		content["apps/"+e.configs[name].app+"/objects.yaml"] += configMap(name, e.configs[name].value)
	}
	e.head = e.push(content)
}

// standing is the estate's cluster at the last commit. It is empty if the daemon has not got there, or is gone.
func (e *estate) standing() (api.Status, api.Cluster) {
	status, err := api.Client{Server: e.daemon.URL, Token: apiToken}.Status(e.Context())
	if err != nil || status.Revision != e.head || len(status.Clusters) == 0 {
		return status, api.Cluster{}
	}
	return status, status.Clusters[0]
}

// settled reports whether the last commit is applied, and Git says so. It approves the end of
// a server once for each hold, so an approval that is lost leaves the estate unsettled.
func (e *estate) settled() bool {
	e.Helper()
	_, now := e.standing()
	for _, hold := range now.Held {
		for _, step := range hold.Steps {
			require.Equal(e, apply.Delete, step.Action, "%s is held: %s", step.Address, step.Reason)
		}
		if !e.approved[hold.ID] {
			e.approved[hold.ID], e.head = true, e.push(nil, "Windvane-Approve: "+hold.ID)
		}
	}
	done := func(c api.Cluster) bool { return c.Phase == api.Ready && c.AppliedRevision == e.head }
	return done(now) && done(e.statusFile(e.name))
}

func (e *estate) ledger() []string {
	text, _ := os.ReadFile(filepath.Join(e.scratch, "ledger"))
	return strings.Fields(string(text))
}

// rented are the servers that the ledger says exist, sorted.
func (e *estate) rented() []string {
	e.Helper()
	live := map[string]bool{}
	for _, line := range e.ledger() {
		name, made := line[1:], line[0] == '+'
		require.NotEqual(e, made, live[name], "%s is made or destroyed twice: %v", name, e.ledger())
		if live[name] = made; !made {
			delete(live, name)
		}
	}
	return slices.Sorted(maps.Keys(live))
}

// audit waits until the estate has settled. Then all that the repo names must exist, as the very one
// that was first made, and nothing else.
func (e *estate) audit() {
	e.Helper()
	e.eventually("the estate to settle", e.settled)
	require.Equal(e, e.servers, e.rented())
	for _, name := range e.servers {
		require.NotContains(e, e.ledger(), "-"+name)
	}

	want, got := map[string]string{"servers": strings.Join(e.servers, " ")}, map[string]string{}
	for name, config := range e.configs {
		want[name] = config.value
	}
	var found corev1.ConfigMapList
	require.NoError(e, admin.List(e.Context(), &found, client.InNamespace(e.name)))
	for _, object := range found.Items {
		if first, known := e.uids[object.Name]; known {
			require.Equal(e, first, object.UID, "%s was made again", object.Name)
		}
		if e.uids[object.Name] = object.UID; object.Name != "kube-root-ca.crt" {
			got[object.Name] = object.Data["value"]
		}
	}
	require.Equal(e, want, got)
	require.Equal(e, estatePassword, e.data("Secret", "password")["value"])
}

// stallServers keeps the creation of servers from ending once the ledger has some lines, until the result is called.
func (e *estate) stallServers(lines int) (release func()) {
	file := filepath.Join(e.scratch, "stall")
	require.NoError(e, os.WriteFile(file, fmt.Append(nil, lines), 0o600))
	return func() { require.NoError(e, os.Remove(file)) }
}
