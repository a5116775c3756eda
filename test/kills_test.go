package test

import (
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/windvane-dev/windvane/reconcile/api"
)

var (
	seed      = flag.Uint64("seed", 1, "what the random scenarios start from")
	kills     = flag.Int("kills", 6, "how often the daemon is killed")
	tofuKills = flag.Int("tofu-kills", 1, "how often OpenTofu is killed")
)

// phase is a part of the daemon's work. A kill comes at a random time after a random one of its first events.
type phase struct {
	name   string
	events int
	within time.Duration
}

var phases = []phase{
	{"fetch", 1, 60 * time.Millisecond},
	{"OpenTofu plan", 2, 200 * time.Millisecond},
	{"OpenTofu apply", 1, 600 * time.Millisecond},
	{"Kubernetes apply", 6, 15 * time.Millisecond},
	{"prune", 3, 15 * time.Millisecond},
	{"status push", 2, 60 * time.Millisecond},
}

// trap kills a process once, when it is set.
type trap struct {
	mu      sync.Mutex
	phase   string
	left    int
	delay   time.Duration
	process *os.Process
	// sprung is closed after the kill.
	sprung chan struct{}
}

func (t *trap) set(process *os.Process, phase string, event int, delay time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.process, t.phase, t.left, t.delay, t.sprung = process, phase, event, delay, nil
}

func (t *trap) see(phase string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if phase != t.phase {
		return
	}
	if t.left--; t.left < 0 {
		process, sprung := t.process, make(chan struct{})
		t.phase, t.sprung = "", sprung
		time.AfterFunc(t.delay, func() { _ = process.Kill(); close(sprung) })
	}
}

// fired waits for a kill that is due. With giveUp, none comes later.
func (t *trap) fired(giveUp bool) bool {
	t.mu.Lock()
	sprung := t.sprung
	if giveUp {
		t.phase = ""
	}
	t.mu.Unlock()
	if sprung != nil {
		<-sprung
	}
	return sprung != nil
}

// layTrap returns one that hears of each phase. It hears of OpenTofu's when listen is called.
func (s *scenario) layTrap() (t *trap, listen func()) {
	t = &trap{}
	front := s.serveHTTPSBehindFront()
	s.setenv("SSL_CERT_FILE", front.caFile)
	front.inflict(nil, func(r *http.Request) bool {
		if strings.Contains(r.URL.String(), "git-receive-pack") {
			t.see("status push")
		} else if r.Method == http.MethodPost {
			t.see("fetch")
		}
		return false
	})
	s.proxyAPI().refuseWhen(func(r *http.Request) bool {
		if r.Method == http.MethodDelete {
			t.see("prune")
		} else if r.Method != http.MethodGet && !r.URL.Query().Has("dryRun") {
			t.see("Kubernetes apply")
		}
		return false
	})
	commands := s.logTofu()
	return t, func() {
		for _, command := range commands() {
			if command == "apply" {
				t.see("OpenTofu apply")
			} else if slices.Contains([]string{"init", "plan", "show"}, command) {
				t.see("OpenTofu plan")
			}
		}
	}
}

