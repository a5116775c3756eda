package gitsource_test

import (
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/windvane-dev/windvane/gitsource"
)

// allocated counts all of the process, so its test is not a parallel one.
func allocated(work func()) (mebibytes uint64) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return (after.TotalAlloc - before.TotalAlloc) >> 20
}

func TestALargeFileIsFetchedAndMeasuredWithoutBeingHeld(t *testing.T) {
	const size = 33 << 20
	r := initRepo(t)
	r.git("config", "core.compression", "1")
	noise := make([]byte, 1<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise) // it never fails
	large := strings.Repeat(string(noise), size>>10)
	part := large[:2<<20]
	// Git looks for a base among the files whose names end alike.
	const a, b, c = "big/a-file-that-is-much-too-large", "big/b-file-that-is-much-too-large", "big/c-file-that-is-much-too-large"
	r.commit("One", a, large+"a", b, large, c, part, "small", "small")
	r.git("repack", "-adq")
	packs, _ := filepath.Glob(filepath.Join(r.dir, ".git", "objects", "pack", "*.pack"))
	require.Contains(t, r.git("verify-pack", "--stat-only", packs[0]), "chain length = 1: 2 objects")

	var commit *gitsource.Commit
	assert.Less(t, allocated(func() {
		commit = r.fetch(r.served().mirror())
		entries, err := fs.ReadDir(commit, "big")
		require.NoError(t, err)
		for i, want := range []int64{size + 1, size, 2 << 20} {
			info, err := entries[i].Info()
			require.NoError(t, err)
			assert.Equal(t, want, info.Size())
		}
		_, err = fs.ReadFile(commit, b)
		assert.EqualError(t, err, "open "+b+": it has 33.0 MiB, and Windvane reads at most 32 MiB of anything in Git")
	}), uint64(size>>20))
	assert.NoError(t, readAll(t, commit, map[string]string{c: part, "small": "small"}))

	r.git("rm", c)
	r.git("commit", "--amend", "--message", "Without the part")
	assert.Less(t, allocated(func() { commit = r.fetch(r.mirror()) }), uint64(8), "from a path")
	info, err := fs.Stat(commit, a)
	require.NoError(t, err)
	assert.EqualValues(t, size+1, info.Size())
}

// nest makes a tree that has another many times over, at each of some levels.
func (r repo) nest(tree string, levels, times int) string {
	for range levels {
		var entries strings.Builder
		for i := range times {
			fmt.Fprintf(&entries, "040000 tree %s\t%d\n", tree, i)
		}
		tree = r.feed(entries.String(), "mktree")
	}
	return tree
}

// commitTree has a branch go on from a commit, with one more entry at its top. No work tree could hold some of these.
func (r repo) commitTree(branch, parent, entry string) string {
	tree := r.feed(r.git("ls-tree", parent)+"\n"+entry+"\n", "mktree")
	commit := r.git("commit-tree", "-p", parent, "-m", "More", tree)
	r.git("update-ref", "refs/heads/"+branch, commit)
	return commit
}

func TestATreeBombCostsNothingUntilItIsListed(t *testing.T) {
	r := newRepo(t)
	root := r.commit("Root", "apps/a", "a")
	apps := r.git("rev-parse", "HEAD:apps")
	bomb := r.nest(apps, 20, 10)
	base := r.commitTree("main", root, "040000 tree "+bomb+"\tjunk")
	ours := r.commitTree("main", base, "040000 tree "+apps+"\tours")
	theirs := r.commitTree("theirs", base, "040000 tree "+apps+"\ttheirs")
	another := r.commitTree("another", base, "040000 tree "+bomb+"\tanother")

	for _, mirror := range []*gitsource.Mirror{r.mirror(), r.served().mirror()} {
		commit := r.fetch(mirror)
		assert.NoError(t, readAll(t, commit, map[string]string{"apps/a": "a", "junk/" + strings.Repeat("7/", 20) + "a": "a"}))
		_, err := fs.ReadDir(commit, "junk")
		assert.EqualError(t, err, "open junk: it has over 1000000 files and folders below it. Name a smaller folder")

		_, err = mirror.Tips(t.Context(), func(string) bool { return true })
		require.NoError(t, err)
		merged, err := mirror.Merge(t.Context(), ours, theirs)
		require.NoError(t, err)
		assert.NoError(t, readAll(t, merged, map[string]string{"ours/a": "a", "theirs/a": "a", "junk/" + strings.Repeat("7/", 20) + "a": "a"}))
		_, err = mirror.Merge(t.Context(), ours, another)
		assert.ErrorIs(t, err, gitsource.ErrCannotMerge)
	}
}

