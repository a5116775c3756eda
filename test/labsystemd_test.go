//go:build slow

package test

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/windvane-dev/windvane/reconcile/api"
	"github.com/windvane-dev/windvane/test/internal/bed"
	"github.com/windvane-dev/windvane/test/internal/lab"
)

// rentingModule asks a URL once for each thing that it makes.
const rentingModule = `
variable "url" {}
variable "things" {}

resource "terraform_data" "thing" {
  count = var.things
  provisioner "local-exec" {
    command = "curl --fail --silent --show-error ${var.url}"
  }
}
`

func TestLabTheInstallGuideLeadsToSystemdAndBack(t *testing.T) {
	s, l := newScenario(t), lab.New(t)
	host := l.Host("one")
	t.Cleanup(func() {
		if t.Failed() {
			journal, _ := host.Run("journalctl --unit windvane")
			t.Log(journal)
		}
	})
	tofu, err := bed.Tool("tofu")
	require.NoError(t, err)
	var (
		made  atomic.Int32
		stall sync.RWMutex
	)
	mux := http.NewServeMux()
	mux.Handle("/origin.git/", s.gitHandler(&httpsGit{}))
	mux.HandleFunc("/rent", func(http.ResponseWriter, *http.Request) {
		made.Add(1)
		stall.RLock()
		defer stall.RUnlock()
	})
	unit := filepath.Join(bed.Root(), "templates", "install", "systemd")
	for name, file := range map[string]string{
		"windvane": binary, "tofu": tofu, "age.key": filepath.Join(s.dir, "age.key"), "git-token": filepath.Join(s.dir, "git-token"),
		"windvane.service": filepath.Join(unit, "windvane.service"), "windvane.env": filepath.Join(unit, "windvane.env"),
	} {
		mux.HandleFunc("/"+name, func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, file) })
	}
	server := l.Serve(mux)
	enter := func(commands string) string {
		t.Helper()
		return labSSH(t, l, host, "admin", "set -euo pipefail\nexport PATH=~/windvane:$PATH REPO="+server+"/origin.git\n"+
			"export SOPS_AGE_KEY_FILE=~/.config/windvane/age.key WINDVANE_{API_TOKEN_FILE=$HOME/.config/windvane/api,GIT_TOKEN_FILE=$HOME/.config/windvane/git}-token\n"+commands)
	}
	follow := func(heading string) { enter(strings.Join(s.guideBlocks(bed.Root(), heading, "sh"), "")) }
	want := func(things int) {
		s.push(files{"infra/net/main.tf": rentingModule, "clusters/cluster.yaml": definition("Cluster", "NAME",
			fmt.Sprintf("stacks:\n  net:\n    module: infra/net\n    inputs: {url: %q, things: %d}", server+"/rent", things))})
	}
	requireMade := func(things int) {
		t.Helper()
		s.awaitPublished(s.name)
		require.Equal(t, things, s.statusFile(s.name).Stacks["net"].Resources)
		require.EqualValues(t, things, made.Load())
	}

	enter(fmt.Sprintf(`sudo mkdir -p /etc/ssl/certs; echo '%s' | sudo tee --append /etc/ssl/certs/ca-certificates.crt
		get() { curl --fail --silent --show-error --create-dirs --output "$1" "%s/${1##*/}"; }
		for file in windvane/{windvane,tofu,templates/install/systemd/windvane.{service,env}} .config/windvane/{age.key,git-token}; do get "$file"; done
		chmod +x windvane/{windvane,tofu}; sudo mv windvane/tofu /usr/local/bin; echo %s >"$WINDVANE_API_TOKEN_FILE"`, l.CA, server, apiToken))
	want(1)
	enter(`windvane run --repo "$REPO" --once`)
	requireMade(1)

	follow("From a terminal")
	want(1)
	follow("With systemd")
	requireMade(1)
	// A restored stack is Ready at once, but may create nothing until a plan has shown that it lacks nothing.
	s.eventually("its first plan", func() bool {
		return strings.Contains(enter("curl --fail --silent http://127.0.0.1:9620/metrics"), s.expand("windvane_"+stackPlanned))
	})
	assert.Regexp(t, s.name+" +"+string(api.Ready), enter("windvane status"))

	// The apply outlives the daemon, and the next one takes its result.
	stall.Lock()
	release := sync.OnceFunc(stall.Unlock)
	defer release()
	want(2)
	enter("sudo systemctl restart windvane")
	s.eventually("the apply to begin", func() bool { return made.Load() == 2 })
	enter("sudo systemctl kill --kill-whom main --signal KILL windvane")
	s.eventually("another daemon", func() bool {
		return enter("systemctl show --property NRestarts --property SubState --value windvane") == "1\nrunning\n"
	})
	release()
	requireMade(2)

	host.Kill()
	want(3)
	host.Start()
	requireMade(3)

	follow("From systemd")
	want(3)
	follow("Back to a terminal")
	requireMade(3)
}
