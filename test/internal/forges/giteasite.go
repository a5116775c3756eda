package forges

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"code.gitea.io/sdk/gitea"
	"github.com/stretchr/testify/require"

	"github.com/windvane-dev/windvane/gitsource/forge"
)

type giteaSite struct {
	*Gitea
	t    testing.TB
	name string
	fork sync.Once
}

// NewSite makes a private repository, which the stranger may read.
func (g *Gitea) NewSite(t testing.TB) Site {
	s := &giteaSite{Gitea: g, t: t, name: fmt.Sprintf("fleet-%d", g.repos.Add(1))}
	_, _, err := g.As(Owner).CreateOrgRepo(organisation, gitea.CreateRepoOption{Name: s.name, Private: true, DefaultBranch: "main"})
	require.NoError(t, err)
	for role, mode := range map[Role]gitea.AccessMode{Bot: "write", Author: "write", Reviewer: "write", Stranger: "read"} {
		_, err := g.As(Owner).AddCollaborator(organisation, s.name, string(role), gitea.AddCollaboratorOption{Permission: &mode})
		require.NoError(t, err)
	}
	return s
}

func (s *giteaSite) Options() forge.Options {
	return forge.Options{Kind: "gitea", CloneURL: fmt.Sprintf("%s/%s/%s.git", s.URL, organisation, s.name), Token: s.tokens[Bot]}
}

func (s *giteaSite) PushURL(role Role) string {
	owner := organisation
	if role == Stranger {
		owner = string(Stranger)
		s.fork.Do(func() {
			s.awaitFirstPush()
			_, _, err := s.As(Stranger).CreateFork(organisation, s.name, gitea.CreateForkOption{})
			require.NoError(s.t, err)
		})
	}
	return fmt.Sprintf("http://%s:%s@%s/%s/%s.git", role, s.tokens[role], strings.TrimPrefix(s.URL, "http://"), owner, s.name)
}

// awaitFirstPush is needed as Gitea takes a repository for empty until a queue has
// seen the push.
func (s *giteaSite) awaitFirstPush() {
	Await(s.t, "a first push", func() bool {
		repo, _, err := s.As(Owner).GetRepo(organisation, s.name)
		require.NoError(s.t, err)
		return !repo.Empty
	})
}

func (s *giteaSite) AddWebhook(url, secret string) {
	_, _, err := s.As(Owner).CreateRepoHook(organisation, s.name, gitea.CreateHookOption{
		Type: gitea.HookTypeGitea, Active: true, Config: map[string]string{"url": url, "secret": secret, "content_type": "json"},
		Events: []string{"push", "create", "delete", "pull_request", "issue_comment"},
	})
	require.NoError(s.t, err)
}

func (s *giteaSite) Open(role Role, branch, base string) int {
	s.awaitFirstPush()
	if role == Stranger {
		branch = string(Stranger) + ":" + branch
	}
	pull, _, err := s.As(role).CreatePullRequest(organisation, s.name, gitea.CreatePullRequestOption{Head: branch, Base: base, Title: "Merge " + branch})
	require.NoError(s.t, err)
	return int(pull.Index)
}

func (s *giteaSite) head(number int) string {
	refs, _, err := s.As(Owner).GetRepoRefs(organisation, s.name, fmt.Sprintf("pull/%d/head", number))
	require.NoError(s.t, err)
	return refs[0].Object.SHA
}

func (s *giteaSite) AwaitHead(number int, revision string) {
	Await(s.t, "the pull request to be at "+revision, func() bool { return s.head(number) == revision })
}

func (s *giteaSite) Say(role Role, number int, text string) {
	_, _, err := s.As(role).CreateIssueComment(organisation, s.name, int64(number), gitea.CreateIssueCommentOption{Body: text})
	require.NoError(s.t, err)
}

func (s *giteaSite) review(role Role, number int, state gitea.ReviewStateType) {
	_, _, err := s.As(role).CreatePullReview(organisation, s.name, int64(number), gitea.CreatePullReviewOptions{State: state, Body: "Reviewed."})
	require.NoError(s.t, err)
}

