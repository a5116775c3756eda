package forge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/google/go-github/v93/github"
)

type githubService struct {
	address
	api     *github.Client
	account account
	// app is nil if a token is in use.
	app *installation
}

func openGitHub(at address, client *http.Client, credentials credentials) (Forge, error) {
	api, err := newGitHubAPI(at, withETags(client), credentials)
	if err != nil {
		return nil, err
	}
	service := &githubService{address: at, api: api}
	r := &repository{service: service, at: at, commentLimit: 65536, descriptionLimit: 140, advice: advice{
		credentials: checkToken,
		identity:    "Set WINDVANE_FORGE_TOKEN to a user's token. For an App, set --github-app-id and WINDVANE_GITHUB_APP_KEY",
		read:        `Check the permission "Pull requests: Read and write", and that the organisation has approved the token or App`,
		comment:     `Check the permission "Pull requests: Read and write", and that the conversation is not locked`,
		members:     `Check the permission "Metadata: Read-only", and that a token's account has the role Write`,
		status:      `Check the permission "Commit statuses: Read and write", and that a token's account has the role Write`,
	}}
	if service.app, _ = credentials.(*installation); service.app != nil {
		r.advice.credentials, r.advice.identity = checkAppKey, checkInstallation
		return &githubApp{repository: r, installation: service.app}, nil
	}
	return r, nil
}

func newGitHubAPI(at address, client *http.Client, credentials credentials) (*github.Client, error) {
	base := at.site.String() + "/api/v3/"
	if host := at.site.Host; host == "github.com" || strings.HasSuffix(host, ".ghe.com") {
		base = "https://api." + strings.TrimPrefix(host, "api.") + "/"
	}
	return github.NewClient(github.WithHTTPClient(newTransport(client, credentials)), github.WithURLs(&base, nil),
		github.WithUserAgent("windvane"), github.WithDisableRateLimitCheck())
}

// githubPages asks on after a full page, whatever its links say. The list may have
// grown since that page was cached, and that does not change the page's ETag.
func githubPages[T any](read func(github.ListOptions) ([]*T, *github.Response, error)) ([]*T, error) {
	return allPages(func(number int) (page[T], error) {
		items, response, err := read(github.ListOptions{Page: number, PerPage: pageSize})
		if err != nil {
			return page[T]{}, err
		}
		return page[T]{items, response.ContentLength, response.NextPage != 0 || len(items) >= pageSize}, nil
	})
}

func (g *githubService) visible(ctx context.Context) error {
	_, _, err := g.api.Repositories.Get(ctx, g.owner, g.name)
	return err
}

func (g *githubService) identity(ctx context.Context) (func(User) bool, error) {
	if g.app != nil {
		grant, err := g.app.current(ctx)
		// No user's name can have brackets.
		return func(user User) bool { return user.Name == grant.slug+"[bot]" }, err
	}
	return g.account.identity(func() (int64, error) {
		user, _, err := g.api.Users.Get(ctx, "")
		return user.GetID(), err
	})
}

func (g *githubService) pullRequests(ctx context.Context) ([]PullRequest, error) {
	pulls, err := githubPages(func(page github.ListOptions) ([]*github.PullRequest, *github.Response, error) {
		return g.api.PullRequests.List(ctx, g.owner, g.name, &github.PullRequestListOptions{ListOptions: page, State: "open", Sort: "created", Direction: "asc"})
	})
	return convert(pulls, githubPull), err
}

func (g *githubService) pullRequest(ctx context.Context, number int) (PullRequest, error) {
	pull, _, err := g.api.PullRequests.Get(ctx, g.owner, g.name, number)
	if err != nil {
		return PullRequest{}, err
	}
	converted := githubPull(pull)
	if pull.MergedAt != nil && converted.Merged == "" {
		converted.Merged, err = g.mergeCommit(ctx, number)
	}
	return converted, err
}

// mergeCommit is for the API from version 2026-03-10 on, where a pull request no longer names it.
func (g *githubService) mergeCommit(ctx context.Context, number int) (string, error) {
	events, err := githubPages(func(page github.ListOptions) ([]*github.IssueEvent, *github.Response, error) {
		return g.api.Issues.ListIssueEvents(ctx, g.owner, g.name, number, &page)
	})
	for _, event := range events {
		if event.GetEvent() == "merged" && event.GetCommitID() != "" {
			return event.GetCommitID(), nil
		}
	}
	if refused(err, http.StatusNotFound) {
		err = nil // it must not read as a pull request that is gone
	}
	return "", cmp.Or(err, errors.New("it is merged, and GitHub does not tell its commit yet"))
}

