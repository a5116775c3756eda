// Package forges gives the tests a repository on a forge, and acts there as its
// users do. Gitea is the real one. GitHub and GitLab are stand-ins, written from
// their API docs, in front of real Git repositories.
package forges

import (
	"time"

	"github.com/windvane-dev/windvane/gitsource/forge"
)

// Role is one of the accounts that every site has. It is also the account's name.
type Role string

// The roles. The bot is Windvane's, and all but the stranger may push.
const (
	Bot      Role = "bot"
	Author   Role = "author"
	Reviewer Role = "reviewer"
	Stranger Role = "stranger"
)

// Method is a way to merge.
type Method string

// The methods.
const (
	Merge  Method = "merge"
	Squash Method = "squash"
	// Rebase on GitLab first rebases the pull request's own branch, if it is behind,
	// and so gives it a new head.
	Rebase Method = "rebase"
	// AutoRebase is GitLab's alone. It rebases apart from the branch, and the API does not tell the result.
	AutoRebase Method = "auto-rebase"
	// FastForward needs a branch that is not behind. GitHub has no such button, so
	// there it is a push of the head to the base.
	FastForward Method = "fast-forward"
)

// Note is a comment, as users see it.
type Note struct {
	ID     int64
	Author string
	Body   string
}

// Site is one empty repository whose default branch is main. A method that cannot
// do its job fails the test. Each returns once the forge shows its effect.
type Site interface {
	// Options open the repository as the bot. Their CloneURL has no credentials, and
	// their Token is also a password for Git.
	Options() forge.Options
	// PushURL has the role's credentials in it. The stranger's is that of a fork,
	// which is made at the first call.
	PushURL(role Role) string
	// AddWebhook has every event sent to a URL from now on.
	AddWebhook(url, secret string)

	// Open opens a pull request from a branch at the role's PushURL.
	Open(role Role, branch, base string) (number int)
	// AwaitHead waits until the forge has noticed a push to a pull request.
	AwaitHead(number int, revision string)
	Say(role Role, number int, text string)
	Approve(role Role, number int)
	// Withdraw takes back a role's approval.
	Withdraw(role Role, number int)
	RequestChanges(role Role, number int)
	// Remark sends a review that neither approves nor asks for changes.
	Remark(role Role, number int)
	Merge(number int, method Method)
	Close(number int)

	// Notes are the comments on a pull request, the oldest first.
	Notes(number int) []Note
	DeleteNote(number int, id int64)
	// Statuses are all that were ever set on a commit, the oldest first.
	Statuses(revision string) []forge.Status
}

// StandIn is what the sites of GitHub and GitLab also are. Its faults leave Git alone.
type StandIn interface {
	Site
	// Fail has the API answer in one way, until it is called with [NoFault].
	Fail(fault Fault)
	// Allow starts a rate limit's window, with room for a number of requests.
	Allow(requests int, window time.Duration)
	// Requests counts those to the API, and those of them that used up allowance.
	Requests() (all, charged int)
	// RevokeTokens ends an App's tokens, and sets how long its next ones last.
	RevokeTokens(lifetime time.Duration)
}

// Fault is a way for an API to refuse.
type Fault int

// The faults.
const (
	NoFault Fault = iota
	// Outage is a proxy's 502 page.
	Outage
	// NoPermission is a token that lacks every permission.
	NoPermission
	// Throttled is a limit beside the main one, which names no time.
	Throttled
)
