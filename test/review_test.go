package test

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/windvane-dev/windvane/gitsource/forge"
	"github.com/windvane-dev/windvane/reconcile/api"
	"github.com/windvane-dev/windvane/test/internal/forges"
)

// sized has a stack on both clusters, whose one resource a new size replaces.
func sized(size int) files {
	return files{"clusters/base.yaml": definition("Profile", "base", fmt.Sprintf("stacks: {net: {module: infra/net, inputs: {marks: SCRATCH, size: %d}}}", size))}
}

func TestAChangeIsReviewedMergedAndPromoted(t *testing.T) {
	for name, newSite := range map[string]func(testing.TB) forges.Site{"Gitea": newGiteaSite, "GitHub App": forges.NewGitHubApp, "GitLab": forges.NewGitLab} {
		t.Run(name, func(t *testing.T) {
			s := newHosted(t, newSite)
			s.setenv("WINDVANE_WEBHOOK_SECRET", webhookSecret)
			s.write(twoClusters("extends: base", `follow: {tag: "release-*"}`))
			s.write(files{"clusters/cluster.yaml": cluster("extends: base"), "infra/net/main.tf": markedModule})
			s.encrypt("secrets/db.yaml", "password: the-password\n")
			s.push(sized(1))
			s.pushTag("release-1")
			// It never polls again, so all that follows is by webhook.
			s.serve("--interval", "1h")
			s.syncProd(api.Ready)
			s.site.AddWebhook(s.daemon.URL+"/webhook", webhookSecret)

			s.write(sized(2))
			pr := s.propose(forges.Author, "grow", files{"apps/shop/a.yaml": configMap("a", "two") + secret("db", "${{ secrets.db.password }}")})
			plan := pr.planned(forge.Success)
			for _, want := range []string{
				"| `NAME` | 1 | 2 | 1 |  | ⚠️ **1** | on merge |\n| `NAME-prod` | 1 | 2 | 1 |  | ⚠️ **1** | with a tag `release-*` |",
				"- `NAME stack/net`: **replace** `terraform_data.thing`: `forced by triggers_replace`",
				"<details><summary><code>NAME app/shop</code>: 1 to create, 1 to update</summary>", "+  value: two",
			} {
				assert.Contains(t, plan, s.expand(want))
			}
			assert.NotContains(t, plan, "the-password")
			assert.Equal(t, []string{"create", "create"}, s.marks(), "planning does nothing")

			pr.approve()
			pr.merge(forges.Merge)
			merge := s.git("rev-parse", "HEAD")
			s.awaitMark(merge, "windvane/apply/NAME", forge.Success)
			assert.Equal(t, []string{"create", "create", "destroy", "create"}, s.marks())
			assert.Equal(t, []string{"two", "one"}, []string{s.value("a"), s.value(prod + "/a")})
			pr.await("outcome", "| `NAME` | ✅ Applied at `"+merge[:8]+"` |\n| `NAME-prod` | ⏳ Waits to be promoted: it is at `release-1` |")

			s.pushTag("release-2")
			s.awaitMark(merge, "windvane/apply/"+prod, forge.Success)
			assert.Len(t, s.marks(), 6)
			assert.Equal(t, "two", s.value(prod+"/a"))
			pr.await("outcome", "| `NAME-prod` | ✅ Applied at `"+merge[:8]+"`, from `release-2` |")
			assert.Len(t, s.site.Notes(pr.number), 2)
			assert.NotContains(t, s.daemon.Log(), "AwaitingApproval")

			pushed := s.push(sized(3))
			assert.Equal(t, []string{"replace terraform_data.thing"}, addresses(s.await(api.AwaitingApproval).Held))
			s.eventually("the status to say so", func() bool {
				// GitLab keeps the first description of a pending status.
				return strings.Contains(s.awaitMark(pushed, "windvane/apply/NAME", forge.Pending).Description, "held: replace terraform_data.thing") || name == "GitLab"
			})
			assert.Len(t, s.marks(), 6)
			s.requireHidden("the-password", webhookSecret)
		})
	}
}

