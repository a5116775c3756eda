package contract

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/windvane-dev/windvane/test/internal/forges"
)

func TestACommentRunsNoQuickAction(t *testing.T) {
	on(t, []string{"gitlab"}, func(s *story) {
		number, _ := s.propose(forges.Author, "change")
		comment := s.comment(number, 0, "/close\nA plan.")
		comment = s.comment(number, comment.ID, "A plan.\n\r/\rclose")
		assert.Equal(s, "A plan.\n /close", comment.Body)
		assert.True(s, s.pull(number).Open)
	})
}

func TestAMergeThatGitLabRebasesOnTheWayIsOnTheBase(t *testing.T) {
	on(t, []string{"gitlab"}, func(s *story) {
		s.commit("main", "other")
		number, head := s.propose(forges.Author, "change")
		s.site.Merge(number, forges.AutoRebase)

		pull := s.pull(number)
		assert.Equal(s, head, pull.Head)
		assert.NotEqual(s, head, pull.Merged)
		assert.Equal(s, s.fetch("main"), pull.Merged)
	})
}

func TestAnOlderGitLabTellsAnApprovalsTimeInANote(t *testing.T) {
	on(t, []string{"older-gitlab"}, func(s *story) {
		number, first := s.propose(forges.Author, "change")
		s.site.Say(forges.Author, number, "approved this merge request")
		s.site.Approve(forges.Reviewer, number)
		between := time.Now()
		s.amend(number, "change", "more")
		s.site.Say(forges.Reviewer, number, "approved this merge request")
		assert.Equal(s, heads{forges.Reviewer: first}, s.approved(number))
		assert.True(s, s.approvals(number)[0].At.Before(between))

		s.site.Withdraw(forges.Reviewer, number)
		s.site.Approve(forges.Reviewer, number)
		assert.Equal(s, heads{forges.Reviewer: ""}, s.approved(number), "the note may lag, and the push was just before it")
		assert.True(s, s.approvals(number)[0].At.Before(between), "so it covers no plan of that push")
	})
}
