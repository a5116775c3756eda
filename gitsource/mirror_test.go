package gitsource_test

import (
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/windvane-dev/windvane/gitsource"
)

// repo is a repository that Git itself makes, and a cache to mirror it in.
type repo struct {
	*testing.T
	dir, cache string
	// url is set once it is served.
	url string
}

func newRepo(t *testing.T) repo {
	t.Parallel()
	return initRepo(t)
}

func initRepo(t *testing.T) repo {
	r := repo{T: t, dir: t.TempDir(), cache: t.TempDir()}
	r.git("init", "--initial-branch=main")
	return r
}

// served has mirrors go through Git's HTTP backend, whose packs have deltas.
func (r repo) served() repo {
	git, err := exec.LookPath("git")
	require.NoError(r, err)
	server := httptest.NewServer(&cgi.Handler{
		Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_CONFIG_NOSYSTEM=1", "GIT_PROJECT_ROOT=" + r.dir, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=test"},
	})
	r.Cleanup(server.Close)
	r.url = server.URL + "/.git"
	return r
}

func (r repo) git(args ...string) string { return r.feed("", args...) }

func (r repo) feed(input string, args ...string) string {
	command := exec.Command("git", append([]string{"-c", "user.name=Test", "-c", "user.email=test@example.com"}, args...)...)
	command.Dir, command.Env = r.dir, []string{"GIT_CONFIG_NOSYSTEM=1", "PATH=" + os.Getenv("PATH")}
	command.Stdin = strings.NewReader(input)
	out, err := command.CombinedOutput()
	require.NoError(r, err, "%s", out)
	return strings.TrimSpace(string(out))
}

func (r repo) commit(message string, namesAndContent ...string) string {
	for i := 0; i < len(namesAndContent); i += 2 {
		name := filepath.Join(r.dir, namesAndContent[i])
		require.NoError(r, os.MkdirAll(filepath.Dir(name), 0o700))
		require.NoError(r, os.WriteFile(name, []byte(namesAndContent[i+1]), 0o600))
	}
	r.git("add", "--all")
	r.git("commit", "--allow-empty", "--message", message)
	return r.git("rev-parse", "HEAD")
}

func (r repo) mirror() *gitsource.Mirror { return r.mirrorOf("") }

func (r repo) mirrorOf(branch string) *gitsource.Mirror {
	mirror, err := gitsource.Open(gitsource.Options{URL: cmp.Or(r.url, r.dir), Timeout: time.Minute}, branch, r.cache)
	require.NoError(r, err)
	return mirror
}

func (r repo) fetch(mirror *gitsource.Mirror) *gitsource.Commit {
	commit, err := mirror.Fetch(r.Context())
	require.NoError(r, err)
	return commit
}

func (r repo) packs() []string {
	packs, _ := filepath.Glob(filepath.Join(r.cache, "*.git", "objects", "pack", "*.pack"))
	require.NotEmpty(r, packs)
	return packs
}

func TestACommitIsAFileSystem(t *testing.T) {
	r := newRepo(t)
	r.commit("One", "a.yaml", "a", "a/b/c d.yaml", "c", "a-b", "")
	commit := r.fetch(r.mirror())

	require.NoError(t, fstest.TestFS(commit, "a.yaml", "a/b/c d.yaml", "a-b"))
	hash, err := commit.Hash("a/b")
	require.NoError(t, err)
	assert.Equal(t, r.git("rev-parse", "HEAD:a/b"), hash)
}

func TestACommitCanBeReadSideBySideWhileTheMirrorIsFetchedAndRepacked(t *testing.T) {
	r := newRepo(t)
	var content []string
	for i := range 50 {
		content = append(content, fmt.Sprint("file", i), strings.Repeat(fmt.Sprint(i), 1000))
	}
	r.commit("One", content...)
	mirror := r.mirror()
	first := r.fetch(mirror)

	for round := range 70 {
		r.commit("More", "counter", fmt.Sprint(round))
		var readers sync.WaitGroup
		for i := 0; i < len(content); i += 2 {
			readers.Go(func() {
				text, err := fs.ReadFile(first, content[i])
				assert.NoError(t, err)
				assert.Equal(t, content[i+1], string(text))
			})
		}
		r.fetch(mirror)
		readers.Wait()
	}
	assert.Less(t, len(r.packs()), 10)
}

func TestAShallowCloneCanBeTheRepo(t *testing.T) {
	r := newRepo(t)
	r.commit("One", "a", "one")
	head := r.commit("Two", "a", "two")
	shallow := filepath.Join(t.TempDir(), "shallow")
	r.git("clone", "--depth=1", "file://"+r.dir, shallow)
	r.dir = shallow

	assert.Equal(t, head, r.fetch(r.mirror()).Revision())
}