func (g *githubService) approvals(ctx context.Context, number int) ([]Approval, error) {
	reviews, err := githubPages(func(page github.ListOptions) ([]*github.PullRequestReview, *github.Response, error) {
		return g.api.PullRequests.ListReviews(ctx, g.owner, g.name, number, &page)
	})
	var standing verdicts
	for _, review := range reviews {
		if state := review.GetState(); state != "COMMENTED" && state != "PENDING" {
			standing.add(Approval{By: githubUser(review.User), Head: review.GetCommitID(), At: review.GetSubmittedAt().Time}, state == "APPROVED")
		}
	}
	return standing, err
}

func (g *githubService) comments(ctx context.Context, number int) ([]Comment, error) {
	comments, err := githubPages(func(page github.ListOptions) ([]*github.IssueComment, *github.Response, error) {
		return g.api.Issues.ListComments(ctx, g.owner, g.name, number, &github.IssueListCommentsOptions{ListOptions: page})
	})
	return convert(comments, githubComment), err
}

func (g *githubService) addComment(ctx context.Context, number int, body string) (Comment, error) {
	comment, _, err := g.api.Issues.CreateComment(ctx, g.owner, g.name, number, github.IssueCommentRequest{Body: body})
	return githubComment(comment), err
}

func (g *githubService) editComment(ctx context.Context, _ int, id int64, body string) (Comment, error) {
	comment, _, err := g.api.Issues.UpdateComment(ctx, g.owner, g.name, id, github.IssueCommentRequest{Body: body})
	return githubComment(comment), err
}

// canWrite can ask only by name, which may have passed to someone else.
func (g *githubService) canWrite(ctx context.Context, user User) (bool, error) {
	level, _, err := g.api.Repositories.GetPermissionLevel(ctx, g.owner, g.name, user.Name)
	if refused(err, http.StatusNotFound) || err == nil && level.GetUser().GetID() != user.ID {
		var current *github.User
		if current, _, err = g.api.Users.GetByID(ctx, user.ID); err == nil {
			level, _, err = g.api.Repositories.GetPermissionLevel(ctx, g.owner, g.name, current.GetLogin())
		}
	}
	// Maintain and custom roles are given as the basic role that they include.
	return level.GetUser().GetID() == user.ID && (level.GetPermission() == "write" || level.GetPermission() == "admin"), err
}

func (g *githubService) setStatus(ctx context.Context, revision string, status Status) error {
	// GitHub refuses a description with a character of four bytes, such as an emoji.
	description := strings.Map(func(r rune) rune {
		if utf8.RuneLen(r) > 3 {
			return utf8.RuneError
		}
		return r
	}, status.Description)
	_, _, err := g.api.Repositories.CreateStatus(ctx, g.owner, g.name, revision,
		github.RepoStatus{Context: &status.Name, State: new(string(status.State)), Description: &description})
	return err
}

func githubPull(pull *github.PullRequest) PullRequest {
	source := pull.GetHead().GetRepo()
	converted := PullRequest{
		Number: pull.GetNumber(), Author: githubUser(pull.User), Base: pull.GetBase().GetRef(), Head: pull.GetHead().GetSHA(),
		Ref: fmt.Sprintf("refs/pull/%d/head", pull.GetNumber()), Fork: source == nil || source.GetID() != pull.GetBase().GetRepo().GetID(),
		Open: pull.GetState() == "open", Updated: pull.GetUpdatedAt().Time,
	}
	// Until the merge, this field holds a trial merge.
	if pull.MergedAt != nil {
		converted.Merged = pull.GetMergeCommitSHA()
	}
	return converted
}

func githubComment(comment *github.IssueComment) Comment {
	return Comment{ID: comment.GetID(), Author: githubUser(comment.GetUser()), Body: comment.GetBody(), Updated: comment.GetUpdatedAt().Time}
}

func githubUser(user *github.User) User { return User{ID: user.GetID(), Name: user.GetLogin()} }
