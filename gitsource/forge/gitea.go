package forge

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"code.gitea.io/sdk/gitea"
)

// giteaService is Gitea, and Forgejo, which has the same API.
type giteaService struct {
	address
	http    *http.Client
	account account
}

func openGitea(at address, client *http.Client) Forge {
	return &repository{
		service: &giteaService{address: at, http: client},
		at:      at,
		// Gitea has no limit. However it is escaped, this stays within the 1 MiB that
		// proxies often allow.
		commentLimit:     128 << 10,
		descriptionLimit: 255,
		advice: advice{
			credentials: checkToken,
			identity:    "Give the token the scope read:user",
			read:        "Give the token the scope write:repository, and its account access to the code and pull requests",
			comment:     "Give the token the scope write:issue, and its account write access to pull requests",
			members:     "Give the token the scope write:repository, and its account write access",
			status:      "Give the token the scope write:repository, and its account write access to the code",
		},
	}
}

// api makes a client for each call, as the SDK keeps the context in the client.
func (g *giteaService) api(ctx context.Context) *gitea.Client {
	// An empty version turns off the probe, which is all that could fail.
	client, _ := gitea.NewClient(g.site.String(), gitea.SetGiteaVersion(""), gitea.SetHTTPClient(g.http), gitea.SetContext(ctx))
	return client
}

// giteaPages goes by the total too. Some lists have no Link header, some come whole
// whatever the page, and a page of reviews is short of others' unsent ones.
func giteaPages[T any](read func(gitea.ListOptions) ([]*T, *gitea.Response, error)) ([]*T, error) {
	longest := 1
	return allPages(func(number int) (page[T], error) {
		items, response, err := read(gitea.ListOptions{Page: number, PageSize: pageSize})
		if err != nil {
			return page[T]{}, err
		}
		longest = max(longest, len(items))
		total, _ := strconv.Atoi(response.Header.Get("X-Total-Count"))
		return page[T]{items, response.ContentLength, response.NextPage != 0 || number*longest < total}, nil
	})
}

func (g *giteaService) visible(ctx context.Context) error {
	_, _, err := g.api(ctx).GetRepo(g.owner, g.name)
	return err
}

func (g *giteaService) identity(ctx context.Context) (func(User) bool, error) {
	return g.account.identity(func() (int64, error) {
		user, _, err := g.api(ctx).GetMyUserInfo()
		return value(user).ID, err
	})
}

func (g *giteaService) pullRequests(ctx context.Context) ([]PullRequest, error) {
	pulls, err := giteaPages(func(page gitea.ListOptions) ([]*gitea.PullRequest, *gitea.Response, error) {
		return g.api(ctx).ListRepoPullRequests(g.owner, g.name, gitea.ListPullRequestsOptions{ListOptions: page, State: gitea.StateOpen, Sort: "oldest"})
	})
	if refused(err, http.StatusNotFound) {
		// That is also the answer before the first push, and with pull requests turned off.
		repo, _, _ := g.api(ctx).GetRepo(g.owner, g.name)
		if value(repo).Empty {
			return nil, nil
		}
		if value(repo).ID != 0 {
			return nil, errors.New("the repository shows none to this account. Enable pull requests in its settings, and give the account write access to them")
		}
	}
	return convert(pulls, giteaPull), err
}

func (g *giteaService) pullRequest(ctx context.Context, number int) (PullRequest, error) {
	found, _, err := g.api(ctx).GetPullRequest(g.owner, g.name, int64(number))
	if err != nil {
		return PullRequest{}, err
	}
	// The head that Gitea gives is the branch's, which may move on after a merge.
	pull := giteaPull(found)
	refs, _, err := g.api(ctx).GetRepoRefs(g.owner, g.name, pull.Ref)
	if err != nil && !refused(err, http.StatusNotFound) {
		return PullRequest{}, err
	}
	for _, ref := range refs {
		if value(ref).Ref == pull.Ref {
			pull.Head = value(ref.Object).SHA
		}
	}
	return pull, nil
}

