// Package archive carries a folder from `windvane plan` to a daemon, as a zip.
package archive

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing/format/gitignore"
)

const (
	// PackedLimit bounds an archive, which the daemon holds in memory.
	PackedLimit = 64 << 20
	// unpackedLimit bounds the sum of its files.
	unpackedLimit = 256 << 20
	// mostEntries counts files, links and folders.
	mostEntries = 100_000
	// longestPath is also that of a link's target.
	longestPath = 4096
)

// ErrTooLarge means that a folder is past a limit.
var ErrTooLarge = errors.New("the folder is too large to send")

func tooLarge(format string, args ...any) error {
	return fmt.Errorf("%w: %s. Add what the clusters do not need to .gitignore", ErrTooLarge, fmt.Sprintf(format, args...))
}

// listing is what a folder holds so far. Both ends keep one, so that the command refuses
// what the daemon would.
type listing struct {
	isDir map[string]bool
	size  uint64
}

func (l *listing) add(name string, mode fs.FileMode, size uint64) error {
	l.size += min(size, unpackedLimit+1)
	switch {
	case len(name) > longestPath || mode.Type() == fs.ModeSymlink && size > longestPath:
		return fmt.Errorf("%.80q is a path of over %d bytes, or a link to one", name, longestPath)
	case !fs.ValidPath(name):
		return fmt.Errorf("%q is not a plain path in the folder, in UTF-8", name)
	case l.size > unpackedLimit:
		return tooLarge("with %s, it holds over %d MiB", name, unpackedLimit>>20)
	}
	for isDir := mode.IsDir(); name != "."; name, isDir = path.Dir(name), true {
		if wasDir, listed := l.isDir[name]; listed && wasDir && isDir {
			break
		} else if listed {
			return fmt.Errorf("%q is there twice", name)
		}
		if l.isDir[name] = isDir; len(l.isDir) > mostEntries {
			return tooLarge("with %s, it has over %d files and folders", name, mostEntries)
		}
	}
	return nil
}

// tracked has the files and folders under dir that Git has, ignored or not.
func tracked(dir string) (map[string]bool, error) {
	repo, err := git.PlainOpenWithOptions(dir, &git.PlainOpenOptions{DetectDotGit: true, EnableDotGitCommonDir: true})
	if errors.Is(err, git.ErrRepositoryNotExists) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	index, indexErr := repo.Storer.Index()
	work, workErr := repo.Worktree()
	dir, dirErr := filepath.Abs(dir)
	if err := errors.Join(indexErr, workErr, dirErr); err != nil {
		return nil, err
	}
	names := map[string]bool{}
	for _, entry := range index.Entries {
		name, _ := filepath.Rel(dir, filepath.Join(work.Filesystem.Root(), entry.Name)) // both are absolute
		for name = filepath.ToSlash(name); name != "."; name = path.Dir(name) {
			names[name] = true
		}
	}
	return names, nil
}

// Pack leaves out what a push would: Git's own files, and those that it ignores.
func Pack(dir string) ([]byte, error) {
	patterns, err := gitignore.ReadPatterns(osfs.New(dir), nil)
	if err != nil {
		return nil, err
	}
	kept, _ := tracked(dir) // an index that cannot be read leaves .gitignore to go by
	ignored, tree, listed := gitignore.NewMatcher(patterns), os.DirFS(dir), listing{isDir: map[string]bool{}}
	var packed bytes.Buffer
	writer := zip.NewWriter(&packed)
	err = fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		skip := entry.Name() == ".git" || entry.Name() == ".terraform" || !kept[name] && ignored.Match(strings.Split(name, "/"), entry.IsDir())
		if skip && entry.IsDir() {
			return fs.SkipDir
		} else if skip || entry.Type()&^fs.ModeSymlink != 0 {
			return nil
		}
		info, err := entry.Info()
		if err == nil {
			err = listed.add(name, info.Mode(), uint64(info.Size()))
		}
		if err == nil {
			err = write(writer, tree, name, info.Mode())
		}
		if err == nil && packed.Len() > PackedLimit {
			err = tooLarge("with %s, its zip is over %d MiB", name, PackedLimit>>20)
		}
		return err
	})
	if err = errors.Join(err, writer.Close()); err != nil {
		return nil, err
	}
	return packed.Bytes(), nil
}

func write(writer *zip.Writer, tree fs.FS, name string, mode fs.FileMode) error {
	header := &zip.FileHeader{Name: name, Method: zip.Deflate}
	header.SetMode(mode)
	entry, err := writer.CreateHeader(header)
	if err != nil {
		return err
	}
	if mode.Type() == fs.ModeSymlink {
		target, readErr := fs.ReadLink(tree, name)
		_, err = io.WriteString(entry, target)
		return errors.Join(readErr, err)
	}
	file, err := tree.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(entry, file)
	return err
}

// entryMark starts each entry of a zip's index.
var entryMark = []byte("PK\x01\x02")

// Open returns the folder in an archive, without writing it anywhere. No file reads as
// more than the size that it was checked by.
func Open(packed []byte) (fs.FS, error) {
	// The reader builds the whole index, at several times its size, before it can be counted.
	if bytes.Count(packed, entryMark) > 2*mostEntries {
		return nil, tooLarge("it has over %d files and folders", mostEntries)
	}
	reader, err := zip.NewReader(bytes.NewReader(packed), int64(len(packed)))
	if err != nil {
		return nil, err
	}
	listed := listing{isDir: map[string]bool{}}
	for _, file := range reader.File {
		// The reader takes a backslash for a slash, and a folder by its last one.
		name, isDir := strings.CutSuffix(file.Name, "/")
		if name = strings.ReplaceAll(name, `\`, "/"); isDir != file.Mode().IsDir() || name == "." {
			return nil, fmt.Errorf("%.80q is neither a file nor a folder", file.Name)
		}
		if err := listed.add(name, file.Mode(), file.UncompressedSize64); err != nil {
			return nil, err
		}
	}
	return tree{reader}, nil
}

// tree is an [fs.ReadLinkFS]. A zip holds a link's target as its content.
type tree struct{ fs.FS }

func (t tree) Lstat(name string) (fs.FileInfo, error) { return fs.Stat(t.FS, name) }

func (t tree) ReadLink(name string) (string, error) {
	target, err := fs.ReadFile(t.FS, name)
	return string(target), err
}
