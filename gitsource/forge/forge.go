// Package forge talks to the service that hosts a repository: GitHub, GitLab,
// Gitea or Forgejo. It also verifies their webhooks, and Bitbucket's.
package forge

import (
	"context"
	"errors"
	"net/http"
	"time"
)

// Forge is one repository on one service. It is safe for concurrent use.
type Forge interface {
	// PullRequests lists all that are open.
	PullRequests(ctx context.Context) ([]PullRequest, error)
	// PullRequest returns one, whether or not it is open.
	PullRequest(ctx context.Context, number int) (PullRequest, error)
	// Approvals are those that still stand, one for each reviewer.
	Approvals(ctx context.Context, number int) ([]Approval, error)
	// Comments are those of a pull request's conversation, the oldest first.
	Comments(ctx context.Context, number int) ([]Comment, error)
	// Comment replaces the body of the comment with an ID. It adds a comment if
	// the ID is 0, or if that one has been deleted. A service may change the body's
	// white space.
	Comment(ctx context.Context, number int, id int64, body string) (Comment, error)
	// CommentLimit is the most bytes that a comment may have.
	CommentLimit() int
	// CanWrite reports whether a user may push to the repository.
	CanWrite(ctx context.Context, user User) (bool, error)
	// SetStatus shortens the description to what the service allows. It posts even a
	// repeat. On GitLab, a pending status keeps its first description.
	SetStatus(ctx context.Context, revision string, status Status) error
}

// Errors that callers can tell apart with [errors.Is].
var (
	ErrNotFound = errors.New("not found")
	// ErrRejected means that the same request would fail again.
	ErrRejected = errors.New("rejected")
)

// Options say which repository to open, and as whom.
type Options struct {
	// Kind is github, gitlab, gitea or forgejo.
	Kind string
	// CloneURL is what URL and Repo are told from, where they are empty.
	CloneURL string
	// URL is the service's web address, such as https://github.example.com.
	URL string
	// Repo is the repository's path there, such as acme/fleet.
	Repo  string
	Token string
	// AppID and AppKey, in PEM, are those of a GitHub App, in place of Token.
	AppID  int64
	AppKey []byte
	HTTP   *http.Client
}

// User is an account. Its ID outlasts a change of its name.
type User struct {
	ID   int64
	Name string
}

// PullRequest is what GitLab calls a merge request.
type PullRequest struct {
	Number int
	Author User
	// Base is the branch to merge into.
	Base string
	// Head is the full hash of its last commit.
	Head string
	// Ref leads to Head in the repository itself, even for a fork. Just after a push,
	// either may lag.
	Ref string
	// Fork is set if its branch is in another repository, or in none.
	Fork bool
	Open bool
	// Merged is the commit at which Base came to hold all of the change, whether
	// by merge, squash, rebase or fast-forward. It is empty until then. Where the service
	// does not tell that commit, it is a later one of Base.
	Merged string
	// Updated moves with each push and each new comment. GitHub keeps whole seconds,
	// so there a second change within the same one does not move it.
	Updated time.Time
}

// Approval is a review that approves.
type Approval struct {
	By User
	// Head is the commit that the pull request was at. It is empty if the service
	// cannot tell.
	Head string
	At   time.Time
}

// Comment is one that a user wrote. IDs rise with time.
type Comment struct {
	ID     int64
	Author User
	// Own is set if the account that Windvane uses wrote it.
	Own  bool
	Body string
	// Updated is when it was last written, by the service's clock.
	Updated time.Time
}

// State is that of a commit status.
type State string

// The states.
const (
	Pending State = "pending"
	Success State = "success"
	Failure State = "failure"
)

// Status is a mark on a commit. It replaces the one before it of the same name.
type Status struct {
	Name        string
	State       State
	Description string
}
