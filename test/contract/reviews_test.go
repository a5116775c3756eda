package contract

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/windvane-dev/windvane/gitsource/forge"
	"github.com/windvane-dev/windvane/test/internal/forges"
)

type heads = map[forges.Role]string

func TestOnlyApprovalsThatStandCount(t *testing.T) {
	on(t, everyForge, func(s *story) {
		number, first := s.propose(forges.Author, "change")
		assert.Empty(s, s.approvals(number))

		plan := s.comment(number, 0, "A plan.")
		s.site.Approve(forges.Reviewer, number)
		require.Equal(s, heads{forges.Reviewer: first}, s.approved(number))
		approval := s.approvals(number)[0]
		assert.WithinRange(s, approval.At, plan.Updated, time.Now())
		assert.Equal(s, s.user(forges.Reviewer, number), approval.By)

		second := s.amend(number, "change", "more")
		assert.Equal(s, heads{forges.Reviewer: first}, s.approved(number), "a push does not move an approval")
		for range 3 {
			s.site.Remark(forges.Reviewer, number)
		}
		assert.Equal(s, []forge.Approval{approval}, s.approvals(number), "a remark does not undo it")

		s.site.Approve(forges.Reviewer, number)
		s.site.Approve(forges.Bot, number)
		others := s.approved(number)
		assert.Len(s, others, 2)
		assert.Equal(s, second, others[forges.Reviewer])
		delete(others, forges.Reviewer)

		s.site.Withdraw(forges.Reviewer, number)
		assert.Equal(s, others, s.approved(number), "the earlier approval does not come back")

		s.site.Approve(forges.Reviewer, number)
		assert.Len(s, s.approved(number), 2)
		s.site.RequestChanges(forges.Reviewer, number)
		assert.Equal(s, others, s.approved(number))
		s.site.Approve(forges.Reviewer, number)
		assert.Equal(s, second, s.approved(number)[forges.Reviewer])
	})
}

func TestOnlyThoseWhoMayPushCanWrite(t *testing.T) {
	on(t, everyForge, func(s *story) {
		number, _ := s.propose(forges.Author, "change")
		author, stranger := s.pull(number).Author, s.user(forges.Stranger, number)
		assert.True(s, s.canWrite(author))
		assert.True(s, s.canWrite(s.user(forges.Reviewer, number)))
		assert.False(s, s.canWrite(stranger))

		assert.False(s, s.canWrite(forge.User{ID: 987654, Name: "deleted"}))
		assert.False(s, s.canWrite(forge.User{ID: -1, Name: "Ghost"}))
		assert.True(s, s.canWrite(forge.User{ID: author.ID, Name: "former-name"}), "the ID outlasts a change of name")
		assert.False(s, s.canWrite(forge.User{ID: stranger.ID, Name: author.Name}), "a name that another now has gives nothing")
	})
}