func TestTrailersAreThoseOfTheNewCommitsAlone(t *testing.T) {
	r := newRepo(t)
	r.commit("Old\n\nApprove: old")
	r.git("branch", "side")
	since := r.commit("Seen\n\nApprove: seen")
	r.git("checkout", "side")
	r.commit("Squashed\n\napprove: merged\n\nMore text.")
	r.git("checkout", "main")
	r.git("merge", "side", "--message", "Merge\n\nApprove: merge")
	commit := r.fetch(r.mirror())
	values := func(since string) (values []string) {
		trailers, _ := commit.Trailers("Approve", since)
		for _, trailer := range trailers {
			values = append(values, trailer.Value)
		}
		return values
	}

	assert.Equal(t, []string{"merge", "merged"}, values(since))
	assert.Equal(t, []string{"merge"}, values(""))
}

func TestTipsAndKeptCommitsOutlastARepack(t *testing.T) {
	r := newRepo(t)
	root := r.commit("Root", "a", "root")
	dropped := r.commit("Dropped", "a", "dropped")
	mirror := r.mirror()
	r.fetch(mirror)
	mirror.Keep([]string{dropped})
	r.git("reset", "--hard", root)
	tagged := r.commit("Tagged", "a", "tagged")
	r.git("tag", "--annotate", "--message", "Release", "v1")
	r.git("tag", "v1-light")
	r.git("tag", "v1-file", "HEAD:a")
	r.git("tag", "other")
	r.git("reset", "--hard", root)

	tips, err := mirror.Tips(t.Context(), func(name string) bool { return strings.HasPrefix(name, "refs/tags/v") })
	require.NoError(t, err)
	require.Len(t, tips, 3)
	assert.Equal(t, []string{tagged, "", tagged}, []string{tips[0].Revision, tips[1].Revision, tips[2].Revision})
	assert.EqualError(t, tips[1].Refused, "v1-file is not on a commit")

	for round := range 66 {
		r.commit("More", "counter", fmt.Sprint(round))
		r.fetch(mirror)
	}
	require.Less(t, len(r.packs()), 10)
	for revision, want := range map[string]string{dropped: "dropped", tagged: "tagged"} {
		commit, err := r.mirror().Commit(revision)
		require.NoError(t, err)
		text, err := fs.ReadFile(commit, "a")
		require.NoError(t, err)
		assert.Equal(t, want, string(text))
		assert.True(t, commit.Contains(root))
		assert.False(t, r.fetch(mirror).Contains(revision))
	}
}

func TestAServerThatSendsThinPacksUnaskedIsFollowed(t *testing.T) {
	r := newRepo(t).served()
	target, err := url.Parse(strings.TrimSuffix(r.url, "/.git"))
	require.NoError(t, err)
	forward := httputil.NewSingleHostReverseProxy(target)
	var fetches atomic.Int32
	thin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if body, _ := io.ReadAll(request.Body); len(body) > 0 {
			fetches.Add(1)
			first, rest, _ := strings.Cut(string(body[4:]), "\n")
			first += " thin-pack\n"
			asked := fmt.Sprintf("%04x%s%s", len(first)+4, first, rest)
			request.Body, request.ContentLength, request.TransferEncoding = io.NopCloser(strings.NewReader(asked)), int64(len(asked)), nil
		}
		forward.ServeHTTP(w, request)
	}))
	t.Cleanup(thin.Close)
	r.url = thin.URL + "/.git"
	mirror, text := r.mirror(), strings.Repeat("a line that both versions have\n", 500)
	r.commit("first", "file", text)
	r.fetch(mirror)

	r.commit("second", "file", text+"more")
	content, err := fs.ReadFile(r.fetch(mirror), "file")

	require.NoError(t, err)
	assert.Equal(t, text+"more", string(content))
	assert.EqualValues(t, 3, fetches.Load(), "a clone, a fetch that is thin, and a clone")
}

func TestACommitOutlastsACrashBetweenTheRenamesOfARebuild(t *testing.T) {
	r := newRepo(t)
	revision := r.commit("first", "file", "one")
	r.fetch(r.mirror())
	dirs, _ := filepath.Glob(filepath.Join(r.cache, "*.git"))
	require.NoError(t, os.Rename(dirs[0], dirs[0]+".old"))

	_, err := r.mirror().Commit(revision)
	assert.NoError(t, err)
}
