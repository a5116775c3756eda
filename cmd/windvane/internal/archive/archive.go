// Package archive carries a folder from `windvane plan` to a daemon, as a zip.
package archive

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing/format/gitignore"
)

// Limit bounds a folder's size, packed and unpacked.
const Limit = 256 << 20

var errTooLarge = fmt.Errorf("the folder holds more than %d MiB. Add what the clusters do not need to .gitignore", Limit>>20)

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
	ignored, tree, size := gitignore.NewMatcher(patterns), os.DirFS(dir), 0
	var packed bytes.Buffer
	writer := zip.NewWriter(&packed)
	err = fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		skip := entry.Name() == ".git" || entry.Name() == ".terraform" || !kept[name] && ignored.Match(strings.Split(name, "/"), entry.IsDir())
		var content []byte
		switch {
		case skip && entry.IsDir():
			return fs.SkipDir
		case entry.Type() == fs.ModeSymlink && !skip:
			var target string
			target, err = fs.ReadLink(tree, name)
			content = []byte(target)
		case entry.Type().IsRegular() && !skip:
			content, err = fs.ReadFile(tree, name)
		default:
			return nil
		}
		if size += len(content); size > Limit {
			return errTooLarge
		}
		return errors.Join(err, add(writer, name, entry, content))
	})
	if err = errors.Join(err, writer.Close()); err != nil {
		return nil, err
	}
	return packed.Bytes(), nil
}

func add(writer *zip.Writer, name string, entry fs.DirEntry, content []byte) error {
	info, err := entry.Info()
	if err != nil {
		return err
	}
	header := &zip.FileHeader{Name: name, Method: zip.Deflate}
	header.SetMode(info.Mode())
	file, err := writer.CreateHeader(header)
	if err == nil {
		_, err = file.Write(content)
	}
	return err
}

// Open returns the folder in an archive, without writing it anywhere.
func Open(packed []byte) (fs.FS, error) {
	reader, err := zip.NewReader(bytes.NewReader(packed), int64(len(packed)))
	if err != nil {
		return nil, err
	}
	var size uint64
	for _, file := range reader.File {
		if size += min(file.UncompressedSize64, Limit+1); size > Limit {
			return nil, errTooLarge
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
