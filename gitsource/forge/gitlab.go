package forge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	gitlab "gitlab.com/gitlab-org/api/client-go/v3"
	"golang.org/x/time/rate"
)

type gitlabService struct {
	project string
	api     *gitlab.Client
	account account
}

func openGitLab(at address, client *http.Client) (Forge, error) {
	// The SDK's own limiter and retries would sleep within a call.
	api, err := gitlab.NewAuthSourceClient(gitlab.Unauthenticated{}, gitlab.WithBaseURL(at.site.String()+"/api/v4"), gitlab.WithHTTPClient(client),
		gitlab.WithoutRetries(), gitlab.WithCustomLimiter(rate.NewLimiter(rate.Inf, 0)))
	if err != nil {
		return nil, fmt.Errorf("%w. Check --forge-url", err)
	}
	const access = "Give the token the scope api, and its account the role Developer"
	return &repository{service: &gitlabService{project: at.repo(), api: api}, at: at, commentLimit: 1_000_000, descriptionLimit: 255, advice: advice{
		credentials: checkToken, identity: access, read: access, comment: access, members: access,
		status: access + `. For a commit of a protected branch, it must also be "Allowed to merge" there`,
	}}, nil
}

func gitlabPages[T any](read func(gitlab.ListOptions) ([]*T, *gitlab.Response, error)) ([]*T, error) {
	return allPages(func(number int) (page[T], error) {
		items, response, err := read(gitlab.ListOptions{Page: int64(number), PerPage: pageSize})
		if err != nil {
			return page[T]{}, err
		}
		return page[T]{items, response.ContentLength, response.NextPage != 0 || response.NextLink != ""}, nil
	})
}

func (g *gitlabService) visible(ctx context.Context) error {
	_, _, err := g.api.Projects.GetProject(g.project, nil, gitlab.WithContext(ctx))
	return err
}

func (g *gitlabService) identity(ctx context.Context) (func(User) bool, error) {
	return g.account.identity(func() (int64, error) {
		user, _, err := g.api.Users.CurrentUser(gitlab.WithContext(ctx))
		return value(user).ID, err
	})
}

func (g *gitlabService) pullRequests(ctx context.Context) ([]PullRequest, error) {
	requests, err := gitlabPages(func(page gitlab.ListOptions) ([]*gitlab.BasicMergeRequest, *gitlab.Response, error) {
		options := &gitlab.ListProjectMergeRequestsOptions{ListOptions: page, State: new("opened"), OrderBy: new("created_at"), Sort: new("asc")}
		return g.api.MergeRequests.ListProjectMergeRequests(g.project, options, gitlab.WithContext(ctx))
	})
	return convert(requests, gitlabPull), err
}

func (g *gitlabService) pullRequest(ctx context.Context, number int) (PullRequest, error) {
	request, _, err := g.api.MergeRequests.GetMergeRequest(g.project, int64(number), nil, gitlab.WithContext(ctx))
	pull := gitlabPull(new(value(request).BasicMergeRequest))
	if pull.Merged != "" && pull.Merged == pull.Head {
		pull.Merged, err = g.fastForwarded(ctx, pull)
	}
	return pull, err
}

// fastForwarded is for a merge that made no commit of its own. GitLab can rebase on the way, and then
// does not tell the commit that it made. The target branch as it is now has the change all the same.
func (g *gitlabService) fastForwarded(ctx context.Context, pull PullRequest) (string, error) {
	branch, _, err := g.api.Branches.GetBranch(g.project, pull.Base, gitlab.WithContext(ctx))
	if refused(err, http.StatusNotFound) {
		return pull.Head, nil
	} else if err != nil {
		return "", err
	}
	tip := value(branch.Commit).ID
	shared, _, err := g.api.Repositories.MergeBase(g.project, &gitlab.MergeBaseOptions{Ref: &[]string{pull.Head, tip}}, gitlab.WithContext(ctx))
	switch {
	case value(shared).ID == pull.Head:
		return pull.Head, nil
	// It answers 400 for a commit that it no longer has, and 404 for two with nothing in common.
	case err == nil || refused(err, http.StatusBadRequest) || refused(err, http.StatusNotFound):
		return tip, nil
	}
	return "", err
}

func (g *gitlabService) notes(ctx context.Context, number int) ([]*gitlab.Note, error) {
	return gitlabPages(func(page gitlab.ListOptions) ([]*gitlab.Note, *gitlab.Response, error) {
		options := &gitlab.ListMergeRequestNotesOptions{ListOptions: page, OrderBy: new("created_at"), Sort: new("asc")}
		return g.api.Notes.ListMergeRequestNotes(g.project, int64(number), options, gitlab.WithContext(ctx))
	})
}

