package forges

import (
	"crypto/rand"
	"crypto/sha1"
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/windvane-dev/windvane/gitsource/forge"
)

// gitHub answers as Enterprise Server does, below /api/v3.
type gitHub struct {
	standIn
	// botLogin is the bot's name in the API.
	botLogin string
	// newer answers as version 2026-03-10 of the API does.
	newer bool
}

// NewGitHub returns a [StandIn] on which the bot has a user's token.
func NewGitHub(t testing.TB) Site { return newGitHub(t, string(Bot)) }

// NewNewerGitHub tells the commit of a merge only in its event.
func NewNewerGitHub(t testing.TB) Site {
	g := newGitHub(t, string(Bot))
	defer g.lock()()
	g.newer = true
	return g
}

const githubRepoPath = "/api/v3/repos/" + organisation + "/fleet"

func newGitHub(t testing.TB, botLogin string) *gitHub {
	g := &gitHub{standIn: standIn{kind: "github", repo: organisation + "/fleet", fork: "stranger/fleet", pullRefs: "refs/pull"}, botLogin: botLogin}
	g.start(t, g)
	g.route("GET /api/v3/user", g.currentUser)
	g.route("GET /api/v3/user/{id}", g.userByID)
	g.route("GET "+githubRepoPath, func(call) reply { return answer(http.StatusOK, g.showRepo(Author)) })
	g.route("GET "+githubRepoPath+"/collaborators/{login}/permission", g.permission)
	g.route("GET "+githubRepoPath+"/pulls", func(c call) reply {
		return page(c, g.listed(c.query("state", "open") == "open"), c.query("direction", "desc") == "desc", g.showPull)
	})
	g.route("GET "+githubRepoPath+"/pulls/{number}", func(c call) reply { return answer(http.StatusOK, g.showPull(c.pull)) })
	g.route("GET "+githubRepoPath+"/pulls/{number}/reviews", func(c call) reply { return page(c, c.pull.reviews, false, g.showReview) })
	g.route("GET "+githubRepoPath+"/issues/{number}/comments", func(c call) reply { return page(c, c.pull.notes, false, g.showComment) })
	g.route("GET "+githubRepoPath+"/issues/{number}/events", g.events)
	g.route("POST "+githubRepoPath+"/issues/{number}/comments", g.writeComment)
	g.route("PATCH "+githubRepoPath+"/issues/comments/{id}", g.writeComment)
	g.route("POST "+githubRepoPath+"/statuses/{sha}", g.createStatus)
	return g
}

func (g *gitHub) currentUser(c call) reply {
	if _, isApp := g.issued[c.token()]; isApp {
		return answer(http.StatusForbidden, githubError{Message: "Resource not accessible by integration"})
	}
	return answer(http.StatusOK, g.showUser(c.role))
}

func (g *gitHub) userByID(c call) reply {
	if role, found := findRole(func(role Role) bool { return fmt.Sprint(role.id()) == c.PathValue("id") }); found {
		return answer(http.StatusOK, g.showUser(role))
	}
	return g.refuse(http.StatusNotFound)
}

func (g *gitHub) permission(c call) reply {
	role, found := findRole(func(role Role) bool { return g.showUser(role).Login == c.PathValue("login") })
	if !found {
		return answer(http.StatusNotFound, githubError{Message: c.PathValue("login") + " is not a user"})
	}
	level := githubPermission{Permission: "write", RoleName: "write", User: g.showUser(role)}
	switch role {
	case Reviewer:
		level.RoleName = "maintain"
	case Stranger:
		level.Permission, level.RoleName = "read", "triage"
	}
	return answer(http.StatusOK, level)
}

// events starts with one of another kind that also has a commit.
func (g *gitHub) events(c call) reply {
	events := []githubIssueEvent{{"referenced", c.pull.head()}}
	if c.pull.merged != nil {
		events = append(events, githubIssueEvent{"merged", c.pull.mergeCommit}, githubIssueEvent{Event: "closed"})
	}
	return page(c, events, false, func(e githubIssueEvent) githubIssueEvent { return e })
}

func (g *gitHub) writeComment(c call) reply {
	body := read[struct{ Body string }](c).Body
	switch existing := c.note(g.pulls...); {
	case strings.TrimSpace(body) == "":
		return githubInvalid("IssueComment", "Body cannot be blank")
	case utf8.RuneCountInString(body) > 65536:
		return githubInvalid("IssueComment", "Body is too long (maximum is 65536 characters)")
	case c.pull != nil:
		return answer(http.StatusCreated, g.showComment(g.addNote(c.pull, note{author: c.role, body: body})))
	case existing != nil:
		existing.body, existing.updated = body, g.now()
		return answer(http.StatusOK, g.showComment(existing))
	}
	return g.refuse(http.StatusNotFound)
}

