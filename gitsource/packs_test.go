package gitsource_test

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func (r repo) cacheUse() (files int, bytes int64) {
	require.NoError(r, filepath.WalkDir(r.cache, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			files, bytes = files+1, bytes+info.Size()
		}
		return err
	}))
	return files, bytes
}

func TestWhatForcePushesLeaveBehindDoesNotPileUp(t *testing.T) {
	const size = 20_000
	r, random := newRepo(t), rand.NewChaCha8([32]byte{})
	root := r.commit("Root", "a", "root")
	mirror := r.mirror()
	for range 140 {
		noise := make([]byte, size)
		_, _ = random.Read(noise) // it never fails
		r.git("reset", "--hard", root)
		head := r.commit("Again", "noise", string(noise))
		require.Equal(t, head, r.fetch(mirror).Revision())
		_, bytes := r.cacheUse()
		require.Less(t, bytes, int64(75*size))
	}
}

func TestPublishedCommitsArePacked(t *testing.T) {
	r := newRepo(t)
	r.commit("Root")
	mirror := r.mirrorOf("status")
	for round := range 30 {
		files := map[string][]byte{}
		for i := range 100 {
			files[fmt.Sprint("clusters/", i)] = fmt.Append(nil, round, "/", i)
		}
		require.NoError(t, mirror.Publish(t.Context(), files, "Status"))
	}
	files, _ := r.cacheUse()
	assert.Less(t, files, 1200)
	assert.Equal(t, "29/99", r.git("show", "status:clusters/99"))
	assert.Len(t, strings.Fields(r.git("rev-list", "status")), 30)
	r.git("fsck", "--strict")
}