func claim(name string) string { return strings.Replace(volumeClaim, "name: data", "name: "+name, 1) }

// withClaims starts a daemon on the shop with some claims, each in a file of its name.
func (s hosted) withClaims(names []string, args ...string) {
	s.Helper()
	s.write(shop())
	for _, name := range names {
		s.write(files{"apps/shop/" + name + ".yaml": claim(name)})
	}
	s.start(files{"clusters/shop.yaml": app("shop", "wait: false")}, args...)
}

// proposeToDelete opens a pull request that deletes a claim, and waits for its plan.
func (s hosted) proposeToDelete(name string) *pull {
	s.Helper()
	s.remove("apps/shop/" + name + ".yaml")
	pr := s.propose(forges.Author, "delete-"+name, nil)
	require.Contains(s, pr.planned(forge.Success), s.expand("**delete** `PersistentVolumeClaim/NAME/"+name+"`"))
	return pr
}

func TestASquashOrARebaseCarriesTheApprovalEvenAcrossARestart(t *testing.T) {
	s := newHosted(t, newGiteaSite)
	s.withClaims([]string{"squash", "rebase"}, "--approve-by", "review")
	for _, method := range []forges.Method{forges.Squash, forges.Rebase} {
		pr := s.proposeToDelete(string(method))
		pr.approve()
		s.stop(syscall.SIGKILL)
		s.push(files{"README.md": "Main moves on before the " + string(method)})
		pr.merge(method)

		s.windvane(0, "run", "--once", "--repo", s.repo, "--state-dir", s.state)
		s.awaitGone("PersistentVolumeClaim", string(method))
		pr.await("outcome", "✅ Applied")
		s.serve("--approve-by", "review")
	}
}

func TestAMergeWithNoApprovalThatCountsIsHeld(t *testing.T) {
	for why, each := range map[string]struct {
		act  func(*pull)
		args []string
	}{
		"nobody with write access, other than its author, approved": {act: func(pr *pull) {
			pr.s.site.Approve(forges.Author, pr.number)
			pr.s.site.Approve(forges.Stranger, pr.number)
			pr.approve()
			pr.s.site.Withdraw(forges.Reviewer, pr.number)
		}},
		"this daemon takes no approval by review": {act: (*pull).approve, args: []string{"--approve-by", "api"}},
	} {
		t.Run(why[:6], func(t *testing.T) {
			// GitLab can be set to let an author approve.
			s := newHosted(t, forges.NewGitLab)
			s.withClaims([]string{"data"}, each.args...)
			pr := s.proposeToDelete("data")
			each.act(pr)
			pr.merge(forges.Merge)

			id := s.await(api.AwaitingApproval).Held[0].ID
			assert.Contains(t, pr.await("outcome", why), "windvane approve "+s.name+" "+id)
			s.uid("PersistentVolumeClaim", "data")
			s.windvane(0, "approve", s.name, id)
			pr.await("outcome", "✅ Applied")
		})
	}
}

func TestStepsThatDifferFromTheReviewedOnesAreHeldAgain(t *testing.T) {
	s := newHosted(t, newGiteaSite)
	s.withClaims([]string{"data"})
	pr := s.proposeToDelete("data")
	pr.approve()
	s.stop(syscall.SIGTERM)
	s.kubectl("delete", "persistentvolumeclaim", "data")
	s.windvane(0, "run", "--once", "--repo", s.repo, "--state-dir", s.state, "--forge", "none")

	pr.merge(forges.Squash)
	s.serve()

	assert.Contains(t, pr.await("outcome", "these steps differ from those that were reviewed"), s.expand("**delete** `PersistentVolumeClaim/NAME/data`"))
	s.await(api.AwaitingApproval)
	s.uid("PersistentVolumeClaim", "data")
}

