package gitsource_test

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/windvane-dev/windvane/gitsource"
)

// readAll fails the test if a commit passes a file off as absent or as different. It returns the reads that failed.
func readAll(t *testing.T, commit *gitsource.Commit, want map[string]string) (failed error) {
	t.Helper()
	for name, content := range want {
		_, err := fs.Stat(commit, name)
		require.NoError(t, err, "whether a file exists does not depend on a read")
		text, err := fs.ReadFile(commit, name)
		require.NotErrorIs(t, err, fs.ErrNotExist)
		if failed = errors.Join(failed, err); err == nil {
			require.Equal(t, content, string(text), name)
		}
	}
	return failed
}

func overwrite(t *testing.T, name string, content []byte) {
	_ = os.Remove(name) // it may be read-only, or not there
	require.NoError(t, errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, content, 0o600)))
}

func TestNoFlippedBitPassesForAnotherFileOrForNone(t *testing.T) {
	r := newRepo(t).served()
	// Folders and files of the same size, of which some are deltas of others.
	text, want := strings.Join(numbered(12), ""), map[string]string{}
	for _, dir := range []string{"x", "y", "z"} {
		want[dir+"/a"], want[dir+"/b"], want[dir+"/c"], want[dir+"/"+dir] = "same", "same", "same", text+dir
	}
	for name, content := range want {
		overwrite(t, filepath.Join(r.dir, name), []byte(content))
	}
	require.NoError(t, os.Symlink("x/a", filepath.Join(r.dir, "link")))
	head := r.commit("One")
	r.fetch(r.mirror())
	name := r.packs()[0]
	require.Contains(t, r.git("verify-pack", "--stat-only", name), "chain length = 1")
	whole, err := os.ReadFile(name)
	require.NoError(t, err)

	noticed := 0
	for bit := range 8 * len(whole) {
		// No checksum covers the bytes before a compressed stream, so there each bit is tried.
		if at := bit / 8; bit%8 != at%8 && !bytes.Contains(whole[at:min(at+6, len(whole))], []byte("\x78\x9c")) {
			continue
		}
		flipped := bytes.Clone(whole)
		flipped[bit/8] ^= 1 << (bit % 8)
		overwrite(t, name, flipped)
		commit, err := r.mirror().Commit(head)
		if err == nil {
			target, linkErr := fs.ReadLink(commit, "link")
			require.NoError(t, linkErr, "a link that cannot be read would pass for one that leads nowhere")
			require.Equal(t, "x/a", target)
			err = readAll(t, commit, want)
		}
		if err != nil {
			require.ErrorContains(t, err, "the Git mirror is damaged", "bit %d", bit)
			noticed++
		}
	}
	assert.Greater(t, noticed, len(whole)/2)
}

// harms are what a crash, a full disk or a failing one does to a file.
var harms = map[string]func(content []byte) []byte{
	"lost":    nil,
	"empty":   func([]byte) []byte { return nil },
	"cut":     func(content []byte) []byte { return content[:len(content)/2] },
	"garbage": func([]byte) []byte { return []byte("[\x00\xff not what it was\n") },
}

// spoil harms the files of a mirror that match a pattern, or makes the one that it names.
func (r repo) spoil(pattern string, harm func([]byte) []byte) {
	dirs, _ := filepath.Glob(filepath.Join(r.cache, "*.git"))
	require.Len(r, dirs, 1)
	names := []string{filepath.Join(dirs[0], pattern)}
	if strings.Contains(pattern, "*") {
		names, _ = filepath.Glob(names[0])
		require.NotEmpty(r, names)
	}
	for _, name := range names {
		content, _ := os.ReadFile(name)
		if harm == nil {
			require.NoError(r, os.RemoveAll(name))
		} else {
			overwrite(r.T, name, harm(content))
		}
	}
}

// byTheSecondTry allows for one try that finds the damage.
func byTheSecondTry(t *testing.T, try func() error) {
	t.Helper()
	if try() != nil {
		require.NoError(t, try())
	}
}

func (r repo) publish(mirror *gitsource.Mirror, status string) error {
	return mirror.Publish(r.Context(), map[string][]byte{"status/a": []byte(status), "status/b": []byte("b")}, "Status")
}

