package test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	giteasdk "code.gitea.io/sdk/gitea"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/windvane-dev/windvane/gitsource/forge"
	"github.com/windvane-dev/windvane/reconcile/api"
	"github.com/windvane-dev/windvane/test/internal/forges"
)

func TestTheOnePlanCommentFollowsThePullRequestAndItsBase(t *testing.T) {
	s := newHosted(t, newGiteaSite)
	s.write(shop())
	s.start(files{"apps/shop/a.yaml": configMap("a", "one") + configMap("z", "last")})
	pr := s.propose(forges.Author, "change", files{"apps/shop/a.yaml": configMap("a", "mine") + configMap("z", "last")})
	pr.planned(forge.Success)
	id := pr.comments("plan")[0].ID

	s.push(files{"apps/shop/a.yaml": configMap("a", "one") + configMap("z", "theirs"), "apps/shop/c.yaml": configMap("c", "theirs")})
	s.await(api.Ready)
	pr.planned(forge.Success)
	assert.NotContains(t, pr.await("plan", "Windvane's plan: 1 to update\n"), "theirs", "a stale branch undoes nobody's work")

	pr.commit(files{"clusters/shop.yaml": app("shop", "wiat: true")})
	assert.Contains(t, pr.planned(forge.Failure), `clusters/shop.yaml:8: unknown field "wiat"`)
	assert.Contains(t, s.awaitMark(pr.head, "windvane/plan", forge.Failure).Description, "clusters/shop.yaml:8")

	pr.commit(files{"clusters/shop.yaml": app("shop"), "clusters/cluster.yaml": cluster("gate: none"), "apps/shop/c.yaml": configMap("c", "mine")})
	pr.await("plan", "both branches have changed apps/shop/c.yaml")
	s.awaitMark(pr.head, "windvane/plan", forge.Failure)

	s.stop(syscall.SIGKILL)
	pr.commit(files{"apps/shop/c.yaml": configMap("c", "theirs"), "apps/shop/volume.yaml": volumeClaim})
	s.serve()
	assert.Contains(t, pr.planned(forge.Success), s.expand("- `NAME`: `gate` goes from `destructive` to `none`"))
	require.Len(t, s.site.Notes(pr.number), 1)
	assert.Equal(t, id, pr.comments("plan")[0].ID)
	assert.Equal(t, "one", s.value("a"))

	s.site.DeleteNote(pr.number, id)
	s.site.Say(forges.Reviewer, pr.number, "/windvane plan")
	pr.planned(forge.Success)
	statuses := s.site.Statuses(pr.head)
	assert.Equal(t, slices.Compact(slices.Clone(statuses)), statuses, "no status is set twice")
}

// probeModule calls a server whenever it is planned.
const probeModule = `
variable "url" {}
variable "note" { default = "" }
data "terraform_remote_state" "probe" {
  backend = "http"
  config  = { address = "${var.url}/${var.note}", username = try(regex("^/as/(.*)", pathexpand("~"))[0], "") }
}
resource "terraform_data" "thing" { input = var.note }`

// probe is a server that each plan of probeModule calls.
type probe struct {
	url string
	// calls has the module's note and who made the plan: HOME is the one variable that a module can read by itself.
	calls chan string
	// stall makes every plan slow.
	stall *atomic.Bool
}

// serveProbe keeps a plan whose note starts with "slow" waiting until the scenario ends.
func (s *scenario) serveProbe() probe {
	p := probe{calls: make(chan string, 1000), stall: &atomic.Bool{}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user, _, _ := r.BasicAuth()
		if p.calls <- r.URL.Path[1:] + " as " + user; strings.HasPrefix(r.URL.Path, "/slow") || p.stall.Load() {
			select {
			case <-s.Context().Done():
			case <-r.Context().Done():
			}
		}
		fmt.Fprint(w, `{"version": 4, "serial": 1, "lineage": "probe", "outputs": {}}`)
	}))
	s.Cleanup(server.Close)
	p.url = server.URL
	return p
}

func (p probe) take() (calls []string) {
	for len(p.calls) > 0 {
		calls = append(calls, <-p.calls)
	}
	return slices.Compact(slices.Sorted(slices.Values(calls)))
}

func (p probe) stack(name, note string, fields ...string) string {
	return fmt.Sprintf("  %s: {module: infra/probe, inputs: {url: %q, note: %s}, %s}", name, p.url, note, strings.Join(fields, ", "))
}

func (p probe) repo(stacks ...string) files {
	return files{"infra/probe/main.tf": probeModule, "clusters/cluster.yaml": cluster(append([]string{"stacks:"}, stacks...)...)}
}

