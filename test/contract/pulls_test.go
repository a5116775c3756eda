package contract

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/windvane-dev/windvane/gitsource/forge"
	"github.com/windvane-dev/windvane/test/internal/forges"
)

func TestOpenPullRequestsAreListedAcrossPages(t *testing.T) {
	on(t, everyForge, func(s *story) {
		var branches, heads []string
		for i := range 5 {
			branch := fmt.Sprint("change-", i)
			branches, heads = append(branches, branch), append(heads, s.commit(branch, branch))
		}
		s.push(forges.Author, branches...)
		var numbers []int
		for _, branch := range branches {
			numbers = append(numbers, s.site.Open(forges.Author, branch, "main"))
		}
		s.site.Close(numbers[0])

		pulls := s.pulls()
		require.Len(s, pulls, 4)
		for i, pull := range pulls {
			assert.Equal(s, forge.PullRequest{
				Number: numbers[i+1], Author: forge.User{ID: pull.Author.ID, Name: "author"}, Base: "main", Head: heads[i+1], Ref: pull.Ref, Open: true, Updated: pull.Updated,
			}, pull)
			assert.Positive(s, pull.Author.ID)
			assert.WithinDuration(s, time.Now(), pull.Updated, 5*time.Minute)
			assert.Equal(s, pull, s.pull(pull.Number))
		}
		assert.Equal(s, heads[1], s.fetch(pulls[0].Ref))

		closed := s.pull(numbers[0])
		assert.False(s, closed.Open)
		assert.Empty(s, closed.Merged)
		assert.Equal(s, heads[0], closed.Head)
	})
}

func TestAForksPullRequestIsReadAndMarkedInTheRepositoryItself(t *testing.T) {
	on(t, everyForge, func(s *story) {
		number, head := s.propose(forges.Stranger, "change")
		pull := s.pull(number)
		assert.True(s, pull.Fork)
		assert.Equal(s, "stranger", pull.Author.Name)
		assert.Equal(s, head, pull.Head)
		assert.Equal(s, head, s.fetch(pull.Ref))
		assert.Equal(s, []forge.PullRequest{pull}, s.pulls())

		statuses := []forge.Status{{Name: "windvane/plan", State: forge.Pending}, {Name: "windvane/plan", State: forge.Success}}
		for _, status := range statuses {
			require.NoError(s, s.forge.SetStatus(s.Context(), head, status))
		}
		assert.Equal(s, statuses, s.site.Statuses(head))
	})
}

func TestUpdatedMovesWithEachPushAndComment(t *testing.T) {
	on(t, everyForge, func(s *story) {
		number, _ := s.propose(forges.Author, "change")
		opened := s.pulls()[0].Updated
		s.nextSecond(opened)
		head := s.amend(number, "change", "more")
		s.eventually("the push to show", func() bool { return s.pulls()[0].Updated.After(opened) })
		assert.Equal(s, head, s.pulls()[0].Head)
		assert.Equal(s, head, s.fetch(s.pull(number).Ref))

		for range 2 {
			before := s.pulls()[0].Updated
			if s.kind == "github" {
				s.nextSecond(before)
			}
			s.site.Say(forges.Reviewer, number, "A question.")
			assert.True(s, s.pulls()[0].Updated.After(before))
		}
	})
}

func TestAMergeKeepsTheHeadAndTheApproval(t *testing.T) {
	t.Parallel()
	for _, method := range []forges.Method{forges.Merge, forges.Squash, forges.Rebase, forges.FastForward} {
		t.Run(string(method), func(t *testing.T) {
			on(t, append([]string{"newer-github"}, everyForge...), func(s *story) {
				s.commit("change", "earlier")
				if method != forges.FastForward {
					s.commit("main", "other")
				}
				number, head := s.propose(forges.Author, "change")
				s.site.Approve(forges.Reviewer, number)
				approvals := s.approvals(number)
				require.Len(s, approvals, 1)
				assert.Equal(s, head, approvals[0].Head)
				assert.Empty(s, s.pull(number).Merged)

				s.site.Merge(number, method)
				merged := s.fetch("main")
				assert.Subset(s, strings.Fields(s.git("ls-tree", "--name-only", merged)), []string{"earlier", "change"})
				assert.Equal(s, method == forges.FastForward, merged == head)
				if s.kind == "gitlab" && method == forges.Rebase {
					head = merged
				}
				check := func() {
					pull := s.pull(number)
					assert.False(s, pull.Open)
					assert.False(s, pull.Fork)
					assert.Equal(s, merged, pull.Merged)
					assert.Equal(s, head, pull.Head)
					assert.Equal(s, head, s.fetch(pull.Ref))
					assert.Equal(s, approvals, s.approvals(number))
				}
				check()
				assert.Empty(s, s.pulls())

				s.git("reset", "--quiet", "--hard", merged)
				s.commit("change", "later")
				s.git("push", "--quiet", "--force", s.site.PushURL(forges.Author), "change", "change:main")
				check()
				s.git("push", "--quiet", s.site.PushURL(forges.Author), ":change")
				check()
			})
		})
	}
}

func TestAMissingPullRequestIsNotFound(t *testing.T) {
	on(t, everyForge, func(s *story) {
		assert.Empty(s, s.pulls(), "before the first push")
		s.propose(forges.Author, "change")
		_, err := s.forge.PullRequest(s.Context(), 7)
		assert.ErrorIs(s, err, forge.ErrNotFound)
		_, err = s.forge.Approvals(s.Context(), 7)
		assert.ErrorIs(s, err, forge.ErrNotFound)
		_, err = s.forge.Comments(s.Context(), 7)
		assert.ErrorIs(s, err, forge.ErrNotFound)
		_, err = s.forge.Comment(s.Context(), 7, 0, "A plan.")
		assert.ErrorIs(s, err, forge.ErrNotFound)
	})
}
