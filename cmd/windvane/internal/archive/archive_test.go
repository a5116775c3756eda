package archive_test

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/windvane-dev/windvane/cmd/windvane/internal/archive"
)

// entry holds one byte, whatever size it claims.
type entry struct {
	name string
	mode fs.FileMode
	size uint64
}

func zipOf(t testing.TB, entries ...entry) []byte {
	var packed bytes.Buffer
	writer := zip.NewWriter(&packed)
	for _, e := range entries {
		header := &zip.FileHeader{Name: e.name, UncompressedSize64: e.size, CompressedSize64: 1}
		header.SetMode(e.mode)
		content, err := writer.CreateRaw(header)
		require.NoError(t, err)
		_, _ = content.Write([]byte("x")) // a folder takes none
	}
	require.NoError(t, writer.Close())
	return packed.Bytes()
}

func TestAFolderArrivesWithItsLinksAndModes(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(dir, "my apps"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "my apps", "café.sh"), []byte("true\n"), 0o700))
	require.NoError(t, os.Symlink("../../outside", filepath.Join(dir, "link")))

	packed, err := archive.Pack(dir)
	require.NoError(t, err)
	tree, err := archive.Open(packed)
	require.NoError(t, err)

	content, err := fs.ReadFile(tree, "my apps/café.sh")
	require.NoError(t, err)
	info, err := fs.Lstat(tree, "my apps/café.sh")
	require.NoError(t, err)
	target, err := fs.ReadLink(tree, "link")
	require.NoError(t, err)
	assert.Equal(t, []string{"true\n", "-rwx------", "../../outside"}, []string{string(content), info.Mode().String(), target})
}

func TestAHugeFileIsNamedWithoutBeingRead(t *testing.T) {
	name := filepath.Join(t.TempDir(), "disk.img")
	require.NoError(t, os.WriteFile(name, nil, 0o600))
	require.NoError(t, os.Truncate(name, 1<<36))

	_, err := archive.Pack(filepath.Dir(name))

	assert.ErrorContains(t, err, "with disk.img, it holds over 256 MiB")
}

func TestAnArchiveThatIsNoPlainFolderIsRefused(t *testing.T) {
	var deep []entry
	for i := range 60 {
		deep = append(deep, entry{name: fmt.Sprint(i, strings.Repeat("/a", 2000))})
	}
	for want, entries := range map[string][]entry{
		`"../a" is not a plain path`:     {{name: "../a"}},
		`"/etc/a" is not a plain path`:   {{name: "/etc/a"}},
		`"a/../b" is not a plain path`:   {{name: `a\..\b`}},
		`"a" is there twice`:             {{name: "a"}, {name: "a"}},
		`"link" is there twice`:          {{name: "link", mode: fs.ModeSymlink}, {name: "link/a"}},
		"over 4096 bytes, or a link":     {{name: "link", mode: fs.ModeSymlink, size: 1 << 20}},
		"is a path of over 4096":         {{name: strings.Repeat("a", 5000)}},
		"with b, it holds over 256 MiB":  {{name: "a", size: 1}, {name: "b", size: 1<<64 - 1}},
		"over 100000 files and folders":  deep,
		"is neither a file nor a folder": {{name: "a", mode: fs.ModeDir}},
	} {
		_, err := archive.Open(zipOf(t, entries...))
		assert.ErrorContains(t, err, want)
	}
}

func FuzzAnArchiveThatOpensCanBeWalkedAndIsNoLargerThanItSays(f *testing.F) {
	good := zipOf(f, entry{name: "clusters/", mode: fs.ModeDir}, entry{name: "clusters/a.yaml", size: 1}, entry{name: "link", mode: fs.ModeSymlink, size: 1})
	for _, seed := range [][]byte{nil, good, good[:len(good)-9], good[40:], zipOf(f), zipOf(f, entry{name: "a"}), zipOf(f, entry{name: `a\b`}, entry{name: "a/c"})} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, packed []byte) {
		tree, err := archive.Open(packed)
		if err != nil {
			return
		}
		require.NoError(t, fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
			require.NoError(t, err)
			require.True(t, fs.ValidPath(name), name)
			info, err := entry.Info()
			require.NoError(t, err)
			if content, err := fs.ReadFile(tree, name); err == nil {
				require.EqualValues(t, info.Size(), len(content))
			}
			return nil
		}))
	})
}