func TestAnApprovalCoversALaterPushOnlyIfItsStepsAreTheSame(t *testing.T) {
	s := newHosted(t, newGiteaSite)
	s.withClaims([]string{"first", "second", "third"})
	pr := s.proposeToDelete("first")
	pr.approve()
	pr.commit(files{"README.md": "A typo is fixed."})
	pr.planned(forge.Success)
	pr.merge(forges.Merge)
	s.awaitGone("PersistentVolumeClaim", "first")

	pr = s.proposeToDelete("second")
	pr.approve()
	s.remove("apps/shop/third.yaml")
	pr.commit(nil)
	pr.planned(forge.Success)
	pr.merge(forges.Merge)

	pr.await("outcome", "the plan showed these steps only after the approval was given")
	assert.Len(t, addresses(s.await(api.AwaitingApproval).Held), 2)
}

func TestAPushThatIsHeldIsReleasedOnlyByAPullRequestThatShowsIt(t *testing.T) {
	s := newHosted(t, newGiteaSite)
	s.withClaims([]string{"data"}, "--approve-by", "review")
	open := s.proposeToDelete("data")
	open.approve()
	s.remove("apps/shop/data.yaml")
	s.push(nil)
	assert.Contains(t, s.await(api.AwaitingApproval).Message, "such as one with an empty commit", "an approval counts only with its merge")
	s.site.Close(open.number)

	other := s.propose(forges.Author, "blog", files{"clusters/blog.yaml": app("blog"), "apps/blog/c.yaml": configMap("c", "three")})
	assert.NotContains(t, other.planned(forge.Success), "PersistentVolumeClaim")
	other.approve()
	other.merge(forges.Merge)
	other.await("outcome", "✅ Applied")
	s.await(api.AwaitingApproval)

	empty := s.propose(forges.Author, "empty", nil)
	assert.Contains(t, empty.planned(forge.Success), "**delete** `PersistentVolumeClaim/")
	empty.approve()
	empty.merge(forges.Merge)
	s.awaitGone("PersistentVolumeClaim", "data")
}

// withClaimsOnATag is like withClaims, for a cluster that follows tags.
func (s hosted) withClaimsOnATag() {
	s.write(shop())
	s.push(files{
		"clusters/cluster.yaml": cluster("follow: {tag: release-*}"), "clusters/shop.yaml": app("shop", "wait: false"),
		"apps/shop/first.yaml": claim("first"), "apps/shop/second.yaml": claim("second"),
	})
	s.pushTag("release-1")
	s.start(nil)
}

func TestOneTagCanCarryTheApprovalsOfSeveralPullRequests(t *testing.T) {
	s := newHosted(t, forges.NewGitHub)
	s.withClaimsOnATag()
	first, second := s.proposeToDelete("first"), s.proposeToDelete("second")
	first.approve()
	second.approve()
	first.merge(forges.Squash)
	assert.Contains(t, second.planned(forge.Success), "some of this is from earlier commits")
	second.merge(forges.Squash)
	second.await("outcome", "Waits to be promoted")

	s.pushTag("release-2")

	s.awaitGone("PersistentVolumeClaim", "first")
	s.awaitGone("PersistentVolumeClaim", "second")
}

func TestApprovalsLastWhileTheirMergesArePromotedInTurn(t *testing.T) {
	s := newHosted(t, forges.NewGitHub)
	s.withClaimsOnATag()
	for _, name := range []string{"first", "second"} {
		pr := s.proposeToDelete(name)
		pr.approve()
		pr.merge(forges.Merge)
		pr.await("outcome", "Waits to be promoted")
	}

	s.pushTag("release-2", "HEAD~")
	s.awaitGone("PersistentVolumeClaim", "first")
	s.uid("PersistentVolumeClaim", "second")
	s.pushTag("release-3")
	s.awaitGone("PersistentVolumeClaim", "second")
}

func TestAnApprovalFromBeforeThePlanReleasesNothing(t *testing.T) {
	s := newHosted(t, forges.NewGitLab)
	s.withClaims([]string{"data"})
	s.stop(syscall.SIGTERM)
	s.remove("apps/shop/data.yaml")
	pr := s.propose(forges.Author, "delete", nil)
	pr.approve()
	s.serve()
	pr.planned(forge.Success)

	pr.merge(forges.Merge)

	pr.await("outcome", "the plan showed these steps only after the approval was given")
	s.uid("PersistentVolumeClaim", "data")
}

