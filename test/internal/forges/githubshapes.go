package forges

import (
	"crypto/sha1"
	"fmt"
	"strings"
	"time"
)

// These are written apart from the SDK's types, so that a mistake there shows.
type (
	githubError struct {
		Message string         `json:"message"`
		Errors  []githubDetail `json:"errors,omitempty"`
	}
	githubDetail struct {
		Resource string `json:"resource"`
		Code     string `json:"code"`
		Message  string `json:"message"`
	}
	githubUser struct {
		ID    int64  `json:"id"`
		Login string `json:"login"`
		Type  string `json:"type"`
	}
	githubPermission struct {
		Permission string     `json:"permission"`
		RoleName   string     `json:"role_name"`
		User       githubUser `json:"user"`
	}
	githubRepo struct {
		ID       int64  `json:"id"`
		FullName string `json:"full_name"`
	}
	githubBranch struct {
		Ref  string     `json:"ref"`
		SHA  string     `json:"sha"`
		Repo githubRepo `json:"repo"`
	}
	githubPull struct {
		Number         int          `json:"number"`
		State          string       `json:"state"`
		User           githubUser   `json:"user"`
		Head           githubBranch `json:"head"`
		Base           githubBranch `json:"base"`
		MergeCommitSHA string       `json:"merge_commit_sha,omitempty"`
		CreatedAt      time.Time    `json:"created_at"`
		UpdatedAt      time.Time    `json:"updated_at"`
		MergedAt       *time.Time   `json:"merged_at"`
	}
	githubReview struct {
		ID          int64      `json:"id"`
		User        githubUser `json:"user"`
		State       verdict    `json:"state"`
		CommitID    string     `json:"commit_id"`
		SubmittedAt time.Time  `json:"submitted_at"`
	}
	githubComment struct {
		ID        int64      `json:"id"`
		User      githubUser `json:"user"`
		Body      string     `json:"body"`
		CreatedAt time.Time  `json:"created_at"`
		UpdatedAt time.Time  `json:"updated_at"`
	}
	githubIssueEvent struct {
		Event    string `json:"event"`
		CommitID string `json:"commit_id,omitempty"`
	}
	githubStatus struct {
		State       string `json:"state"`
		Context     string `json:"context"`
		Description string `json:"description"`
	}
	githubEvent struct {
		Action     string     `json:"action,omitempty"`
		Number     int        `json:"number,omitempty"`
		Ref        string     `json:"ref,omitempty"`
		Before     string     `json:"before,omitempty"`
		After      string     `json:"after,omitempty"`
		Repository githubRepo `json:"repository"`
	}
	githubInstallation struct {
		ID      int64  `json:"id"`
		AppID   int64  `json:"app_id"`
		AppSlug string `json:"app_slug"`
	}
	githubToken struct {
		Token     string    `json:"token"`
		ExpiresAt time.Time `json:"expires_at"`
	}
)

func (g *gitHub) showUser(role Role) githubUser {
	user := githubUser{ID: role.id(), Login: string(role), Type: "User"}
	if role == Bot && strings.HasSuffix(g.botLogin, "[bot]") {
		user.Login, user.Type = g.botLogin, "Bot"
	}
	return user
}

// projectID is that of the repository that a role pushes to.
func projectID(role Role) int64 {
	if role == Stranger {
		return 12
	}
	return 11
}

func (g *gitHub) showRepo(of Role) githubRepo { return githubRepo{projectID(of), g.repoOf(of)} }

func (g *gitHub) showPull(p *pull) githubPull {
	shown := githubPull{
		Number: p.number, State: "open", User: g.showUser(p.author), CreatedAt: seconds(p.created), UpdatedAt: seconds(p.updated),
		Head: githubBranch{p.branch, p.head(), g.showRepo(p.author)}, Base: githubBranch{p.base, g.refs["refs/heads/"+p.base], g.showRepo(Author)},
		// This stands for the trial merge, which is never on the base.
		MergeCommitSHA: fmt.Sprintf("%x", sha1.Sum([]byte(p.head()))),
	}
	if p.closed {
		shown.State = "closed"
	}
	if p.merged != nil {
		shown.MergeCommitSHA, shown.MergedAt = p.mergeCommit, new(seconds(*p.merged))
	}
	if g.newer {
		shown.MergeCommitSHA = ""
	}
	return shown
}

func (g *gitHub) showReview(r review) githubReview {
	return githubReview{r.id, g.showUser(r.by), r.verdict, r.head, seconds(r.at)}
}

func (g *gitHub) showComment(n *note) githubComment {
	return githubComment{n.id, g.showUser(n.author), n.body, seconds(n.created), seconds(n.updated)}
}
