package test

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/windvane-dev/windvane/reconcile/api"
)

// stallingModule makes five resources, and then one more that waits for the test.
const stallingModule = `
resource "terraform_data" "early" {
  count = 5
  provisioner "local-exec" { command = "echo early${count.index} >> SCRATCH/marks" }
}
resource "terraform_data" "late" {
  depends_on = [terraform_data.early]
  provisioner "local-exec" {
    command = "touch SCRATCH/stalled; while [ -d SCRATCH -a ! -e SCRATCH/go ]; do sleep 0.05; done"
  }
}
`

var fiveEarly = []string{"early0", "early1", "early2", "early3", "early4"}

// stall starts a daemon, and returns once its apply of stallingModule waits.
func (s *scenario) stall(moreOfTheModule string) {
	s.logTofu()
	s.push(files{
		"infra/net/main.tf":     stallingModule + moreOfTheModule,
		"clusters/cluster.yaml": definition("Cluster", "NAME", "stacks: {net: {module: infra/net}}"),
	})
	s.serve()
	s.eventually("the apply to stall", func() bool {
		_, err := os.Stat(filepath.Join(s.scratch, "stalled"))
		return err == nil
	})
}

func (s *scenario) unstall() {
	require.NoError(s, os.WriteFile(filepath.Join(s.scratch, "go"), nil, 0o600))
}

// lastTofu is the process of the OpenTofu that the scenario's daemon started last.
func (s *scenario) lastTofu() int {
	text, err := os.ReadFile(filepath.Join(s.dir, "tofu.log.pid"))
	require.NoError(s, err)
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	require.NoError(s, err)
	return pid
}

// killTofu also kills its provisioners, which are in its process group.
func (s *scenario) killTofu() { require.NoError(s, syscall.Kill(-s.lastTofu(), syscall.SIGKILL)) }

func TestSIGTERMInterruptsAnApplyAndWaitsForItsState(t *testing.T) {
	s := newScenario(t)
	s.stall("")

	s.stop(syscall.SIGTERM)
	s.unstall()

	held := s.once(api.AwaitingApproval).Held
	require.Equal(t, []string{"replace terraform_data.late"}, addresses(held))
	assert.Contains(t, held[0].Steps[0].Reason, "tainted")
	s.approveByTrailer(held...)
	assert.Equal(t, 6, s.once(api.Ready).Stacks["net"].Resources)
	assert.ElementsMatch(t, fiveEarly, s.marks())
}

func TestAnApplyOutlivesAKilledDaemon(t *testing.T) {
	s := newScenario(t)
	s.stall("")

	s.stop(syscall.SIGKILL)
	s.serve()
	s.awaitThat("the new daemon to wait", func(c api.Cluster) bool { return c.Phase == api.Progressing })
	s.unstall()

	assert.Equal(t, 6, s.await(api.Ready).Stacks["net"].Resources)
	assert.ElementsMatch(t, fiveEarly, s.marks())
}

func TestAKilledOpenTofuHoldsItsStackWithWhatItMade(t *testing.T) {
	s := newScenario(t)
	s.stall("")
	journals, err := filepath.Glob(filepath.Join(s.state, "stacks", "*", "journal"))
	require.NoError(t, err)
	s.eventually("the journal", func() bool {
		text, _ := os.ReadFile(journals[0])
		return strings.Contains(string(text), "terraform_data.late")
	})

	s.killTofu()
	s.unstall()

	held := s.await(api.AwaitingApproval).Held
	for i := range 5 {
		assert.Contains(t, held[0].Steps[0].Reason, "terraform_data.early["+strconv.Itoa(i)+"]=")
	}
	assert.Contains(t, held[0].Steps[0].Reason, "under way: [terraform_data.late]")
	assert.ElementsMatch(t, fiveEarly, s.marks())

	s.stop(syscall.SIGTERM)
	assert.Equal(t, held[0].ID, s.once(api.AwaitingApproval).Held[0].ID)
	s.approveByTrailer(held...)
	assert.Equal(t, 6, s.once(api.Ready).Stacks["net"].Resources)
}
