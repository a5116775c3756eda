package forges

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/windvane-dev/windvane/gitsource/forge"
)

type gitLab struct {
	standIn
	// older is a release whose approvals have no time.
	older bool
}

// NewGitLab returns a [StandIn] whose project is in a subgroup.
func NewGitLab(t testing.TB) Site { return newGitLab(t, false) }

// NewOlderGitLab gives the time of an approval only in its system note.
func NewOlderGitLab(t testing.TB) Site { return newGitLab(t, true) }

func newGitLab(t testing.TB, older bool) Site {
	g := &gitLab{standIn: standIn{kind: "gitlab", repo: organisation + "/platform/fleet", fork: "stranger/fleet", pullRefs: "refs/merge-requests"}, older: older}
	g.start(t, g)
	g.route("GET /api/v4/user", func(c call) reply { return answer(http.StatusOK, showGitLabUser(c.role)) })
	const request = "/merge_requests/{number}"
	g.inProject("GET", "", func(call) reply { return answer(http.StatusOK, gitlabProject{projectID(Author), g.repo}) })
	g.inProject("GET", "/members/all/{id}", g.member)
	g.inProject("GET", "/repository/branches/{branch}", func(c call) reply {
		if tip := g.refs["refs/heads/"+c.PathValue("branch")]; tip != "" {
			return answer(http.StatusOK, gitlabBranch{gitlabCommit{tip}})
		}
		return gitlabRefusal(http.StatusNotFound, "404 Branch Not Found")
	})
	g.inProject("GET", "/repository/merge_base", func(c call) reply {
		return answer(http.StatusOK, gitlabCommit{g.git(g.repo, append([]string{"merge-base"}, c.URL.Query()["refs[]"]...)...)})
	})
	g.inProject("GET", "/merge_requests", func(c call) reply {
		return page(c, g.listed(c.query("state", "all") == "opened"), c.query("sort", "desc") == "desc", showMergeRequest)
	})
	g.inProject("GET", request, func(c call) reply { return answer(http.StatusOK, showMergeRequest(c.pull)) })
	g.inProject("GET", request+"/versions", func(c call) reply { return page(c, c.pull.versions, true, showVersion) })
	g.inProject("GET", request+"/approvals", g.approvals)
	g.inProject("GET", request+"/reviewers", g.reviewers)
	g.inProject("GET", request+"/notes", func(c call) reply { return page(c, c.pull.notes, c.query("sort", "desc") == "desc", showNote) })
	g.inProject("POST", request+"/notes", g.writeNote)
	g.inProject("PUT", request+"/notes/{id}", g.writeNote)
	g.inProject("POST", "/statuses/{sha}", g.createStatus)
	return g
}

func (g *gitLab) inProject(method, path string, respond func(call) reply) {
	g.route(method+" /api/v4/projects/{project}"+path, func(c call) reply {
		if c.PathValue("project") != g.repo {
			return gitlabRefusal(http.StatusNotFound, "404 Project Not Found")
		}
		return respond(c)
	})
}

// member has the stranger as a Reporter, and the others as Developers.
func (g *gitLab) member(c call) reply {
	role, found := findRole(func(role Role) bool { return fmt.Sprint(role.id()) == c.PathValue("id") })
	switch {
	case !found:
		return g.refuse(http.StatusNotFound)
	case role == Stranger:
		return answer(http.StatusOK, gitlabMember{showGitLabUser(role), 20})
	}
	return answer(http.StatusOK, gitlabMember{showGitLabUser(role), 30})
}

// lastReview is a role's last one with one of some verdicts.
func lastReview(p *pull, role Role, verdicts ...verdict) (last review) {
	for _, r := range p.reviews {
		if r.by == role && slices.Contains(verdicts, r.verdict) {
			last = r
		}
	}
	return last
}

// approvals keeps one through a request for changes, which is the harder case.
func (g *gitLab) approvals(c call) reply {
	shown := gitlabApprovals{ApprovedBy: []gitlabApprover{}}
	for _, role := range roles {
		if r := lastReview(c.pull, role, approved, withdrawn); r.verdict == approved {
			if g.older {
				r.at = time.Time{}
			}
			shown.ApprovedBy = append(shown.ApprovedBy, gitlabApprover{showGitLabUser(role), r.at})
		}
	}
	return answer(http.StatusOK, shown)
}

func (g *gitLab) reviewers(c call) reply {
	return page(c, roles, true, func(role Role) gitlabReviewer {
		state := map[verdict]string{approved: "approved", withdrawn: "unapproved", objected: "requested_changes"}[lastReview(c.pull, role, approved, withdrawn, objected).verdict]
		return gitlabReviewer{showGitLabUser(role), cmp.Or(state, "unreviewed")}
	})
}

// closeAction is the one quick action that the stand-in knows.
var closeAction = regexp.MustCompile(`(?m)^/close$\n?`)

func (g *gitLab) writeNote(c call) reply {
	body := strings.ReplaceAll(read[struct{ Body string }](c).Body, "\r", "")
	if closeAction.MatchString(body) {
		g.close(c.pull)
	}
	body = strings.TrimRight(closeAction.ReplaceAllString(body, ""), " \n")
	switch existing := c.note(c.pull); {
	case body == "" || utf8.RuneCountInString(body) > 1_000_000:
		return gitlabRefusal(http.StatusBadRequest, `400 Bad request - Note {:note=>["is blank or too long"]}`)
	case c.Method == http.MethodPost:
		return answer(http.StatusCreated, showNote(g.addNote(c.pull, note{author: c.role, body: body})))
	case existing == nil:
		return g.refuse(http.StatusNotFound)
	case existing.author != c.role || existing.system:
		return g.refuse(http.StatusForbidden)
	default:
		existing.body, existing.updated = body, g.now()
		return answer(http.StatusOK, showNote(existing))
	}
}

