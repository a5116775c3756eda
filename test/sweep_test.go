package test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"html"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/windvane-dev/windvane/reconcile/api"
	"github.com/windvane-dev/windvane/test/internal/bed"
	"github.com/windvane-dev/windvane/test/internal/forges"
)

// stem is at both ends of every marker, so that a search for it finds half of one too.
const stem = "zqxjvkw"

// marker is a secret that says what kind it is.
func marker(kind string) string { return stem + kind + stem }

// awkward is a marker that every syntax has to quote or escape.
func awkward(kind string) string { return stem + kind + ` "it's" <a&b> \n 100% é: #{$x} ` + stem }

// manyLines is a marker in the shape of a key file.
func manyLines(kind string) string {
	return "-----BEGIN " + marker(kind) + "\n" + awkward(kind) + "\n\t" + marker(kind+"end") + "\n"
}

// inJSON is also good YAML.
func inJSON[T any](value T) string {
	encoded, _ := json.Marshal(value) // tests give it only what encodes
	return string(encoded)
}

// tofuWrapper notes the arguments of OpenTofu and of what started it, its environment, and each plan file.
const tofuWrapper = `#!/bin/sh
{ ps -ww -o args= -p $PPID; echo "$@"; } >> SCRATCH/arguments
env >> SCRATCH/environment
for argument; do
  case $1:$argument in show:/*/plan) cp "$argument" SCRATCH/plan-$$ ;; esac
done
exec tofu "$@"
`

// sweep is a scenario on a forge, with every outlet of the daemon switched on and watched.
type sweep struct {
	hosted
	receivers []*receiver
	pulls     []*pull
	seen      places
	// own are the daemon's secrets, which OpenTofu must not get. others are more that have no stem.
	own, others []string
}

func newSweep(t *testing.T) *sweep {
	s := &sweep{hosted: newHosted(t, forges.NewGitHub), seen: places{}}
	s.receivers = []*receiver{s.receive("WINDVANE_SLACK_URL", ""), s.receive("WINDVANE_NOTIFY_URL", marker("notify"))}
	s.setenv("WINDVANE_NOTIFY_SECRET", marker("notify"))
	s.setenv("WINDVANE_WEBHOOK_SECRET", marker("webhook"))
	s.setenv("WINDVANE_LOG_LEVEL", "debug")
	s.setenv("WINDVANE_TOFU", s.saveFile("tofu", s.expand(tofuWrapper)))
	require.NoError(t, os.Chmod(s.getenv("WINDVANE_TOFU"), 0o700))
	key, err := os.ReadFile(s.getenv("SOPS_AGE_KEY_FILE"))
	require.NoError(t, err)
	_, ageKey, _ := strings.Cut(strings.TrimSpace(string(key)), "AGE-SECRET-KEY-")
	s.setenv("SOPS_AGE_KEY", string(key))
	s.own = []string{ageKey, apiToken, s.site.Options().Token, marker("notify"), marker("webhook"), "the-secret-path"}
	return s
}

// plan opens a pull request with what has been written, and waits for its plan to say something.
func (s *sweep) plan(branch, says string) *pull {
	s.Helper()
	p := s.propose(forges.Author, branch, nil)
	p.await("plan", says)
	s.pulls = append(s.pulls, p)
	return p
}

// awaitFailures waits for units, such as "app/shop", to fail with a message that has some text.
// That is the proof that a layer has been driven to fail with a secret in hand.
func (s *sweep) awaitFailures(want map[string]string) {
	s.Helper()
	got := map[string]string{}
	s.awaitThat("the units to fail", func(c api.Cluster) bool {
		for name, unit := range c.Units() {
			if want[name] != "" && unit.Phase == api.Failed {
				got[name] = unit.Message
			}
		}
		return len(got) == len(want)
	})
	for name, message := range got {
		assert.Contains(s, message, want[name], name)
	}
}

func (s *sweep) note(place, text string) {
	if !strings.Contains(s.seen[place], text) {
		s.seen[place] += text + "\n"
	}
}

var pageLink = regexp.MustCompile(`href="(/clusters/[^"#]*)`)