func TestAForkIsPlannedOnlyOnceAMaintainerAsksForThatCommit(t *testing.T) {
	s := newHosted(t, newGiteaSite)
	p := s.serveProbe()
	s.start(p.repo(p.stack("net", "main")))
	p.take()

	pr := s.propose(forges.Stranger, "gift", p.repo(p.stack("net", "first")))
	pr.await("plan", "/windvane plan "+pr.head)
	assert.Contains(t, s.awaitMark(pr.head, "windvane/plan", forge.Pending).Description, "/windvane plan")
	s.site.Say(forges.Stranger, pr.number, "/windvane plan")
	s.site.Say(forges.Reviewer, pr.number, "Do not run /windvane plan yet.")
	s.site.Say(forges.Reviewer, pr.number, "/windvane plan 0123456789")
	// This one's plan takes a round of all pull requests, in which those comments are read.
	s.propose(forges.Author, "later", files{"README.md": "Text."}).planned(forge.Success)

	// This is said of the first commit, and read only once there is a second.
	s.stop(syscall.SIGTERM)
	s.site.Say(forges.Reviewer, pr.number, "/windvane plan")
	pr.commit(p.repo(p.stack("net", "second")))
	s.serve()
	pr.await("plan", "/windvane plan "+pr.head)
	s.windvane(0, "sync", "--wait")
	assert.Subset(t, []string{"main as "}, p.take())

	s.site.Say(forges.Reviewer, pr.number, "/windvane plan\r\n\r\nIt looks harmless.")
	assert.Contains(t, pr.planned(forge.Success), "+input: second")

	pr.commit(p.repo(p.stack("net", "third")))
	pr.await("plan", "/windvane plan "+pr.head)
	assert.NotContains(t, p.take(), "third as ")

	s.stop(syscall.SIGTERM)
	pr.commit(p.repo(p.stack("net", "fourth")))
	s.site.Say(forges.Reviewer, pr.number, "/windvane plan "+pr.head)
	s.serve()
	assert.Contains(t, pr.planned(forge.Success), "+input: fourth", "a full hash leaves no doubt about the commit")
	assert.Len(t, pr.comments("plan"), 1)
}

func TestAnAuthorWithoutWriteAccessIsNotPlannedEvenFromABranchOfTheRepo(t *testing.T) {
	s := newHosted(t, newGiteaSite)
	s.start(shop())
	pr := &pull{s: s, role: forges.Author, branch: "left-behind"}
	s.git("branch", pr.branch)
	pr.commit(files{"apps/shop/a.yaml": configMap("a", "two")})
	opened, _, err := gitea.server.As(forges.Stranger).CreatePullRequest(path.Base(path.Dir(s.repo)), strings.TrimSuffix(path.Base(s.repo), ".git"),
		giteasdk.CreatePullRequestOption{Head: pr.branch, Base: "main", Title: "Use this branch"})
	require.NoError(t, err)
	pr.number = int(opened.Index)

	pr.await("plan", "Its author has no write access")
	s.awaitMark(pr.head, "windvane/plan", forge.Pending)

	s.site.Say(forges.Reviewer, pr.number, "/windvane plan")
	assert.Contains(t, pr.planned(forge.Success), "+  value: two")
}

func TestAPullRequestIsPlannedWithTheBasesReadOnlyCredentials(t *testing.T) {
	s := newHosted(t, forges.NewGitHub)
	p := s.serveProbe()
	const env, planEnv = "env: {HOME: /as/writer}", "planEnv: {HOME: /as/reader}"
	s.start(p.repo(p.stack("net", "main", env, planEnv), p.stack("dns", "untouched", env)))
	require.Equal(t, []string{"main as writer", "untouched as writer"}, p.take())

	pr := s.propose(forges.Author, "change", p.repo(p.stack("net", "changed", env), p.stack("dns", "untouched", env)))
	pr.planned(forge.Success)
	assert.Equal(t, []string{"changed as reader"}, p.take(), "it cannot do away with planEnv, and a stack that it leaves alone is not planned")

	pr.commit(p.repo(p.stack("dns", "untouched", env)))
	assert.Contains(t, pr.planned(forge.Success), "**delete** `terraform_data.thing`")
	assert.Equal(t, []string{"main as reader"}, p.take())
}

func TestPlansThatHangDelayNoApplyAndGiveWayToAPush(t *testing.T) {
	s := newHosted(t, forges.NewGitHub)
	p := s.serveProbe()
	s.start(p.repo(p.stack("net", "main")))
	slow := []string{p.stack("net", "slow")}
	for i := range 8 {
		slow = append(slow, p.stack(fmt.Sprint("more", i), "slow"))
	}
	pr := s.propose(forges.Author, "slow", p.repo(slow...))
	s.eventually("its plan to hang", func() bool { return slices.Contains(p.take(), "slow as ") })

	s.push(files{"infra/probe/more.tf": `resource "terraform_data" "more" {}`})
	assert.Equal(t, 2, s.await(api.Ready).Stacks["net"].Resources)

	pr.commit(p.repo(p.stack("net", "quick")))
	pr.planned(forge.Success)
}