func TestACommitPastALimitIsRefusedAndTheNextIsTaken(t *testing.T) {
	r := newRepo(t)
	r.git("config", "core.compression", "1")
	root := r.commit("Root", "a", "a")
	mirror := r.mirror()
	r.fetch(mirror)
	witness := r.packs()[0]
	tree, blob := r.git("rev-parse", "main^{tree}"), r.git("rev-parse", "main:a")
	push := func(message, tree string) {
		r.git("update-ref", "refs/heads/main", r.feed(message, "commit-tree", "-p", "main", tree))
	}
	long := strings.Repeat("a", 33<<20)
	for want, bad := range map[string]func(){
		"it has 33.0 MiB, and Windvane reads at most 32 MiB": func() { push(long, tree) },
		"it has more files than Windvane holds":              func() { push("Wide", r.feed("100644 blob "+blob+"\t"+long, "mktree")) },
		"malformed tree":                                     func() { push("Odd", r.feed("odd", "hash-object", "-t", "tree", "-w", "--literally", "--stdin")) },
		"it has folders that are over 1000 deep": func() {
			r.feed("commit refs/heads/main\ncommitter A <a@example.com> 0 +0000\ndata 0\nfrom refs/heads/main^0\nC a "+strings.Repeat("d/", 1001)+"a\n", "fast-import", "--quiet")
		},
	} {
		bad()
		_, err := mirror.Fetch(t.Context())
		assert.ErrorContains(t, err, want)

		push("Next", tree)
		next := r.fetch(mirror)
		assert.NoError(t, readAll(t, next, map[string]string{"a": "a"}))
		trailers, _ := next.Trailers("Approve", root)
		assert.Empty(t, trailers)
	}
	assert.FileExists(t, witness, "a new clone would not have helped")
}

func TestAMessageOfNothingButTrailersYieldsABoundedNumber(t *testing.T) {
	r := newRepo(t)
	r.feed(strings.Repeat("Approve: 0123456789abcdef\n", 100_000), "commit", "--quiet", "--allow-empty", "--file", "-")

	trailers, _ := r.fetch(r.mirror()).Trailers("Approve", "")

	assert.InDelta(t, 5000, len(trailers), 1000)
}

func TestAServerThatFallsSilentInABodyIsGivenUpOn(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}))
	defer server.Close()
	client, err := gitsource.Options{Timeout: time.Second}.HTTPClient()
	require.NoError(t, err)
	response, err := client.Get(server.URL)
	require.NoError(t, err)
	defer response.Body.Close()

	_, err = io.ReadAll(response.Body)

	assert.ErrorIs(t, err, gitsource.ErrUnreachable)
	assert.ErrorContains(t, err, "raise --git-timeout")
}

func TestALinkIsNeverFollowed(t *testing.T) {
	r := newRepo(t)
	require.NoError(t, os.Symlink("loop", filepath.Join(r.dir, "loop")))
	require.NoError(t, os.Symlink(".", filepath.Join(r.dir, "here")))
	r.commitTree("main", r.commit("Links", "a", "a"), "120000 blob "+r.feed(strings.Repeat("a/", 3000), "hash-object", "-w", "--stdin")+"\tlong")
	commit := r.fetch(r.mirror())

	var names []string
	require.NoError(t, fs.WalkDir(commit, ".", func(name string, _ fs.DirEntry, err error) error { names = append(names, name); return err }))
	assert.Equal(t, []string{".", "a", "here", "long", "loop"}, names)
	_, err := fs.Lstat(commit, "here/a")
	assert.ErrorIs(t, err, fs.ErrNotExist)
	_, err = fs.ReadLink(commit, "long")
	assert.EqualError(t, err, "readlink long: its target has over 4096 bytes")
}