func (g *gitlabService) comments(ctx context.Context, number int) ([]Comment, error) {
	notes, err := g.notes(ctx, number)
	return convert(slices.DeleteFunc(notes, func(note *gitlab.Note) bool { return note.System || note.Type == gitlab.DiffNote }), gitlabComment), err
}

// quickAction allows for carriage returns, which GitLab drops before it looks.
var quickAction = regexp.MustCompile(`(?m)^\r*/\r*\w`)

// inert indents each line that could be a quick action, such as /merge. GitLab
// would carry that out as the account in use.
func inert(body string) *string { return new(quickAction.ReplaceAllString(body, " $0")) }

func (g *gitlabService) addComment(ctx context.Context, number int, body string) (Comment, error) {
	note, _, err := g.api.Notes.CreateMergeRequestNote(g.project, int64(number), &gitlab.CreateMergeRequestNoteOptions{Body: inert(body)}, gitlab.WithContext(ctx))
	return gitlabComment(note), err
}

func (g *gitlabService) editComment(ctx context.Context, number int, id int64, body string) (Comment, error) {
	note, _, err := g.api.Notes.UpdateMergeRequestNote(g.project, int64(number), id, &gitlab.UpdateMergeRequestNoteOptions{Body: inert(body)}, gitlab.WithContext(ctx))
	return gitlabComment(note), err
}

func (g *gitlabService) canWrite(ctx context.Context, user User) (bool, error) {
	member, _, err := g.api.ProjectMembers.GetInheritedProjectMember(g.project, user.ID, gitlab.WithContext(ctx))
	return value(member).State == "active" && member.AccessLevel >= gitlab.DeveloperPermissions, err
}

// setStatus names no ref at first, so that the status joins the commit's newest
// pipeline. A second pipeline would hide the first one's result.
func (g *gitlabService) setStatus(ctx context.Context, revision string, status Status) error {
	state := map[State]gitlab.BuildStateValue{Pending: gitlab.Pending, Success: gitlab.Success, Failure: gitlab.Failed}[status.State]
	post := func(ref *string) error {
		options := &gitlab.SetCommitStatusOptions{Name: &status.Name, State: state, Description: &status.Description, Ref: ref}
		_, _, err := g.api.Commits.SetCommitStatus(g.project, revision, options, gitlab.WithContext(ctx))
		if r, ok := errors.AsType[*refusal](err); ok && r.status == http.StatusBadRequest && strings.Contains(r.reason, "Cannot transition status") {
			// It is pending already.
			return nil
		}
		return err
	}
	unplaced := post(nil)
	if !refused(unplaced, http.StatusNotFound) {
		return unplaced
	}
	// No branch here holds a fork's commit. The name of the fork's branch will not do,
	// as the status would count for this repository's branch of that name.
	pulls, err := g.pullRequests(ctx)
	if i := slices.IndexFunc(pulls, func(pull PullRequest) bool { return pull.Head == revision }); i >= 0 {
		return post(&pulls[i].Ref)
	}
	return cmp.Or(err, unplaced)
}

func gitlabPull(request *gitlab.BasicMergeRequest) PullRequest {
	pull := PullRequest{
		Number: int(request.IID), Author: gitlabUser(request.Author), Base: request.TargetBranch, Head: request.SHA,
		Ref: fmt.Sprintf("refs/merge-requests/%d/head", request.IID), Fork: request.SourceProjectID != request.TargetProjectID,
		// It is locked during a merge, and opens again if that fails.
		Open: request.State == "opened" || request.State == "locked", Updated: updated(request.UpdatedAt, request.UserNotesCount),
	}
	if request.State == "merged" {
		// A fast-forward makes no merge commit, with a squash or without.
		pull.Merged = cmp.Or(request.MergeCommitSHA, request.SquashCommitSHA, request.SHA)
	}
	return pull
}

func gitlabComment(note *gitlab.Note) Comment {
	n := value(note)
	return Comment{ID: n.ID, Author: User{ID: n.Author.ID, Name: n.Author.Username}, Body: n.Body, Updated: value(n.UpdatedAt)}
}

func gitlabUser(user *gitlab.BasicUser) User {
	return User{ID: value(user).ID, Name: value(user).Username}
}