// Half of the kills come while the daemon still makes up for the one before.
func TestADaemonThatIsKilledAtRandomLosesNothing(t *testing.T) {
	t.Parallel()
	const perEstate = 50
	for first := 0; first < *kills; first += perEstate {
		from := *seed + uint64(first/perEstate)
		t.Run(fmt.Sprint("seed ", from), func(t *testing.T) {
			e := newEstate(newScenario(t), from)
			trap, listen := e.layTrap()
			e.commit()
			e.serve()
			var round []int
			for killed, missed := 0, 0; killed < min(perEstate, *kills-first); {
				if len(round) == 0 {
					round = e.random.Perm(len(phases))
				}
				p := phases[round[0]]
				listen()
				trap.set(e.daemon.Process, p.name, e.random.IntN(p.events), time.Duration(e.random.Int64N(int64(p.within))))
				if e.changeApps(); strings.HasPrefix(p.name, "OpenTofu") || e.random.IntN(4) == 0 {
					e.changeStack()
				}
				e.commit()
				e.eventually("a kill in "+p.name, func() bool { listen(); return trap.fired(false) || e.settled() })
				if !trap.fired(true) {
					// What was to be pruned had never been applied.
					missed++
					require.Less(t, missed, perEstate, "no kill comes in %s", p.name)
					continue
				}
				e.stop(syscall.SIGKILL)
				e.serve()
				if killed, round = killed+1, round[1:]; e.random.IntN(2) == 0 {
					e.audit()
				}
			}
			e.audit()
			e.stop(syscall.SIGTERM)
			e.requireHidden(estatePassword)
		})
	}
}

func TestAnOpenTofuThatIsKilledAtRandomIsHeldWithAllThatItMade(t *testing.T) {
	e := newEstate(newScenario(t), *seed)
	e.logTofu()
	e.commit()
	e.serve()
	e.audit()
	for range *tofuKills {
		// OpenTofu makes ten at a time, so this has some that are done, some under way and some not begun.
		before, lines := slices.Clone(e.servers), len(e.ledger())+1+e.random.IntN(12)
		release := e.stallServers(lines)
		e.addServers(25)
		e.commit()
		e.eventually("some servers", func() bool { return len(e.ledger()) >= lines })
		e.killTofu()
		release()

		held := e.await(api.AwaitingApproval).Held
		reason := held[0].Steps[0].Reason
		made := slices.DeleteFunc(e.rented(), func(name string) bool { return slices.Contains(before, name) })
		require.NotEmpty(t, made)
		for _, name := range made {
			assert.Contains(t, reason, `terraform_data.server["`+name+`"]`)
		}

		// The operator deletes what the hold lists, gives up most of the new servers, and approves.
		ledger := slices.DeleteFunc(e.ledger(), func(line string) bool { return slices.Contains(made, line[1:]) })
		require.NoError(t, os.WriteFile(filepath.Join(e.scratch, "ledger"), []byte(strings.Join(ledger, "\n")+"\n"), 0o600))
		e.servers = e.servers[:len(before)+1]
		e.commit()
		e.windvane(0, "approve", e.name, e.await(api.AwaitingApproval).Held[0].ID)
		e.audit()
	}
}

func TestAProviderThatWasHalfUnpackedOrHasLeftTheCacheIsInstalledAgain(t *testing.T) {
	s := newScenario(t)
	s.mirrorNullProvider()
	// The real init runs, and its end is undone as far as a kill in mid-write would have left it.
	s.setenv("WINDVANE_TOFU", s.saveFile("tofu", `#!/bin/sh
[ "$1" = init ] || exec tofu "$@"
tofu "$@" && rm .terraform.lock.hcl && echo '{"ver' > "$TF_DATA_DIR/terraform.tfstate"
for provider in "$TF_PLUGIN_CACHE_DIR"/*/*/*/*/*/terraform-provider-null; do head -c 4096 "$provider" > half && cat half > "$provider"; done
kill -9 $$
`))
	require.NoError(t, os.Chmod(filepath.Join(s.dir, "tofu"), 0o700))
	s.push(files{"infra/net/main.tf": `resource "null_resource" "one" {}`, "clusters/cluster.yaml": definition("Cluster", "NAME", "stacks: {net: {module: infra/net}}")})
	assert.Contains(t, s.once(api.Failed).Message, "init failed")

	s.setenv("WINDVANE_TOFU", "")
	assert.Equal(t, 1, s.once(api.Ready).Stacks["net"].Resources)

	require.NoError(t, os.RemoveAll(filepath.Join(s.state, "cache")))
	assert.Equal(t, 1, s.once(api.Ready).Stacks["net"].Resources)
}
