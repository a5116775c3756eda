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

func TestCommentsAreWhatUsersWroteTheOldestFirst(t *testing.T) {
	on(t, everyForge, func(s *story) {
		number, _ := s.propose(forges.Author, "change")
		s.site.Approve(forges.Reviewer, number)
		roles := []forges.Role{forges.Author, forges.Bot, forges.Stranger, forges.Reviewer, forges.Bot, forges.Author, forges.Author}
		for i, role := range roles {
			s.site.Say(role, number, fmt.Sprint("Comment ", i))
			require.Len(s, s.comments(number), i+1)
		}
		var last int64
		for i, comment := range s.comments(number) {
			assert.Equal(s, fmt.Sprint("Comment ", i), comment.Body)
			assert.Equal(s, roles[i] == forges.Bot, comment.Own)
			assert.Equal(s, string(roles[i]), strings.TrimSuffix(comment.Author.Name, "[bot]"))
			assert.WithinDuration(s, time.Now(), comment.Updated, 5*time.Minute)
			assert.Greater(s, comment.ID, last)
			last = comment.ID
		}
	})
}

func TestACommentIsEditedInPlaceAndAddedAgainOnceDeleted(t *testing.T) {
	on(t, everyForge, func(s *story) {
		number, _ := s.propose(forges.Author, "change")
		first := s.comment(number, 0, "<!-- a mark -->\nThe first plan.")
		assert.True(s, first.Own)
		assert.Equal(s, []forge.Comment{first}, s.comments(number))

		s.nextSecond(first.Updated)
		second := s.comment(number, first.ID, "The second plan ✓")
		assert.True(s, second.Updated.After(first.Updated))
		assert.Equal(s, []forge.Comment{second}, s.comments(number))
		assert.Equal(s, []forges.Note{{ID: first.ID, Author: "bot", Body: "The second plan ✓"}}, s.site.Notes(number))

		s.site.DeleteNote(number, first.ID)
		assert.Empty(s, s.comments(number))
		third := s.comment(number, first.ID, "The third plan.")
		assert.Greater(s, third.ID, first.ID)
		assert.Equal(s, []forges.Note{{ID: third.ID, Author: "bot", Body: "The third plan."}}, s.site.Notes(number))
	})
}

func TestACommentMayReachTheLimitAndNoMore(t *testing.T) {
	on(t, everyForge, func(s *story) {
		number, _ := s.propose(forges.Author, "change")
		longest := strings.Repeat("x", s.forge.CommentLimit())
		comment := s.comment(number, 0, longest)
		for _, body := range []string{longest + "x", "", " \n"} {
			_, err := s.forge.Comment(s.Context(), number, comment.ID, body)
			assert.ErrorIs(s, err, forge.ErrRejected)
		}
		comments := s.comments(number)
		require.Len(s, comments, 1)
		assert.True(s, comments[0].Body == longest)
	})
}
