package test

import (
	"encoding/json"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/windvane-dev/windvane/reconcile/api"
	"github.com/windvane-dev/windvane/test/internal/bed"
)

var storeAs = flag.String("store-as", "", "first add what this version stores to testdata/stored, under this name")

// Each folder of testdata/stored is an installation as one release left it: the repo, the state dir, a backup,
// the age key, and etcd's entries for its objects, its inventory and a replicas' store. None is ever changed.
func TestWhatEachReleaseStoredOpensWithAnEmptyPlan(t *testing.T) {
	t.Parallel()
	root := filepath.Join(bed.Root(), "test", "testdata", "stored")
	if *storeAs != "" {
		storeInstallation(t, filepath.Join(root, *storeAs))
	}
	releases, err := os.ReadDir(root)
	require.NoError(t, err)
	require.NotEmpty(t, releases)
	for _, release := range releases {
		t.Run(release.Name(), func(t *testing.T) { openInstallation(t, filepath.Join(root, release.Name())) })
	}
}

// onOwnServer is a user who has an API server to themselves, and so can have the same name each time.
func onOwnServer(t *testing.T) (*scenario, *bed.ControlPlane) {
	s := setUp(t)
	own, err := bed.StartAPIServer(filepath.Join(s.dir, "plane"), nil)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, own.Stop()) })
	s.name = "kept"
	s.setenv("KUBECONFIG", own.Kubeconfig)
	return s, own
}

func openInstallation(t *testing.T, dir string) {
	s, own := onOwnServer(t)
	var entries []bed.EtcdEntry
	text, err := os.ReadFile(filepath.Join(dir, "etcd.json"))
	require.NoError(t, errors.Join(err, json.Unmarshal(text, &entries)))
	require.NoError(t, errors.Join(own.WriteEtcd(entries), os.CopyFS(s.state, os.DirFS(filepath.Join(dir, "state")))))
	s.setenv("SOPS_AGE_KEY_FILE", filepath.Join(dir, "age.key"))
	s.git("--git-dir", s.origin, "fetch", filepath.Join(dir, "repo.bundle"), "refs/heads/*:refs/heads/*")
	s.git("pull", "origin", "main")
	objects := func() string {
		return s.tool("kubectl", "get", "configmaps,secrets,deployments", "--namespace", s.name, "--output",
			`jsonpath={range .items[*]}{.metadata.name} {.metadata.uid} {.data} {.spec}{"\n"}{end}`)
	}
	before := objects()
	require.Contains(t, before, "web-db")

	restored := filepath.Join(s.dir, "restored")
	s.windvane(0, "restore", filepath.Join(dir, "backup.age"), "--state-dir", restored)
	for _, store := range [][]string{{"--state-dir", s.state}, {"--state-dir", restored}, inHome("kept-home")} {
		assert.Equal(t, "No changes.\n", s.windvane(0, append([]string{"plan", "--exit-code"}, store...)...), store)
	}

	s.once(api.Ready)
	assert.NotContains(t, s.output.String(), "msg=step")
	assert.Equal(t, before, objects())

	// Its history, its pause and its inventory still count.
	s.remove("apps/web/old.yaml")
	s.push(nil)
	s.serve()
	status := s.await(api.Ready)
	assert.Equal(t, api.Paused, status.Apps["db"].Phase)
	assert.Equal(t, 2, status.Stacks["net"].Resources)
	assert.Contains(t, s.windvane(0, "history", s.name), "by on-call")
	assert.Equal(t, regexp.MustCompile(`(?m)^old .*\n`).ReplaceAllString(before, ""), objects())
	s.stop(syscall.SIGTERM)
}

const storedModule = `
variable "password" { sensitive = true }
resource "terraform_data" "server" {
  for_each = toset(["a", "b"])
  input    = var.password
}
output "id" { value = terraform_data.server["a"].id }
`

func storeInstallation(t *testing.T, dir string) {
	require.NoDirExists(t, dir, "what a release has stored is never changed")
	s, own := onOwnServer(t)
	s.encrypt("secrets/net.yaml", "password: only-for-this-test\n")
	s.write(shopChart("1.0.0"))
	s.write(files{
		"clusters/cluster.yaml": cluster(`stacks:
  net: {module: infra/net, inputs: {password: "${{ secrets.net.password }}"}}
  dns: {module: infra/dns, inputs: {password: none}, workspace: blue}`),
		"clusters/later.yaml": definition("Cluster", "later", "after: {clusters: [NAME]}"),
		"infra/net/main.tf":   storedModule, "infra/dns/main.tf": "terraform {\n backend \"local\" {}\n}\n" + storedModule,
		"clusters/shop.yaml": definition("App", "shop", "selector: {apps: all}", "namespace: NAME", "chart: {path: charts/shop}", "wait: false"),
		"clusters/db.yaml":   definition("App", "db", "selector: {apps: all}", "namespace: NAME", "path: apps/db", "credentials: users"),
		"clusters/web.yaml": definition("App", "web", "selector: {apps: all}", "namespace: NAME", "path: apps/web", "wait: false",
			"dependsOn: [{app: db, credential: web-db}]"),
		"apps/db/db.yaml":   configMap("db", "one"),
		"apps/web/web.yaml": configMap("net", "${{ stacks.net.id }}") + secret("net", "${{ secrets.net.password }}") + workload("site"),
		"apps/web/old.yaml": configMap("old", "to be pruned"),
	})
	s.edit("clusters/cluster.yaml", "{name: NAME}", "{name: NAME, labels: {apps: all}}")
	s.push(nil)
	s.serve()
	s.windvane(0, "sync", "--wait")
	s.windvane(0, "pause", s.name, "--app", "db", "--by", "on-call")
	s.stop(syscall.SIGTERM)

	require.NoError(t, os.MkdirAll(dir, 0o755))
	s.windvane(0, "backup", filepath.Join(dir, "backup.age"), "--state-dir", s.state)
	s.tool("kubectl", "create", "namespace", "kept-home")
	s.windvane(0, append([]string{"restore", filepath.Join(dir, "backup.age")}, inHome("kept-home")...)...)
	s.git("--git-dir", s.origin, "bundle", "create", filepath.Join(dir, "repo.bundle"), "--branches")

	// These can be made again, and have the paths of the machine that made them.
	for _, pattern := range []string{"cache", "stacks/*/data", "stacks/*/backend.json"} {
		names, _ := filepath.Glob(filepath.Join(s.state, pattern))
		for _, name := range names {
			require.NoError(t, os.RemoveAll(name))
		}
	}
	require.NoError(t, os.CopyFS(filepath.Join(dir, "state"), os.DirFS(s.state)))

	entries, err := own.ReadEtcd()
	require.NoError(t, err)
	ours := regexp.MustCompile(`/(kept|kept-home|windvane-system)(/|$)|^/registry/namespaces/kube-system$`)
	text, err := json.MarshalIndent(slices.DeleteFunc(entries, func(entry bed.EtcdEntry) bool { return !ours.Match(entry.Key) }), "", " ")
	require.NoError(t, err)
	key, err := os.ReadFile(s.getenv("SOPS_AGE_KEY_FILE"))
	require.NoError(t, errors.Join(err, os.WriteFile(filepath.Join(dir, "etcd.json"), text, 0o644), os.WriteFile(filepath.Join(dir, "age.key"), key, 0o644)))
}
