package test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/windvane-dev/windvane/reconcile/api"
)

func TestHistorySaysWhatWasDoneAndWhoApprovedIt(t *testing.T) {
	s := newScenario(t)
	s.encrypt("secrets/db.yaml", "password: the-password\n")
	s.write(shop())
	s.push(files{"apps/shop/volume.yaml": volumeClaim + secret("db", "${{ secrets.db.password }}"), "clusters/shop.yaml": app("shop", "wait: false")})
	s.serve("--resync", "1s")
	s.await(api.Ready)
	changed := s.pushValue("changed")
	s.await(api.Ready)
	s.push(files{"apps/shop/c.yaml": configMap("Not_A_Name", "x")})
	s.await(api.Failed)
	s.remove("apps/shop/c.yaml", "apps/shop/volume.yaml")
	s.push(nil)
	held := s.await(api.AwaitingApproval).Held[0]

	// A restart and a resync hold the same steps again, which is no news.
	s.stop(syscall.SIGKILL)
	s.serveWatching()
	s.windvane(3, "sync", "--wait")
	assert.Equal(t, held.Since, s.await(api.AwaitingApproval).Held[0].Since)
	s.windvane(0, "approve", s.name, held.ID, "--by", "on-call")
	s.await(api.Ready)
	s.patch("someone", "ConfigMap", "a", `{"data": {"value": "by hand"}}`)

	var entries []api.HistoryEntry
	s.eventually("the repair", func() bool {
		// Decoding into an entry would keep the fields that the next one lacks.
		entries = nil
		require.NoError(t, json.Unmarshal([]byte(s.windvane(0, "history", s.name, "--app", "shop", "-o", "json")), &entries))
		return entries[0].Event == api.HistoryRepaired
	})
	var story []string
	for _, entry := range entries {
		story = append(story, strings.Join(strings.Fields(fmt.Sprint(entry.Event, " ", entry.HoldID, " ", entry.Way, " ", entry.By)), " "))
	}
	require.Equal(t, []string{"repaired", "applied " + held.ID, "approved " + held.ID + " api on-call", "held " + held.ID, "failed", "applied", "applied"}, story)
	assert.Equal(t, changed, entries[5].Revision)
	assert.Regexp(t, `(?s)update ConfigMap/\w+/a.*-  value: one.*\+  value: changed`, s.windvane(0, "history", s.name, fmt.Sprint(entries[5].ID)))
	assert.Contains(t, s.windvane(1, "history", s.name, "99"), "has no entry 99")
	s.requireHidden("the-password")
}

func TestAPipelineWaitsForItsCommit(t *testing.T) {
	s := newScenario(t)
	s.write(twoClusters("after: {clusters: [NAME], soak: 2s}"))
	s.push(files{"clusters/edge.yaml": definition("Cluster", "NAME-edge", "connect: {context: envtest}", `follow: {tag: "release-*"}`)})
	s.serve("--interval", "1h")
	wait := func(code int, revision string, args ...string) string {
		return s.windvane(code, append([]string{"sync", "--wait", "--revision", revision}, args...)...)
	}

	mine := s.pushValue("mine")
	s.push(files{"README.md": "Someone else's commit."})
	wait(0, mine)
	assert.Equal(t, "mine", s.value(prod+"/a"), "through the soak, and without the cluster that follows tags")
	wait(3, mine, s.expand("NAME-edge"))

	wait(1, s.push(files{"apps/shop/c.yaml": configMap("Not_A_Name", "x")}))
	wait(3, s.git("rev-parse", "HEAD"), s.expand(prod))
	wait(0, mine)
	assert.Contains(t, wait(3, strings.Repeat("a", 40), "--timeout", "500ms"), "Gave up waiting")
	assert.Contains(t, wait(1, "main"), "not a commit's full hash")
	assert.Contains(t, wait(1, ""), "--revision takes")
}

func TestStatusWatchPrintsEachChange(t *testing.T) {
	s := newScenario(t)
	s.push(shop())
	s.serve()
	s.await(api.Ready)
	watch := exec.CommandContext(t.Context(), binary, "status", s.name, "--watch", "-o", "json")
	watch.Env = s.env
	out, err := watch.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, watch.Start())
	lines := bufio.NewScanner(out)
	next := func() api.Phase {
		var status api.Status
		require.True(t, lines.Scan())
		require.NoError(t, json.Unmarshal(lines.Bytes(), &status))
		return append(status.Clusters, api.Cluster{})[0].Phase
	}

	assert.Equal(t, api.Ready, next())
	s.windvane(0, "pause", s.name)
	assert.Equal(t, api.Paused, next())
	address := strings.TrimPrefix(s.daemon.URL, "http://")
	s.stop(syscall.SIGTERM)
	s.serve("--listen", address)
	s.windvane(0, "resume", s.name)
	for next() != api.Ready {
	}

	require.NoError(t, watch.Process.Signal(syscall.SIGINT))
	assert.NoError(t, watch.Wait())
}

func TestAWaitForHealthShowsItsProgressOutsideGit(t *testing.T) {
	s := newScenario(t)
	s.push(web())
	s.serve()

	s.eventually("its progress", func() bool {
		return strings.Contains(s.windvane(0, "status"), s.expand("1 of 2 healthy; Deployment/NAME/web: "))
	})
	assert.Empty(t, s.statusFile(s.name).Apps["web"].Progress)

	s.playKubelet()
	assert.Empty(t, s.await(api.Ready).Apps["web"].Progress)
}