func TestADamagedMirrorMendsItself(t *testing.T) {
	origin := newRepo(t)
	want := map[string]string{"old/small": "small", "old/long": strings.Join(numbered(3000), ""), "new": "new"}
	origin.commit("One", "old/small", want["old/small"], "old/long", want["old/long"])
	origin.commit("Two", "new", want["new"])
	want["status/a"], want["status/b"] = "first", "b"
	for _, pattern := range []string{
		"objects/pack/*.pack", "objects/pack/*.idx", "objects/[0-9a-f][0-9a-f]/*", "HEAD", "config", "packed-refs",
		"refs/heads/mirror", "refs/heads/mirror.lock", "refs/windvane/outgoing", "objects/pack/tmp_pack_1",
	} {
		for _, harm := range slices.Sorted(maps.Keys(harms)) {
			for _, restarts := range []bool{true, false} {
				t.Run(fmt.Sprint(pattern, " ", harm, " restarts=", restarts), func(t *testing.T) {
					r, branch := origin, strings.NewReplacer("*", "-", "[", "-", ".", "-").Replace(t.Name()+"-branch")
					r.T, r.cache = t, t.TempDir()
					r.git("branch", branch)
					running := r.mirrorOf(branch)
					require.NoError(t, r.publish(running, "first"))
					r.fetch(running)
					mirror := func() *gitsource.Mirror {
						if restarts {
							return r.mirrorOf(branch)
						}
						return running
					}

					r.spoil(pattern, harms[harm])

					byTheSecondTry(t, func() error { return readAll(t, r.fetch(mirror()), want) })
					byTheSecondTry(t, func() error { return r.publish(mirror(), "second") })
					assert.NoError(t, readAll(t, r.fetch(mirror()), map[string]string{"status/a": "second", "status/b": "b"}))
					left, _ := filepath.Glob(filepath.Join(r.cache, "*", "objects", "pack", "tmp_*"))
					assert.Empty(t, left)
				})
			}
		}
	}
	origin.git("fsck", "--strict")
}

func TestDamageDoesNotStopPushesForGood(t *testing.T) {
	origin := newRepo(t).served()
	origin.commit("Root")
	for i, pattern := range []string{"config", "packed-refs", "objects/[0-9a-f][0-9a-f]/*"} {
		r, branch := origin, fmt.Sprint("status", i)
		r.cache = t.TempDir()
		mirror := r.mirrorOf(branch)
		require.NoError(t, r.publish(mirror, "first"))
		// The branch is not fetched again, since it does not move.
		r.fetch(mirror)
		r.spoil(pattern, harms["garbage"])
		byTheSecondTry(t, func() error { return r.publish(mirror, "second") })
		assert.Equal(t, "second", r.git("show", branch+":status/a"))
	}
}

func TestAnObjectInThePlaceOfAnotherIsDamage(t *testing.T) {
	r := newRepo(t)
	r.commit("Root")
	mirror := r.mirrorOf("status")
	require.NoError(t, mirror.Publish(t.Context(), map[string][]byte{"x/a": nil, "y/b": nil}, "Status"))
	loose := func(name string) string {
		hash := r.git("rev-parse", "status:"+name)
		return filepath.Join("objects", hash[:2], hash[2:])
	}
	other, err := os.ReadFile(filepath.Join(r.dir, ".git", loose("y")))
	require.NoError(t, err)
	r.spoil(loose("x"), func([]byte) []byte { return other })

	assert.NoError(t, readAll(t, r.fetch(r.mirrorOf("status")), map[string]string{"x/a": "", "y/b": ""}))
}

func TestASizeThatIsDamagedDoesNotKeepAFileFromBeingRead(t *testing.T) {
	r := newRepo(t)
	long := strings.Repeat("a", 2<<20)
	r.commit("One", "long", long)
	r.fetch(r.mirror())
	// This is how a pack starts a blob of that size.
	r.spoil("objects/pack/*.pack", func(pack []byte) []byte {
		return bytes.Replace(pack, []byte("\xb0\x80\x80\x08"), []byte("\xb0\x80\x80\x48"), 1)
	})

	mirror := r.mirror()
	for _, want := range []int{0, len(long)} {
		info, err := fs.Stat(r.fetch(mirror), "long")
		require.NoError(t, err)
		assert.EqualValues(t, want, info.Size())
	}
}

func TestACommitThatIsKeptOutlastsDamageToAnother(t *testing.T) {
	r := newRepo(t)
	root := r.commit("Root", "a", "root")
	mirror := r.mirror()
	r.fetch(mirror)
	var kept, packs []string
	for _, content := range []string{"lost", "whole", "head"} {
		r.git("reset", "--hard", root)
		before := r.packs()
		kept = append(kept, r.commit("Rewritten", "a", content))
		r.fetch(mirror)
		packs = append(packs, slices.DeleteFunc(r.packs(), func(name string) bool { return slices.Contains(before, name) })...)
	}
	require.NoError(t, os.Remove(packs[0]))

	mirror = r.mirror()
	mirror.Keep(kept)
	r.fetch(mirror)

	assert.NoFileExists(t, strings.TrimSuffix(packs[0], ".pack")+".idx")
	commit, err := mirror.Commit(kept[1])
	require.NoError(t, err)
	assert.NoError(t, readAll(t, commit, map[string]string{"a": "whole"}))
}

func TestADownloadThatIsDamagedDoesNotOpenAgain(t *testing.T) {
	r := newRepo(t).served()
	r.commit("One", "a", "the content of the file")
	ref, err := gitsource.Lookup(t.Context(), gitsource.Options{URL: r.url, Timeout: time.Minute}, "")
	require.NoError(t, err)
	dir := filepath.Join(r.cache, "download.git")
	require.NoError(t, ref.Download(t.Context(), dir))
	commit, err := gitsource.OpenDownload(dir)
	require.NoError(t, err)

	r.spoil("objects/pack/*.pack", harms["lost"])

	assert.Error(t, readAll(t, commit, map[string]string{"a": ""}))
	_, err = gitsource.OpenDownload(dir)
	assert.ErrorContains(t, err, "damaged")
}