func (s *giteaSite) Approve(role Role, number int) { s.review(role, number, gitea.ReviewStateApproved) }
func (s *giteaSite) Remark(role Role, number int)  { s.review(role, number, gitea.ReviewStateComment) }
func (s *giteaSite) RequestChanges(role Role, number int) {
	s.review(role, number, gitea.ReviewStateRequestChanges)
}

// Withdraw has the owner dismiss the approval, as a reviewer cannot.
func (s *giteaSite) Withdraw(role Role, number int) {
	for _, review := range untilEmpty(s.t, func(page gitea.ListOptions) ([]*gitea.PullReview, *gitea.Response, error) {
		return s.As(Owner).ListPullReviews(organisation, s.name, int64(number), gitea.ListPullReviewsOptions{ListOptions: page})
	}) {
		if review.State == gitea.ReviewStateApproved && !review.Dismissed && review.Reviewer.UserName == string(role) {
			_, err := s.As(Owner).DismissPullReview(organisation, s.name, int64(number), review.ID, gitea.DismissPullReviewOptions{Message: "Withdrawn."})
			require.NoError(s.t, err)
		}
	}
}

func (s *giteaSite) Merge(number int, method Method) {
	style := gitea.MergeStyle(method)
	if method == FastForward {
		style = "fast-forward-only"
		_, _, err := s.As(Owner).EditRepo(organisation, s.name, gitea.EditRepoOption{HasPullRequests: new(true), AllowFastForwardOnlyMerge: new(true)})
		require.NoError(s.t, err)
	}
	Await(s.t, "the pull request to be mergeable", func() bool {
		merged, response, err := s.As(Reviewer).MergePullRequest(organisation, s.name, int64(number), gitea.MergePullRequestOption{Style: style})
		require.NoError(s.t, err)
		// Gitea answers 405 while it looks for conflicts.
		require.True(s.t, merged || response.StatusCode == http.StatusMethodNotAllowed, "merge: %s", response.Status)
		return merged
	})
}

func (s *giteaSite) Close(number int) {
	_, _, err := s.As(Reviewer).EditPullRequest(organisation, s.name, int64(number), gitea.EditPullRequestOption{State: new(gitea.StateClosed)})
	require.NoError(s.t, err)
}

func (s *giteaSite) Notes(number int) (notes []Note) {
	// This list has no pages.
	comments, _, err := s.As(Owner).ListIssueComments(organisation, s.name, int64(number), gitea.ListIssueCommentOptions{})
	require.NoError(s.t, err)
	for _, comment := range comments {
		notes = append(notes, Note{ID: comment.ID, Author: comment.Poster.UserName, Body: comment.Body})
	}
	return notes
}

func (s *giteaSite) DeleteNote(_ int, id int64) {
	_, err := s.As(Owner).DeleteIssueComment(organisation, s.name, id)
	require.NoError(s.t, err)
}

func (s *giteaSite) Statuses(revision string) (statuses []forge.Status) {
	s.awaitFirstPush()
	for {
		// The SDK cannot ask for a stable order, so a status that is set meanwhile shifts
		// the pages. Each has its own number within the commit.
		all := untilEmpty(s.t, func(page gitea.ListOptions) ([]*gitea.Status, *gitea.Response, error) {
			return s.As(Owner).ListStatuses(organisation, s.name, revision, gitea.ListStatusesOption{ListOptions: page})
		})
		slices.SortFunc(all, func(a, b *gitea.Status) int { return cmp.Compare(a.ID, b.ID) })
		if len(slices.CompactFunc(slices.Clone(all), func(a, b *gitea.Status) bool { return a.ID == b.ID })) == len(all) {
			for _, status := range all {
				statuses = append(statuses, forge.Status{Name: status.Context, State: forge.State(status.State), Description: status.Description})
			}
			return statuses
		}
	}
}

func untilEmpty[T any](t testing.TB, read func(gitea.ListOptions) ([]T, *gitea.Response, error)) (all []T) {
	for page := 1; ; page++ {
		items, _, err := read(gitea.ListOptions{Page: page})
		require.NoError(t, err)
		if len(items) == 0 {
			return all
		}
		all = append(all, items...)
	}
}