func (g *giteaService) approvals(ctx context.Context, number int) ([]Approval, error) {
	reviews, err := giteaPages(func(page gitea.ListOptions) ([]*gitea.PullReview, *gitea.Response, error) {
		return g.api(ctx).ListPullReviews(g.owner, g.name, int64(number), gitea.ListPullReviewsOptions{ListOptions: page})
	})
	var standing verdicts
	for _, review := range ordered(reviews, func(review *gitea.PullReview) int64 { return review.ID }) {
		if approves := review.State == gitea.ReviewStateApproved; approves || review.State == gitea.ReviewStateRequestChanges {
			standing.add(Approval{By: giteaUser(review.Reviewer), Head: review.CommitID, At: review.Submitted}, approves && !review.Dismissed)
		}
	}
	return standing, err
}

func (g *giteaService) comments(ctx context.Context, number int) ([]Comment, error) {
	comments, err := giteaPages(func(page gitea.ListOptions) ([]*gitea.Comment, *gitea.Response, error) {
		return g.api(ctx).ListIssueComments(g.owner, g.name, int64(number), gitea.ListIssueCommentOptions{ListOptions: page})
	})
	return convert(comments, giteaComment), orMissing(err, g.findPull(ctx, number))
}

func (g *giteaService) addComment(ctx context.Context, number int, body string) (Comment, error) {
	comment, _, err := g.api(ctx).CreateIssueComment(g.owner, g.name, int64(number), gitea.CreateIssueCommentOption{Body: body})
	return giteaComment(comment), orMissing(err, g.findPull(ctx, number))
}

func (g *giteaService) editComment(ctx context.Context, _ int, id int64, body string) (Comment, error) {
	comment, _, err := g.api(ctx).EditIssueComment(g.owner, g.name, id, gitea.EditIssueCommentOption{Body: body})
	return giteaComment(comment), err
}

func (g *giteaService) setStatus(ctx context.Context, revision string, status Status) error {
	_, _, err := g.api(ctx).CreateStatus(g.owner, g.name, revision,
		gitea.CreateStatusOption{Context: status.Name, State: gitea.StatusState(status.State), Description: status.Description})
	return orMissing(err, func() error {
		_, _, err := g.api(ctx).GetSingleCommit(g.owner, g.name, revision)
		return err
	})
}

// orMissing looks into a 500, which is also how Gitea answers some requests about
// a pull request or a commit that is not there.
func orMissing(err error, find func() error) error {
	if refused(err, http.StatusInternalServerError) {
		if absent := find(); refused(absent, http.StatusNotFound) {
			return absent
		}
	}
	return err
}

func (g *giteaService) findPull(ctx context.Context, number int) func() error {
	return func() error {
		_, err := g.pullRequest(ctx, number)
		return err
	}
}

func giteaPull(pull *gitea.PullRequest) PullRequest {
	base, head := value(pull.Base), value(pull.Head)
	converted := PullRequest{
		Number: int(pull.Index), Author: giteaUser(pull.Poster), Base: base.Ref, Head: head.Sha, Ref: fmt.Sprintf("refs/pull/%d/head", pull.Index),
		// Any reader can open one with no branch, by a push to refs/for/.
		Fork: head.RepoID != base.RepoID || head.Name == "",
		Open: pull.State == gitea.StateOpen, Updated: updated(pull.Updated, int64(pull.Comments)),
	}
	if pull.HasMerged {
		converted.Merged = value(pull.MergedCommitID)
	}
	return converted
}

func giteaComment(comment *gitea.Comment) Comment {
	c := value(comment)
	return Comment{ID: c.ID, Author: giteaUser(c.Poster), Body: c.Body, Updated: c.Updated}
}

func giteaUser(user *gitea.User) User { return User{ID: value(user).ID, Name: value(user).UserName} }
