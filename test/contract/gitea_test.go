package contract

import (
	"errors"
	"path"
	"strings"
	"testing"

	"code.gitea.io/sdk/gitea"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/windvane-dev/windvane/gitsource/forge"
	"github.com/windvane-dev/windvane/test/internal/forges"
)

var onlyGitea = []string{"gitea"}

func (s *story) repoName() string {
	return strings.TrimSuffix(path.Base(s.site.Options().CloneURL), ".git")
}

// newTeam gives a new user access to the repository through a new team.
func (s *story) newTeam(name, code, pulls string) (team int64, member forge.User) {
	owner := server.As(forges.Owner)
	name += "-" + s.repoName()
	user, _, err := owner.AdminCreateUser(gitea.CreateUserOption{Username: name, Email: name + "@example.com", Password: "the-password"})
	require.NoError(s, err)
	made, _, err := owner.CreateTeam("acme", gitea.CreateTeamOption{
		Name: name, Permission: gitea.AccessModeRead, UnitsMap: map[string]string{"repo.code": code, "repo.pulls": pulls},
	})
	require.NoError(s, err)
	_, err = owner.AddTeamRepository(made.ID, "acme", s.repoName())
	require.NoError(s, err)
	s.join(made.ID, name)
	return made.ID, forge.User{ID: user.ID, Name: name}
}

func (s *story) join(team int64, name string) {
	_, err := server.As(forges.Owner).AddTeamMember(team, name)
	require.NoError(s, err)
}

func (s *story) collaborate(name string, mode gitea.AccessMode) {
	_, err := server.As(forges.Owner).AddCollaborator("acme", s.repoName(), name, gitea.AddCollaboratorOption{Permission: &mode})
	require.NoError(s, err)
}

func (s *story) cannotTell(user forge.User, next string) {
	s.Helper()
	can, err := s.forge.CanWrite(s.Context(), user)
	assert.False(s, can)
	assert.ErrorContains(s, err, next)
}

func TestOnGiteaATeamThatCannotPushIsToldFromOneThatCan(t *testing.T) {
	on(t, onlyGitea, func(s *story) {
		writers, writer := s.newTeam("writer", "write", "write")
		assert.True(s, s.canWrite(writer))

		readers, reader := s.newTeam("reader", "read", "read")
		triagers, triager := s.newTeam("triager", "read", "write")
		for _, user := range []forge.User{writer, reader, triager} {
			s.cannotTell(user, "scope read:organization")
		}

		token, err := server.NewToken(forges.Bot, "write:repository", "read:user", "read:organization")
		require.NoError(s, err)
		s.forge = s.reopen(func(options *forge.Options) { options.Token = token })
		s.cannotTell(reader, "add its account to")
		for _, team := range []int64{writers, readers, triagers} {
			s.join(team, "bot")
		}
		assert.True(s, s.canWrite(writer))
		assert.False(s, s.canWrite(reader))
		assert.False(s, s.canWrite(triager))

		for _, role := range []forges.Role{forges.Author, forges.Owner} {
			user, _, err := server.As(role).GetMyUserInfo()
			require.NoError(s, err)
			assert.True(s, s.canWrite(forge.User{ID: user.ID, Name: user.UserName}), role)
		}
		s.join(writers, triager.Name)
		assert.True(s, s.canWrite(triager))

		s.collaborate(reader.Name, gitea.AccessModeRead)
		s.cannotTell(reader, "administrator of the repository")
		s.collaborate("bot", gitea.AccessModeAdmin)
		assert.False(s, s.canWrite(reader))
		s.collaborate(reader.Name, gitea.AccessModeWrite)
		assert.True(s, s.canWrite(reader))
	})
}

func TestOnGiteaTheOwnerOfAUsersRepositoryCanWrite(t *testing.T) {
	on(t, onlyGitea, func(s *story) {
		author := server.As(forges.Author)
		repo, _, err := author.CreateRepo(gitea.CreateRepoOption{Name: "own-" + s.repoName(), Private: true})
		require.NoError(s, err)
		_, err = author.AddCollaborator("author", repo.Name, "bot", gitea.AddCollaboratorOption{Permission: new(gitea.AccessModeWrite)})
		require.NoError(s, err)
		s.forge = s.reopen(func(options *forge.Options) { options.CloneURL = repo.CloneURL })
		assert.True(s, s.canWrite(forge.User{ID: repo.Owner.ID, Name: "author"}))
	})
}

func TestOnGiteaAPullRequestWithNoBranchCountsAsAFork(t *testing.T) {
	on(t, onlyGitea, func(s *story) {
		number, _ := s.propose(forges.Stranger, "change")
		_, err := server.As(forges.Stranger).DeleteRepo("stranger", s.repoName())
		require.NoError(s, err)
		assert.True(s, s.pull(number).Fork, "its fork is deleted")

		head := s.commit("other", "other")
		s.git("push", "--quiet", s.site.PushURL(forges.Author), "other:refs/for/main/topic")
		pulls := s.pulls()
		pull := pulls[len(pulls)-1]
		assert.Equal(s, head, pull.Head)
		assert.True(s, pull.Fork)
		assert.True(s, s.pull(pull.Number).Fork)
	})
}

func TestOnGiteaAMissingScopeIsNamed(t *testing.T) {
	on(t, onlyGitea, func(s *story) {
		s.propose(forges.Author, "change")
		for missing, scopes := range map[string][]gitea.AccessTokenScope{
			"write:repository": {"read:repository", "write:issue", "read:user"},
			"write:issue":      {"write:repository", "read:issue", "read:user"},
			"read:user":        {"write:repository", "write:issue"},
		} {
			token, err := server.NewToken(forges.Bot, scopes...)
			require.NoError(s, err)
			errs := s.tryAll(s.Context(), s.reopen(func(options *forge.Options) { options.Token = token }))
			assert.ErrorContains(s, errors.Join(errs...), "Give the token the scope "+missing)
		}
	})
}
