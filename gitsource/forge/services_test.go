package forge

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	gitlab "gitlab.com/gitlab-org/api/client-go/v3"
)

func TestAnApprovalOnGitLabIsOfTheVersionAtItsTime(t *testing.T) {
	at := func(second int64) time.Time { return time.Unix(second, 0) }
	versions := []*gitlab.MergeRequestDiffVersion{
		{HeadCommitSHA: "a", CreatedAt: new(at(100))},
		{HeadCommitSHA: "b", CreatedAt: new(at(200))},
		// A change of the target branch makes a version with the same head.
		{HeadCommitSHA: "b", CreatedAt: new(at(300))},
	}
	for span, want := range map[[2]int64]string{
		{40, 50}: "", {90, 110}: "a", {150, 199}: "a", {199, 200}: "", {190, 210}: "", {200, 201}: "b", {290, 310}: "b", {900, 901}: "b",
	} {
		assert.Equal(t, want, headDuring(versions, at(span[0]), at(span[1])), span)
	}
	assert.Empty(t, headDuring(versions, time.Time{}, time.Time{}), "no time is known")
}

func TestMergedOnGitLabIsTheLastCommitThatTheMergeMade(t *testing.T) {
	request := &gitlab.BasicMergeRequest{State: "locked", SHA: "head", SquashCommitSHA: "squash", MergeCommitSHA: "merge"}
	assert.True(t, gitlabPull(request).Open)
	assert.Empty(t, gitlabPull(request).Merged)
	request.State = "merged"
	assert.Equal(t, "merge", gitlabPull(request).Merged)
}

func TestAPageOfUnsentReviewsOnGiteaDoesNotEndTheList(t *testing.T) {
	approvals, err := server(func(r *http.Request) *http.Response {
		return respond(http.StatusOK, map[string]string{
			"1": `[{"id": 1, "user": {"id": 7}, "state": "APPROVED"}, {"id": 2, "user": {"id": -1}, "state": "APPROVED"}]`,
			"2": `[]`,
			"3": `[{"id": 5, "user": {"id": 7}, "state": "REQUEST_CHANGES"}, null]`,
		}[r.URL.Query().Get("page")], "X-Total-Count", "6")
	}).as(t, "gitea").Approvals(t.Context(), 1)
	require.NoError(t, err)
	assert.Empty(t, approvals)
}

func TestAPullRequestOnGitHubWhoseForkIsGoneIsStillAFork(t *testing.T) {
	pull, err := server(func(*http.Request) *http.Response {
		return respond(http.StatusOK, `{"number": 1, "user": null, "head": {"sha": "a", "repo": null}, "base": {"repo": {"id": 1}}}`)
	}).as(t, "github").PullRequest(t.Context(), 1)
	require.NoError(t, err)
	assert.True(t, pull.Fork)
}
