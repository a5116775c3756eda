package contract

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/windvane-dev/windvane/gitsource/forge"
	"github.com/windvane-dev/windvane/test/internal/bed"
	"github.com/windvane-dev/windvane/test/internal/forges"
)

// story is a site, the bot's view of it, and a user's clone.
type story struct {
	*testing.T
	site  forges.Site
	forge forge.Forge
	kind  string
	dir   string
	// first is the commit that every branch starts from.
	first string
}

func newStory(t *testing.T, site forges.Site) *story {
	s := &story{T: t, site: site, kind: site.Options().Kind, dir: t.TempDir()}
	s.forge = s.reopen(func(*forge.Options) {})
	s.git("init", "--quiet", "--initial-branch=main")
	s.first = s.commit("main", "README")
	return s
}

// reopen opens the repository with other options.
func (s *story) reopen(change func(*forge.Options)) forge.Forge {
	options := s.site.Options()
	change(&options)
	opened, err := forge.Open(options)
	require.NoError(s, err)
	return opened
}

func (s *story) standIn() forges.StandIn { return s.site.(forges.StandIn) }

func (s *story) git(args ...string) string {
	s.Helper()
	out, err := bed.Run(s.dir, bed.Env(s.dir), "git", args...)
	require.NoError(s, err)
	return strings.TrimSpace(out)
}

// commit adds a file to a local branch, which it makes if need be.
func (s *story) commit(branch, file string) string {
	if s.first != "" {
		if s.git("branch", "--list", branch) == "" {
			s.git("branch", branch, s.first)
		}
		s.git("switch", "--quiet", branch)
	}
	require.NoError(s, os.WriteFile(filepath.Join(s.dir, file), []byte(branch), 0o600))
	s.git("add", file)
	s.git("commit", "--quiet", "--message", "Add "+file)
	return s.git("rev-parse", "HEAD")
}

// push sends main too, unless it is to the fork.
func (s *story) push(role forges.Role, branches ...string) {
	if role == forges.Stranger {
		s.push(forges.Author)
	} else {
		branches = append([]string{"main"}, branches...)
	}
	s.git(append([]string{"push", "--quiet", s.site.PushURL(role)}, branches...)...)
}

// propose opens a pull request with one commit.
func (s *story) propose(role forges.Role, branch string) (number int, head string) {
	head = s.commit(branch, branch)
	s.push(role, branch)
	return s.site.Open(role, branch, "main"), head
}

// amend pushes one more commit to the author's pull request.
func (s *story) amend(number int, branch, file string) string {
	head := s.commit(branch, file)
	s.push(forges.Author, branch)
	s.site.AwaitHead(number, head)
	return head
}

// fetch returns the commit that a ref of the repository itself leads to.
func (s *story) fetch(ref string) string {
	s.git("fetch", "--quiet", s.site.PushURL(forges.Bot), ref)
	return s.git("rev-parse", "FETCH_HEAD")
}

func (s *story) pull(number int) forge.PullRequest {
	s.Helper()
	pull, err := s.forge.PullRequest(s.Context(), number)
	require.NoError(s, err)
	return pull
}

func (s *story) pulls() []forge.PullRequest {
	s.Helper()
	pulls, err := s.forge.PullRequests(s.Context())
	require.NoError(s, err)
	return pulls
}

func (s *story) approvals(number int) []forge.Approval {
	s.Helper()
	approvals, err := s.forge.Approvals(s.Context(), number)
	require.NoError(s, err)
	return approvals
}

// approved maps each reviewer whose approval stands to the head that it was for.
func (s *story) approved(number int) map[forges.Role]string {
	s.Helper()
	heads := map[forges.Role]string{}
	for _, approval := range s.approvals(number) {
		require.NotContains(s, heads, forges.Role(approval.By.Name))
		heads[forges.Role(approval.By.Name)] = approval.Head
	}
	return heads
}

func (s *story) comments(number int) []forge.Comment {
	s.Helper()
	comments, err := s.forge.Comments(s.Context(), number)
	require.NoError(s, err)
	return comments
}

func (s *story) comment(number int, id int64, body string) forge.Comment {
	s.Helper()
	comment, err := s.forge.Comment(s.Context(), number, id, body)
	require.NoError(s, err)
	return comment
}

// user has a role write a comment, to learn its account.
func (s *story) user(role forges.Role, number int) forge.User {
	s.site.Say(role, number, "Here.")
	comments := s.comments(number)
	return comments[len(comments)-1].Author
}

func (s *story) canWrite(user forge.User) bool {
	s.Helper()
	can, err := s.forge.CanWrite(s.Context(), user)
	require.NoError(s, err)
	return can
}

func (s *story) eventually(what string, condition func() bool) {
	s.Helper()
	forges.Await(s, what, condition)
}

// nextSecond waits until a clock that keeps whole seconds has left a time behind.
func (s *story) nextSecond(after time.Time) {
	s.eventually("the next second", func() bool { return time.Now().Unix() > after.Unix() })
}