func TestWithTrustedKeysAnUnsignedPullRequestIsNotPlanned(t *testing.T) {
	s := newHosted(t, forges.NewGitHub)
	s.start(shop(), "--trusted-keys", s.saveFile("keys", s.signWithSSH("trusted")))
	s.git("config", "commit.gpgSign", "false")
	pr := s.propose(forges.Author, "change", files{"apps/shop/a.yaml": configMap("a", "two")})
	pr.await("plan", "is not signed by a trusted key")

	s.git("config", "commit.gpgSign", "true")
	pr.commit(nil)
	pr.planned(forge.Success)
}

func TestAPlanOfAFolderOfTheRepoHasStatusesOfItsOwn(t *testing.T) {
	s := newHosted(t, forges.NewGitLab)
	s.write(shop())
	require.NoError(t, os.Mkdir(filepath.Join(s.work, "fleet"), 0o700))
	s.tool("mv", "apps", "clusters", "fleet")
	s.start(nil, "--path", "fleet")

	pr := s.propose(forges.Author, "change", files{"fleet/apps/shop/a.yaml": configMap("a", "two")})

	assert.Equal(t, "Plan: 1 to update.", s.awaitMark(pr.head, "windvane/plan/fleet", forge.Success).Description)
	s.awaitMark(s.git("rev-parse", "main"), "windvane/apply/fleet/NAME", forge.Success)
}

func TestAForgeOutageStopsNothingAndIsCaughtUpWith(t *testing.T) {
	s := newHosted(t, newGiteaSite)
	front := s.behindFront([]string{"data"})
	pr := s.proposeToDelete("data")
	pr.approve()

	front.inflict(answering(http.StatusBadGateway), everyRequest)
	pushed := s.pushValue("two")
	s.await(api.Ready)
	assert.Equal(t, "two", s.value("a"))
	s.eventually("the outage to show", func() bool { return strings.Contains(s.daemon.Log(), "commit statuses cannot be set") })
	assert.Contains(t, s.status().ForgeError, "502")
	pr.merge(forges.Merge)
	s.await(api.AwaitingApproval)

	front.mend()
	s.awaitGone("PersistentVolumeClaim", "data")
	pr.await("outcome", "✅ Applied")
	s.awaitMark(s.git("rev-parse", "HEAD"), "windvane/apply/NAME", forge.Success)
	s.awaitMark(pushed, "windvane/apply/NAME", forge.Success)
	s.eventually("the outage to end", func() bool { return s.status().ForgeError == "" })

	broken := s.pushValue("[")
	assert.Contains(t, s.awaitMark(broken, "windvane/apply/NAME", forge.Failure).Description, "apps/shop/a.yaml:")
}

func TestAStackThatIsBeingCheckedIsNotReadyAtACommitThatChangesIt(t *testing.T) {
	s := newScenario(t)
	p := s.serveProbe()
	first := s.push(p.repo(p.stack("net", "main")))
	s.once(api.Ready)
	p.take()
	p.stall.Store(true)
	s.serve()
	s.eventually("its check to hang", func() bool { return len(p.calls) > 0 })

	s.push(p.repo(p.stack("net", "changed")))

	status := s.awaitThat("the commit", func(api.Cluster) bool { return true })
	assert.Equal(t, []string{string(api.Progressing), first}, []string{string(status.Phase), status.AppliedRevision})
}

func TestAnAppsTokenGoesToNoOtherServer(t *testing.T) {
	s := newHosted(t, forges.NewGitHubApp)
	var credentials atomic.Pointer[string]
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		credentials.Store(new(r.Header.Get("Authorization")))
		w.WriteHeader(http.StatusNotFound)
	}))
	t.Cleanup(other.Close)

	s.start(files{"clusters/cluster.yaml": cluster(), "clusters/shop.yaml": app("shop", "source: {repo: '"+other.URL+"/shop.git', ref: v1}")})

	s.await(api.Failed)
	assert.Equal(t, new(""), credentials.Load())
}

func TestAPullRequestThatEndsAFollowShowsAllThatIsUnreleased(t *testing.T) {
	s := newHosted(t, forges.NewGitHub)
	s.withClaimsOnATag()
	s.pushValue("unreleased")

	pr := s.propose(forges.Author, "unfollow", files{"clusters/cluster.yaml": cluster()})

	assert.Contains(t, pr.planned(forge.Success), "+  value: unreleased")
}

func TestAPullRequestThatNothingMovesIsPlannedOnce(t *testing.T) {
	s := newHosted(t, forges.NewGitHub)
	s.start(shop())
	s.remove("clusters/shop.yaml")
	renamed := definition("App", "store", "selector: {}", "namespace: NAME", "path: apps/shop")
	s.propose(forges.Author, "rename", files{"clusters/store.yaml": renamed}).planned(forge.Success)

	// Each of these takes another round of all pull requests.
	for _, branch := range []string{"second", "third"} {
		s.propose(forges.Author, branch, files{branch + ".md": "Text."}).planned(forge.Success)
	}

	assert.Equal(t, 1, strings.Count(s.daemon.Log(), "msg=planned pull=1 "))
}
