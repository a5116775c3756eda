package test

import (
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/windvane-dev/windvane/reconcile/api"
)

func TestALostStateDirBuildsNothingTwiceAndPrunesNothing(t *testing.T) {
	e := newEstate(newScenario(t), *seed)
	e.commit()
	e.serve()
	e.audit()
	saved := e.saveFile("saved.tfstate", e.windvane(0, "state", e.name, "servers", "pull"))
	e.stop(syscall.SIGKILL)
	require.NoError(t, os.RemoveAll(e.state))

	// The first run on the new machine meets a typo, and so pushes a status with no stacks in it.
	e.edit("clusters/cluster.yaml", "connect:", "conect:")
	e.push(nil)
	assert.Empty(t, e.once(api.Failed).Stacks)

	e.changeApps()
	e.commit()
	refused := e.once(api.Failed)
	assert.Contains(t, refused.Message, "--take-over")
	require.Len(t, refused.Held, 1)
	assert.Contains(t, refused.Held[0].Steps[0].Reason, "the stack had 3 resources, and its state is missing or empty")

	e.serve("--take-over")
	e.await(api.AwaitingApproval)
	e.windvane(0, "state", e.name, "servers", "push", saved)
	e.audit()
}

func TestAStoreThatIsDeletedUnderItsDaemonIsPutBack(t *testing.T) {
	e := newEstate(newScenario(t), *seed)
	e.commit()
	e.serve()
	e.audit()

	require.NoError(t, os.Remove(filepath.Join(e.state, "store.db")))
	e.changeApps()
	e.changeStack()
	e.commit()
	e.eventually("the daemon to stop", e.daemon.Exited)
	assert.Contains(t, e.daemon.Log(), "store.db was deleted while it was in use, and has been put back")

	e.stop(syscall.SIGKILL)
	e.serve()
	e.audit()
}

func TestADamagedStoreIsRefusedAndABackupTakesItsPlace(t *testing.T) {
	s := newScenario(t)
	s.push(stackRepo())
	s.once(api.Ready)
	backup, database := filepath.Join(s.dir, "backup.age"), filepath.Join(s.state, "store.db")
	s.windvane(0, "backup", backup, "--state-dir", s.state)
	whole, err := os.ReadFile(database)
	require.NoError(t, err)

	page := os.Getpagesize()
	for how, content := range map[string][]byte{
		"cut within its first page": whole[:100],
		"cut after its first pages": whole[:3*page],
		"zeroed":                    make([]byte, len(whole)),
		"zeroed past its headers":   slices.Concat(whole[:2*page], make([]byte, len(whole)-2*page)),
	} {
		require.NoError(t, os.WriteFile(database, content, 0o600))
		assert.Regexp(t, `store.db is damaged .* Move it away, and run .windvane restore.`, s.windvane(1, "run", "--once", "--repo", s.repo, "--state-dir", s.state), how)
	}

	require.NoError(t, os.Rename(database, database+".damaged"))
	s.windvane(0, "restore", backup, "--state-dir", s.state)
	s.once(api.Ready)
	assert.Equal(t, []string{"create"}, s.marks())
}

func TestASecondDaemonOnAStateDirIsRefusedAndDisturbsNoApply(t *testing.T) {
	e := newEstate(newScenario(t), *seed)
	release := e.stallServers(0)
	e.commit()
	e.serve()
	e.eventually("the first servers", func() bool { return len(e.ledger()) == len(e.servers) })

	for _, args := range [][]string{{"--listen", "127.0.0.1:0"}, {"--once"}} {
		assert.Contains(t, e.windvane(1, append([]string{"run", "--repo", e.repo, "--state-dir", e.state}, args...)...), "another windvane is using it")
	}
	release()
	e.audit()
}

func TestRotatingTheAgeKeyInTheWrongOrderLosesNothing(t *testing.T) {
	e := newEstate(newScenario(t), *seed)
	e.commit()
	e.serve()
	e.audit()

	// The repo moves to a key that the daemon does not have yet.
	oldKey, err := os.ReadFile(e.getenv("SOPS_AGE_KEY_FILE"))
	require.NoError(t, err)
	var keyFile string
	keyFile, e.recipient = e.newAgeKey("new.key")
	e.encrypt("secrets/servers.yaml", "password: "+estatePassword+"\n")
	e.changeApps()
	e.commit()
	assert.Contains(t, e.await(api.Failed).Message, "secrets/servers.yaml")
	e.stop(syscall.SIGTERM)

	e.setenv("SOPS_AGE_KEY_FILE", keyFile)
	assert.Contains(t, e.windvane(1, "run", "--once", "--repo", e.repo, "--state-dir", e.state), "start once with the old and the new key")
	e.setenv("SOPS_AGE_KEY", string(oldKey))
	e.serve()
	e.stop(syscall.SIGKILL)

	e.setenv("SOPS_AGE_KEY", "")
	e.serve()
	e.audit()
}
