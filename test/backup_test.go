package test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.etcd.io/bbolt"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/windvane-dev/windvane/reconcile/api"
)

func TestABackupRestoresIntoEitherStoreWithNothingToDo(t *testing.T) {
	s := newScenario(t)
	s.encrypt("secrets/db.yaml", "password: the-password\n")
	s.write(shop())
	s.push(files{
		"infra/net/main.tf": markedModule, "infra/dns/main.tf": "terraform {\n backend \"local\" {}\n}\n" + markedModule,
		"apps/shop/a.yaml": configMap("a", "${{ stacks.net.id }}"),
		"clusters/cluster.yaml": cluster(`stacks:
  net: {module: infra/net, inputs: {marks: SCRATCH, note: "${{ secrets.db.password }}"}}
  dns: {module: infra/dns, inputs: {marks: SCRATCH}, workspace: blue}`),
	})
	s.serve()
	s.await(api.Ready)
	s.windvane(0, "pause", s.name, "--app", "shop", "--by", "on-call")
	file := filepath.Join(s.dir, "backup.age")
	s.windvane(0, "backup", file)
	sealed, err := os.ReadFile(file)
	require.NoError(t, err)
	assert.True(t, strings.HasPrefix(string(sealed), "age-encryption.org/v1"))
	s.stop(syscall.SIGKILL)

	require.NoError(t, os.RemoveAll(s.state))
	s.windvane(0, "restore", file, "--state-dir", s.state)
	assert.Equal(t, "No changes.\n", s.windvane(0, "plan", "--exit-code", "--state-dir", s.state))

	// From the laptop into a cluster, where the state is in OpenTofu's kubernetes backend.
	home := s.newHome("home")
	s.windvane(0, "backup", file, "--state-dir", s.state)
	s.windvane(0, append([]string{"restore", file}, inHome(home)...)...)
	r := s.newReplicas(home)
	r.add()
	assert.Equal(t, api.Paused, s.await(api.Ready).Apps["shop"].Phase)
	assert.Contains(t, s.windvane(0, "history", s.name), "by on-call")
	s.edit("clusters/cluster.yaml", "inputs: {marks: SCRATCH}", "inputs: {marks: SCRATCH, note: moved}")
	s.push(nil)
	s.windvane(0, "sync", "--wait")
	for _, secret := range s.secretsIn(home, client.MatchingLabels{}) {
		for _, value := range secret.Data {
			assert.NotContains(t, string(value), "the-password")
		}
	}

	// And back.
	s.windvane(0, "backup", file)
	r.end(r.running[0], syscall.SIGTERM)
	assert.Equal(t, "No changes.\n", s.windvane(0, append([]string{"plan", "--exit-code"}, inHome(home)...)...))
	require.NoError(t, os.Remove(filepath.Join(s.state, "store.db")), "the older states stay, and must give way")
	s.windvane(0, "restore", file, "--state-dir", s.state)
	assert.Equal(t, "No changes.\n", s.windvane(0, "plan", "--exit-code", "--state-dir", s.state))
	assert.Equal(t, []string{"create", "create"}, s.marks())
}

func TestAnOldBackupBuildsNothingTwice(t *testing.T) {
	s := newScenario(t)
	s.stall("")
	s.awaitThat("the journal", func(c api.Cluster) bool { return strings.Contains(c.Stacks["net"].Progress, "terraform_data.late") })
	during, after := filepath.Join(s.dir, "during.age"), filepath.Join(s.dir, "after.age")
	s.windvane(0, "backup", during)
	s.unstall()
	s.await(api.Ready)
	s.windvane(0, "backup", after)
	s.stop(syscall.SIGTERM)
	s.edit("infra/net/main.tf", "count = 5", "count = 6")
	s.push(nil)

	for file, want := range map[string]string{during: "Its log shows these created: [terraform_data.early[", after: "and this plan would create [terraform_data.early[5]]"} {
		require.NoError(t, os.RemoveAll(s.state))
		s.windvane(0, "restore", file, "--state-dir", s.state)
		assert.Contains(t, s.once(api.AwaitingApproval).Held[0].Steps[0].Reason, want)
	}
	assert.ElementsMatch(t, fiveEarly, s.marks())
}

func TestARestoredStackIsWatchedUntilItsClusterHasCaughtUp(t *testing.T) {
	s := newScenario(t)
	s.write(stackRepo())
	s.edit("clusters/cluster.yaml", "  stacks:", "  after: {clusters: [NAME-staging], soak: 1h}\n  stacks:")
	s.push(files{"clusters/staging.yaml": definition("Cluster", "NAME-staging", "vars: {}")})
	s.serve()
	s.windvane(0, "sync", "--wait", "--now")
	file := filepath.Join(s.dir, "backup.age")
	s.windvane(0, "backup", file)
	s.stop(syscall.SIGTERM)
	s.push(files{"infra/net/more.tf": `resource "terraform_data" "more" {}`})

	require.NoError(t, os.RemoveAll(s.state))
	s.windvane(0, "restore", file, "--state-dir", s.state)
	assert.Equal(t, api.Ready, s.once(api.Waiting).Stacks["net"].Phase, "its plan at the old commit is empty")
	s.serve()
	assert.Contains(t, s.windvane(3, "sync", "--wait", "--now"), "the state is from a backup")
}

