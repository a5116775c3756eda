package forge

import (
	"context"
	"slices"
	"time"

	gitlab "gitlab.com/gitlab-org/api/client-go/v3"
)

// noteDelay is how long after an approval GitLab's queue may write its note.
const noteDelay = 30 * time.Second

// approvals works out each one's commit from its time, as GitLab records none.
func (g *gitlabService) approvals(ctx context.Context, number int) ([]Approval, error) {
	approvers, err := g.approvers(ctx, number)
	if err != nil || len(approvers) == 0 {
		return nil, err
	}
	// These are read last, so that they include each that was approved.
	versions, err := gitlabPages(func(page gitlab.ListOptions) ([]*gitlab.MergeRequestDiffVersion, *gitlab.Response, error) {
		return g.api.MergeRequests.GetMergeRequestDiffVersions(g.project, int64(number), &gitlab.GetMergeRequestDiffVersionsOptions{ListOptions: page}, gitlab.WithContext(ctx))
	})
	if err != nil {
		return nil, err
	}
	versions = ordered(versions, func(version *gitlab.MergeRequestDiffVersion) int64 { return version.ID })

	var notes []*gitlab.Note
	var approvals []Approval
	for _, approver := range approvers {
		approval := Approval{By: gitlabUser(approver.User), At: value(approver.ApprovedAt)}
		doubt := time.Millisecond
		if approval.At.IsZero() {
			// Older releases give the time only in a system note.
			if notes == nil {
				if notes, err = g.notes(ctx, number); err != nil {
					return nil, err
				}
			}
			approval.At, doubt = notedApproval(notes, approval.By), noteDelay
		}
		earliest := approval.At.Add(-doubt)
		if approval.Head = headDuring(versions, earliest, approval.At); approval.Head == "" {
			// It may be from before a push, and so from before the plan of that.
			approval.At = earliest
		}
		approvals = append(approvals, approval)
	}
	return approvals, nil
}

// approvers leaves out those who have since asked for changes, as not every release
// takes their approval away.
func (g *gitlabService) approvers(ctx context.Context, number int) ([]*gitlab.MergeRequestApproverUser, error) {
	state, _, err := g.api.MergeRequestApprovals.GetConfiguration(g.project, int64(number), gitlab.WithContext(ctx))
	if err != nil || len(value(state).ApprovedBy) == 0 {
		return nil, err
	}
	reviewers, err := gitlabPages(func(page gitlab.ListOptions) ([]*gitlab.MergeRequestReviewer, *gitlab.Response, error) {
		return g.api.MergeRequests.GetMergeRequestReviewers(g.project, int64(number), gitlab.WithContext(ctx), gitlab.WithOffsetPaginationParameters(page.Page))
	})
	return slices.DeleteFunc(state.ApprovedBy, func(approver *gitlab.MergeRequestApproverUser) bool {
		return value(approver).User == nil || slices.ContainsFunc(reviewers, func(reviewer *gitlab.MergeRequestReviewer) bool {
			return reviewer.State == "requested_changes" && value(reviewer.User).ID == approver.User.ID
		})
	}), err
}

// notedApproval is zero if the note is not there yet.
func notedApproval(notes []*gitlab.Note, user User) (at time.Time) {
	for _, note := range notes {
		if note.System && note.Author.ID == user.ID && note.Body == "approved this merge request" {
			at = value(note.CreatedAt)
		}
	}
	return at
}

// headDuring is empty unless the head was one commit for the whole span. A guess
// could pass off a commit as approved that nobody has seen.
func headDuring(oldestFirst []*gitlab.MergeRequestDiffVersion, from, to time.Time) (head string) {
	for _, version := range oldestFirst {
		switch made := version.CreatedAt; {
		case made == nil:
			return ""
		case made.After(to):
			return head
		case head != "" && head != version.HeadCommitSHA && made.After(from):
			return ""
		}
		head = version.HeadCommitSHA
	}
	return head
}