func TestAnApprovalWaitsForTheOutputsOfAnotherCluster(t *testing.T) {
	s := newHosted(t, forges.NewGitHub)
	hub := func(name string) string {
		return definition("Cluster", "hub", "follow: {tag: release-*}", "stacks: {net: {module: infra/net, inputs: {name: "+name+"}}}")
	}
	s.write(shop())
	s.push(files{
		"clusters/hub.yaml": hub("one"), "infra/net/main.tf": "variable \"name\" {}\noutput \"name\" { value = var.name }",
		"clusters/shop.yaml": app("shop", "wait: false"), "apps/shop/volume.yaml": claim("${{ clusters.hub.stacks.net.name }}"),
	})
	s.pushTag("release-1")
	s.start(nil)
	pr := s.propose(forges.Author, "rename", files{"clusters/hub.yaml": hub("two")})
	require.Contains(t, pr.planned(forge.Success), s.expand("**delete** `PersistentVolumeClaim/NAME/one`"))
	pr.approve()
	pr.merge(forges.Merge)
	pr.await("outcome", "| `NAME` | ⏳ Waits for `hub` |")

	s.pushTag("release-2")

	pr.await("outcome", "| `NAME` | ✅ Applied")
	s.awaitGone("PersistentVolumeClaim", "one")
}

func TestAnEmptyPullRequestIsPlannedAgainOnceThereIsAHold(t *testing.T) {
	s := newHosted(t, forges.NewGitHub)
	s.withClaimsOnATag()
	s.remove("apps/shop/first.yaml")
	s.push(nil)
	pr := s.propose(forges.Author, "empty", nil)
	assert.Contains(t, pr.planned(forge.Success), "no changes")

	s.pushTag("release-2")

	pr.await("plan", "**delete** `PersistentVolumeClaim/NAME/first`")
}

func TestAStackThatWasHeldBeforeItsMergeRaisesNoAlarm(t *testing.T) {
	s := newHosted(t, forges.NewGitHub)
	s.start(stackRepo())
	s.edit("clusters/cluster.yaml", "inputs: {", "inputs: {size: 2, ")
	s.push(nil)
	s.await(api.AwaitingApproval)
	s.edit("clusters/cluster.yaml", "inputs: {", "inputs: {note: reviewed, ")
	pr := s.propose(forges.Author, "note", nil)
	pr.planned(forge.Success)
	pr.approve()

	pr.merge(forges.Merge)

	assert.Contains(t, pr.await("outcome", "✅ Applied"), "<!-- windvane outcome 0 ")
}

func TestAPullRequestIntoAFollowedBranchIsReviewedForItsClusters(t *testing.T) {
	s := newHosted(t, newGiteaSite)
	s.write(twoClusters("follow: {branch: stable}", "gate: always"))
	s.start(nil)
	s.git("push", "origin", "main:refs/heads/stable")
	s.windvane(0, "approve", s.expand(prod), s.syncProd(api.AwaitingApproval).Held[0].ID)
	s.syncProd(api.Ready)

	pr := &pull{s: s, role: forges.Author, branch: "promote"}
	s.git("branch", pr.branch)
	pr.commit(files{"apps/shop/a.yaml": configMap("a", "two")})
	pr.number = s.site.Open(forges.Author, pr.branch, "stable")
	plan := pr.await("plan", "merged into `stable`")
	assert.Contains(t, plan, s.expand("| `NAME-prod` |  | 1 |  |  |  | on merge |\n\nClusters with no changes: 1."))
	pr.approve()
	pr.merge(forges.Merge)

	pr.await("outcome", "✅ Applied")
	assert.Equal(t, []string{"one", "two"}, []string{s.value("a"), s.value(prod + "/a")})
}