const stackPlanned = `reconciles_total{cluster="NAME",kind="stack",phase="Ready"} 1`

func TestARestoredStackMayCreateOnceItHasBeenPlannedAtTheNewestCommit(t *testing.T) {
	s := newScenario(t)
	s.push(stackRepo())
	s.once(api.Ready)
	file := filepath.Join(s.dir, "backup.age")
	s.windvane(0, "backup", file, "--state-dir", s.state)
	s.push(files{"README.md": "Nothing reads this."})
	require.NoError(t, os.RemoveAll(s.state))
	s.windvane(0, "restore", file, "--state-dir", s.state)
	s.serve()
	s.awaitSeries(stackPlanned)
	before := s.await(api.Ready).Stacks["net"].Resources

	s.push(files{"infra/net/more.tf": `resource "terraform_data" "more" {}`})

	assert.Equal(t, before+1, s.await(api.Ready).Stacks["net"].Resources)
}

func TestRestoreLosesNothing(t *testing.T) {
	s := newScenario(t)
	s.push(shop())
	s.once(api.Ready)
	file, fresh, database := filepath.Join(s.dir, "backup.age"), filepath.Join(s.dir, "fresh"), filepath.Join(s.state, "store.db")
	assert.Contains(t, s.windvane(1, "backup", file, "--state-dir", fresh), "has no store")
	s.windvane(0, "backup", file, "--state-dir", s.state)
	read := func(name string) string {
		content, err := os.ReadFile(name)
		require.NoError(t, err)
		return string(content)
	}

	before := read(database)
	assert.Contains(t, s.windvane(1, "restore", file, "--state-dir", s.state), "it has a store already")
	assert.Equal(t, before, read(database))
	assert.Contains(t, s.windvane(1, "restore", s.saveFile("cut.age", read(file)[:len(read(file))-1]), "--state-dir", fresh), "it is no whole backup")
	otherKey, _ := s.newAgeKey("other.key")
	s.setenv("SOPS_AGE_KEY_FILE", otherKey)
	assert.Contains(t, s.windvane(1, "restore", file, "--state-dir", fresh), "an age key that SOPS_AGE_KEY_FILE lacks")
	assert.NoDirExists(t, fresh)
	s.setenv("SOPS_AGE_KEY_FILE", "")
	s.serve("--state-dir", fresh, "--status-branch", "")
	assert.Contains(t, s.windvane(1, "backup", file), "need an age key that is not kept beside what it seals")
	s.setenv("WINDVANE_SERVER", "")
	assert.Contains(t, s.windvane(1, "backup", file, "--state-dir", fresh), "Name that daemon with --server")
	s.stop(syscall.SIGTERM)
	s.setenv("SOPS_AGE_KEY_FILE", filepath.Join(s.dir, "age.key"))
	login := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<h1>Log in</h1>") }))
	defer login.Close()
	assert.Contains(t, s.windvane(1, "backup", file, "--server", login.URL), "is no backup")

	// A store of a newer format, of either kind.
	const newer = `{"format": 2}`
	db, err := bbolt.Open(database, 0o600, nil)
	require.NoError(t, err)
	require.NoError(t, db.Update(func(tx *bbolt.Tx) error { return tx.Bucket([]byte("windvane")).Put([]byte("header"), []byte(newer)) }))
	require.NoError(t, db.Close())
	home := s.newHome("home")
	s.windvane(0, append([]string{"restore", file}, inHome(home)...)...)
	header := s.secretsIn(home, client.MatchingLabels{"windvane.dev/store-topic": "header"})[0]
	header.Data["value"] = []byte(newer)
	require.NoError(t, admin.Update(t.Context(), &header))

	before, secrets := read(database), s.secretsIn(home, client.MatchingLabels{})
	for _, place := range [][]string{{"--state-dir", s.state}, inHome(home)} {
		for _, command := range [][]string{{"run", "--repo", s.repo, "--listen", "127.0.0.1:0"}, {"restore", file}, {"backup", file}, {"plan"}} {
			assert.Contains(t, s.windvane(1, slices.Concat(command, place)...), "it has format 2, and this Windvane reads up to 1")
		}
	}
	assert.Equal(t, before, read(database))
	assert.Equal(t, secrets, s.secretsIn(home, client.MatchingLabels{}))
}
