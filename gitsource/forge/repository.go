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
)

// service is what differs between forges. Where one refuses a request, the error
// is a [refusal].
type service interface {
	// visible fails unless the account can see the repository.
	visible(ctx context.Context) error
	// identity returns a test of whether a user is the account in use.
	identity(ctx context.Context) (func(User) bool, error)
	pullRequests(ctx context.Context) ([]PullRequest, error)
	pullRequest(ctx context.Context, number int) (PullRequest, error)
	approvals(ctx context.Context, number int) ([]Approval, error)
	comments(ctx context.Context, number int) ([]Comment, error)
	addComment(ctx context.Context, number int, body string) (Comment, error)
	editComment(ctx context.Context, number int, id int64, body string) (Comment, error)
	canWrite(ctx context.Context, user User) (bool, error)
	setStatus(ctx context.Context, revision string, status Status) error
}

// repository is the part of a [Forge] that is the same on every service.
type repository struct {
	service service
	at      address
	// commentLimit is in bytes, and descriptionLimit in characters.
	commentLimit, descriptionLimit int
	advice                         advice
}

func (r *repository) CommentLimit() int { return r.commentLimit }

func (r *repository) PullRequests(ctx context.Context) ([]PullRequest, error) {
	pulls, err := r.service.pullRequests(ctx)
	if err != nil {
		return nil, r.explain(err, "list the pull requests", r.advice.read)
	}
	// A new one has no head until the service has prepared it.
	pulls = slices.DeleteFunc(pulls, func(pull PullRequest) bool { return pull.Head == "" })
	return ordered(pulls, func(pull PullRequest) int { return pull.Number }), nil
}

func (r *repository) PullRequest(ctx context.Context, number int) (PullRequest, error) {
	pull, err := r.service.pullRequest(ctx, number)
	return pull, r.explain(r.missing(ctx, err), fmt.Sprintf("read pull request %d", number), r.advice.read)
}

func (r *repository) Approvals(ctx context.Context, number int) ([]Approval, error) {
	approvals, err := r.service.approvals(ctx, number)
	return approvals, r.explain(r.missing(ctx, err), fmt.Sprintf("read the reviews of pull request %d", number), r.advice.read)
}

func (r *repository) Comments(ctx context.Context, number int) ([]Comment, error) {
	isOwn, err := r.identity(ctx)
	if err != nil {
		return nil, err
	}
	comments, err := r.service.comments(ctx, number)
	if err != nil {
		return nil, r.explain(r.missing(ctx, err), fmt.Sprintf("read the comments of pull request %d", number), r.advice.comment)
	}
	for i := range comments {
		comments[i].Own = isOwn(comments[i].Author)
	}
	return ordered(comments, func(comment Comment) int64 { return comment.ID }), nil
}

func (r *repository) Comment(ctx context.Context, number int, id int64, body string) (Comment, error) {
	doing := fmt.Sprintf("comment on pull request %d", number)
	if len(body) > r.commentLimit || strings.TrimSpace(body) == "" {
		return Comment{}, r.explain(fmt.Errorf("%w: it must have some text and at most %d bytes, and has %d", ErrRejected, r.commentLimit, len(body)), doing, "")
	}
	// This comes first, so that nothing can fail once the comment is written.
	isOwn, err := r.identity(ctx)
	if err != nil {
		return Comment{}, err
	}
	var comment Comment
	if id != 0 {
		comment, err = r.service.editComment(ctx, number, id, body)
	}
	if id == 0 || refused(err, http.StatusNotFound) {
		comment, err = r.service.addComment(ctx, number, body)
	}
	if err != nil {
		return Comment{}, r.explain(r.missing(ctx, err), doing, r.advice.comment)
	}
	comment.Own = isOwn(comment.Author)
	return comment, nil
}

func (r *repository) CanWrite(ctx context.Context, user User) (bool, error) {
	// Deleted and imported accounts have no ID.
	if user.ID <= 0 {
		return false, nil
	}
	can, err := r.service.canWrite(ctx, user)
	if err = r.missing(ctx, err); errors.Is(err, ErrNotFound) {
		return false, nil
	}
	return can && err == nil, r.explain(err, "ask whether "+user.Name+" may push", r.advice.members)
}

var fullHash = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)

func (r *repository) SetStatus(ctx context.Context, revision string, status Status) error {
	doing := fmt.Sprintf("set the status %s of commit %.12s", status.Name, revision)
	if !fullHash.MatchString(revision) || status.Name == "" || !slices.Contains([]State{Pending, Success, Failure}, status.State) {
		return r.explain(fmt.Errorf("%w: it needs a full hash, a name and a known state", ErrRejected), doing, "")
	}
	status.Description = shorten(status.Description, r.descriptionLimit)
	err := r.missing(ctx, r.service.setStatus(ctx, revision, status))
	if errors.Is(err, ErrNotFound) {
		err = fmt.Errorf("%w: the forge has no such commit. Check that --forge-repo names the same repository as --repo", ErrRejected)
	}
	return r.explain(err, doing, r.advice.status)
}

func (r *repository) identity(ctx context.Context) (func(User) bool, error) {
	isOwn, err := r.service.identity(ctx)
	return isOwn, r.explain(err, "ask which account is in use", r.advice.identity)
}

// missing makes [ErrNotFound] of a 404, if the repository is there. Services also
// answer 404 to an account that has lost its access, and then nothing is gone.
func (r *repository) missing(ctx context.Context, err error) error {
	if !refused(err, http.StatusNotFound) {
		return err
	}
	return cmp.Or(r.service.visible(ctx), ErrNotFound)
}

// shorten counts characters, as the services do.
func shorten(text string, limit int) string {
	characters := []rune(text)
	if len(characters) > limit {
		characters = append(characters[:limit-1], '…')
	}
	return string(characters)
}