func (g *gitHub) createStatus(c call) reply {
	sent, sha := read[githubStatus](c), c.PathValue("sha")
	same := slices.DeleteFunc(slices.Clone(g.statuses[sha]), func(status forge.Status) bool { return status.Name != sent.Context })
	switch {
	case len(g.statuses[sha]) == 0 && !g.hasCommit(sha):
		return answer(http.StatusUnprocessableEntity, githubError{Message: "No commit found for SHA: " + sha})
	case !slices.Contains([]string{"error", "failure", "pending", "success"}, sent.State):
		return githubInvalid("Status", "state is not included in the list")
	case utf8.RuneCountInString(sent.Description) > 140:
		return githubInvalid("Status", "description is too long (maximum is 140 characters)")
	case strings.ContainsFunc(sent.Description, func(r rune) bool { return r > 0xffff }):
		return githubInvalid("Status", "description doesn't accept 4-byte Unicode")
	case len(same) >= 1000:
		return githubInvalid("Status", "This SHA and context has reached the maximum number of statuses.")
	}
	g.statuses[sha] = append(g.statuses[sha], forge.Status{Name: sent.Context, State: forge.State(sent.State), Description: sent.Description})
	return answer(http.StatusCreated, sent)
}

func githubInvalid(resource, message string) reply {
	return answer(http.StatusUnprocessableEntity, githubError{Message: "Validation Failed", Errors: []githubDetail{{resource, "custom", message}}})
}

func (g *gitHub) refuse(status int) reply {
	message := map[int]string{
		http.StatusUnauthorized: "Bad credentials", http.StatusForbidden: "Resource not accessible by personal access token",
		http.StatusNotFound: "Not Found", http.StatusTooManyRequests: "API rate limit exceeded for user ID 101.",
	}[status]
	if status == http.StatusTooManyRequests {
		status = http.StatusForbidden
	}
	return answer(status, githubError{Message: message})
}

func (g *gitHub) throttle() reply {
	return answer(http.StatusForbidden, githubError{Message: "You have exceeded a secondary rate limit. Please wait a few minutes before you try again."})
}

func (g *gitHub) finish(c call, r *reply) {
	r.header.Del("X-Next-Page")
	if c.Method == http.MethodGet && r.status == http.StatusOK {
		tag := fmt.Sprintf(`W/"%x"`, digest(sha256.New, []byte(c.token()), string(r.body)))
		r.header.Set("ETag", tag)
		if c.Header.Get("If-None-Match") == tag {
			r.status, r.body = http.StatusNotModified, nil
			g.charge(-1)
		}
	}
	g.report(r.header, "X-RateLimit-")
}

func (g *gitHub) sign(header http.Header, e event, secret string) []byte {
	body := answer(0, githubEvent{Action: e.action, Number: e.number, Ref: e.ref, Before: e.before, After: e.after, Repository: g.showRepo(Author)}).body
	header.Set("X-GitHub-Event", [...]string{pushEvent: "push", pullEvent: "pull_request", reviewEvent: "pull_request_review", commentEvent: "issue_comment"}[e.kind])
	header.Set("X-GitHub-Delivery", rand.Text())
	header.Set("X-Hub-Signature", fmt.Sprintf("sha1=%x", digest(sha1.New, []byte(secret), string(body))))
	header.Set("X-Hub-Signature-256", fmt.Sprintf("sha256=%x", digest(sha256.New, []byte(secret), string(body))))
	return body
}

func (g *gitHub) merge(p *pull, method Method) string {
	p.mergeCommit = g.combine(p, method)
	return p.mergeCommit
}

// reviewed makes a withdrawal the dismissal of the reviewer's last approval.
func (g *gitHub) reviewed(p *pull, r review) {
	p.updated = r.at
	if r.verdict != withdrawn {
		p.reviews = append(p.reviews, r)
		g.emit(event{kind: reviewEvent, action: "submitted", number: p.number})
		return
	}
	for i, earlier := range slices.Backward(p.reviews) {
		if earlier.by == r.by && earlier.verdict == approved {
			p.reviews[i].verdict = withdrawn
			g.emit(event{kind: reviewEvent, action: "dismissed", number: p.number})
			return
		}
	}
}

func seconds(at time.Time) time.Time { return at.UTC().Truncate(time.Second) }
