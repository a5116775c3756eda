package contract

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/windvane-dev/windvane/gitsource/forge"
	"github.com/windvane-dev/windvane/test/internal/forges"
)

func TestAStatusReplacesTheOneBeforeIt(t *testing.T) {
	on(t, everyForge, func(s *story) {
		_, head := s.propose(forges.Author, "change")
		statuses := []forge.Status{
			{Name: "windvane/plan", State: forge.Pending, Description: "Planning"},
			{Name: "windvane/apply/prod", State: forge.Pending, Description: "Waiting"},
			{Name: "windvane/plan", State: forge.Failure, Description: "clusters/prod.yaml:14: unknown field"},
			{Name: "windvane/plan", State: forge.Pending, Description: "Planning again"},
			{Name: "windvane/plan", State: forge.Success, Description: "1 to add"},
			{Name: "windvane/plan", State: forge.Success, Description: "2 to add"},
		}
		for _, status := range statuses {
			require.NoError(s, s.forge.SetStatus(s.Context(), head, status))
		}
		assert.Equal(s, statuses, s.site.Statuses(head))
		assert.NoError(s, s.forge.SetStatus(s.Context(), head, statuses[1]), "the same state again")
		assert.Empty(s, s.site.Statuses(s.first))
	})
}

func TestALongDescriptionIsCutBetweenCharacters(t *testing.T) {
	on(t, everyForge, func(s *story) {
		s.propose(forges.Author, "change")
		limit := map[string]int{"github": 140, "gitlab": 255, "gitea": 255}[s.kind]
		for _, description := range []string{strings.Repeat("é", limit), strings.Repeat("é", limit+1), "Applied 🚀"} {
			require.NoError(s, s.forge.SetStatus(s.Context(), s.first, forge.Status{Name: "windvane/apply/prod", State: forge.Success, Description: description}))
		}
		statuses := s.site.Statuses(s.first)
		require.Len(s, statuses, 3)
		assert.Equal(s, strings.Repeat("é", limit), statuses[0].Description)
		assert.Equal(s, strings.Repeat("é", limit-1)+"…", statuses[1].Description)
	})
}

func TestAStatusThatCanNeverBeSetIsRejected(t *testing.T) {
	on(t, everyForge, func(s *story) {
		s.propose(forges.Author, "change")
		status := forge.Status{Name: "windvane/plan", State: forge.Success}
		for _, revision := range []string{s.commit("unpushed", "unpushed"), "main", ""} {
			assert.ErrorIs(s, s.forge.SetStatus(s.Context(), revision, status), forge.ErrRejected, revision)
		}
		assert.ErrorIs(s, s.forge.SetStatus(s.Context(), s.first, forge.Status{Name: status.Name, State: "fine"}), forge.ErrRejected)
	})
}