// look notes all that a running daemon shows now: every page that can be reached by links, and the API.
func (s *sweep) look() {
	s.Helper()
	session := s.sessionCookie()
	for paths, i := []string{"/", "/sign-in"}, 0; i < len(paths); i++ {
		page := s.askPage(paths[i], nil, "Cookie", session.Name+"="+session.Value)
		s.note("the page "+paths[i], fmt.Sprint(page.header, page.body))
		for _, link := range pageLink.FindAllStringSubmatch(page.body, -1) {
			if path := html.UnescapeString(link[1]); !slices.Contains(paths, path) {
				paths = append(paths, path)
			}
		}
	}
	require.Contains(s, s.seen, s.expand("the page /clusters/NAME/logs"))

	routes := []string{"GET status", "POST sync", "GET revisions/" + s.git("rev-parse", "HEAD")}
	for _, c := range s.status().Clusters {
		routes = append(routes, "GET clusters/"+c.Name+"/history?limit=1000", "GET clusters/"+c.Name+"/logs")
	}
	for _, route := range routes {
		method, path, _ := strings.Cut(route, " ")
		code, body := s.httpDo(method, "/api/v1/"+path, http.Header{"Authorization": {"Bearer " + apiToken}})
		require.Equal(s, http.StatusOK, code, body)
		s.note(route, body)
	}
	for _, route := range []string{"/metrics", "/healthz", "/readyz"} {
		s.note(route, s.httpGet(route))
	}
	s.windvane(0, "status", s.name)
}

// finish stops the daemon, since a variables file is plaintext while OpenTofu runs, and searches everything.
func (s *sweep) finish() {
	s.Helper()
	s.look()
	s.windvane(0, "history", s.name)
	s.windvane(0, "logs", s.name)
	s.noteBackup()
	s.eventually("a notification", func() bool { return len(received[json.RawMessage](s.scenario, s.receivers[1], 1)) > 0 })
	s.stop(syscall.SIGTERM)

	s.noteForge()
	s.noteCluster()
	for _, r := range s.receivers {
		s.note("the notifications", inJSON(received[json.RawMessage](s.scenario, r, 1)))
	}
	written, err := filepath.Glob(filepath.Join(s.scratch, "*"))
	require.NoError(s, err)
	for _, name := range written {
		content, _ := os.ReadFile(name) // a folder has none
		s.seen["OpenTofu's "+filepath.Base(name)] = string(content)
	}
	assert.Empty(s, places{"OpenTofu's environment": s.seen["OpenTofu's environment"]}.find(s.own...))
	delete(s.seen, "OpenTofu's environment")

	secrets := slices.Concat([]string{stem, strings.ToUpper(stem)}, s.own, s.others)
	if found := append(s.seen.find(secrets...), s.traces().find(secrets...)...); found != nil {
		assert.Fail(s, "a secret has leaked", strings.Join(found, "\n"))
	}
}

// noteBackup also opens it, as one who has the age key and not the store's would.
func (s *sweep) noteBackup() {
	sealed, err := api.Client{Server: s.daemon.URL, Token: apiToken}.Backup(s.Context())
	require.NoError(s, err)
	compressed, err := s.keyring().Open(sealed)
	require.NoError(s, err)
	reader, err := gzip.NewReader(bytes.NewReader(compressed))
	require.NoError(s, err)
	plain, err := io.ReadAll(reader)
	require.NoError(s, err)
	s.seen["a backup"], s.seen["an opened backup"] = string(sealed), string(plain)
}

// noteForge also brings the status branch to where [scenario.traces] looks for it.
func (s *sweep) noteForge() {
	_, err := bed.Run(s.origin, s.env, "git", "fetch", s.site.PushURL(forges.Author), "windvane/status:windvane/status")
	require.NoError(s, err)
	for _, p := range s.pulls {
		s.note("the comments", inJSON(s.site.Notes(p.number)))
	}
	for _, revision := range strings.Fields(s.git("rev-list", "--all")) {
		s.note("the commit statuses", inJSON(s.site.Statuses(revision)))
	}
}

func (s *sweep) noteCluster() {
	var events corev1.EventList
	require.NoError(s, admin.List(s.Context(), &events, client.MatchingFields{"source": "windvane"}))
	s.seen["the Events"] = inJSON(slices.DeleteFunc(events.Items, func(e corev1.Event) bool { return e.Namespace != s.name }))
	var inventories corev1.ConfigMapList
	require.NoError(s, admin.List(s.Context(), &inventories, client.InNamespace("windvane-system")))
	s.seen["the inventory"] = inJSON(inventories.Items)
}

// ownApp is on the scenario's cluster alone.
func ownApp(name string, spec ...string) string {
	return definition("App", name, append([]string{"clusters: [NAME]", "namespace: NAME"}, spec...)...)
}

// awaitFailureOf returns the message of another cluster than the scenario's.
func (s *sweep) awaitFailureOf(cluster string) (message string) {
	s.Helper()
	s.eventually(cluster+" to fail", func() bool {
		for _, c := range s.status().Clusters {
			if c.Name == cluster && c.Phase == api.Failed {
				message = c.Message
			}
		}
		return message != ""
	})
	return message
}