func (g *gitLab) createStatus(c call) reply {
	sent, sha := read[gitlabStatus](c), c.PathValue("sha")
	state, known := map[string]forge.State{"pending": forge.Pending, "success": forge.Success, "failed": forge.Failure}[sent.State]
	var before forge.State
	for _, status := range g.statuses[sha] {
		if status.Name == sent.Name {
			before = status.State
		}
	}
	// The first status makes a pipeline, which needs a ref. The later ones join it.
	hasPipeline := len(g.statuses[sha]) > 0
	switch {
	case !known:
		return gitlabRefusal(http.StatusBadRequest, "state does not have a valid value")
	case !hasPipeline && !g.hasCommit(sha):
		return gitlabRefusal(http.StatusNotFound, "404 Commit Not Found")
	case !hasPipeline && sent.Ref == "" && g.git(g.repo, "branch", "--contains", sha) == "":
		return gitlabRefusal(http.StatusNotFound, "404 References for commit Not Found")
	case utf8.RuneCountInString(sent.Description) > 255:
		return answer(http.StatusBadRequest, map[string]map[string][]string{"message": {"description": {"is too long (maximum is 255 characters)"}}})
	case state == forge.Pending && before == forge.Pending:
		return gitlabRefusal(http.StatusBadRequest, `Cannot transition status via :enqueue from :pending (Reason(s): Status cannot transition via "enqueue")`)
	}
	g.statuses[sha] = append(g.statuses[sha], forge.Status{Name: sent.Name, State: state, Description: sent.Description})
	return answer(http.StatusCreated, map[string]string{"sha": sha, "name": sent.Name, "status": sent.State, "description": sent.Description})
}

func gitlabRefusal(status int, message string) reply {
	return answer(status, map[string]string{"message": message})
}

func (g *gitLab) refuse(status int) reply {
	if status != http.StatusTooManyRequests {
		return gitlabRefusal(status, fmt.Sprint(status, " ", http.StatusText(status)))
	}
	wait := strconv.FormatInt(g.reset.Unix()-time.Now().Unix(), 10)
	return reply{status: status, header: http.Header{"Content-Type": {"text/plain"}, "Retry-After": {wait}}, body: []byte("Retry later\n")}
}

func (g *gitLab) throttle() reply {
	return answer(http.StatusTooManyRequests, map[string]map[string]string{"message": {"error": "This endpoint has been requested too many times. Try again later."}})
}

func (g *gitLab) finish(_ call, r *reply) { g.report(r.header, "RateLimit-") }

// sign takes a secret in the form of a signing token for one.
func (g *gitLab) sign(header http.Header, e event, secret string) []byte {
	name := [...]string{pushEvent: "Push", pullEvent: "Merge Request", reviewEvent: "Merge Request", commentEvent: "Note"}[e.kind]
	if strings.HasPrefix(e.ref, "refs/tags/") {
		name = "Tag Push"
	}
	header.Set("X-Gitlab-Event", name+" Hook")
	body := answer(0, gitlabEvent{strings.ReplaceAll(strings.ToLower(name), " ", "_"), e.ref, e.before, e.after, gitlabProject{projectID(Author), g.repo}}).body

	id, timestamp := rand.Text(), fmt.Sprint(time.Now().Unix())
	header.Set("Webhook-Id", id)
	header.Set("Webhook-Timestamp", timestamp)
	encoded, signs := strings.CutPrefix(secret, "whsec_")
	if key, err := base64.StdEncoding.DecodeString(encoded); signs && err == nil {
		header.Set("Webhook-Signature", "v1,"+base64.StdEncoding.EncodeToString(digest(sha256.New, key, id+"."+timestamp+"."+string(body))))
	} else {
		header.Set("X-Gitlab-Token", secret)
	}
	return body
}

// merge takes Squash and Rebase for a project that merges by fast-forward.
func (g *gitLab) merge(p *pull, method Method) string {
	switch method {
	case Merge:
		p.mergeCommit = g.combine(p, Merge)
		return p.mergeCommit
	case Squash:
		p.squashCommit = g.combine(p, Squash)
		return p.squashCommit
	case AutoRebase:
		return g.combine(p, Rebase)
	case Rebase:
		rebased := g.work(p.head(), []string{"rebase", "refs/heads/" + p.base})
		if rebased == "" {
			return ""
		}
		g.git(g.repo, "push", "--quiet", "--force", g.path(g.repoOf(p.author)), rebased+":refs/heads/"+p.branch)
		g.follow(p)
	}
	return g.combine(p, FastForward)
}

func (g *gitLab) reviewed(p *pull, r review) {
	if r.verdict == remarked {
		g.addNote(p, note{author: r.by, body: "Reviewed.", inline: true})
		return
	}
	p.reviews = append(p.reviews, r)
	body := map[verdict]string{approved: "approved this merge request", withdrawn: "unapproved this merge request", objected: "requested changes"}[r.verdict]
	g.addNote(p, note{author: r.by, body: body, system: true})
	g.emit(event{kind: reviewEvent, number: p.number})
}
