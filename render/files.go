package render

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"testing/fstest"

	"github.com/windvane-dev/windvane/render/internal/limit"
	"github.com/windvane-dev/windvane/render/spec"
)

const maxLinks = 32

var errOutside = errors.New("leads out of the repo. Keep every file that is used inside it, and name it by a relative path")

// files reads the repo, follows links within it and never out of it, and notes
// each answer that it got, so that a later tree can be asked the same.
type files struct {
	tree    fs.FS
	root    string
	answers map[probe]string
	// origin is set if the tree is not the cluster repo.
	origin spec.Source
	// builtin is set if it is Windvane's own.
	builtin bool
}

// show returns what messages call a file.
func (f *files) show(name string) string {
	if f.builtin {
		return builtinName(name)
	}
	switch f.origin.Kind {
	case spec.SourceGit:
		return f.origin.URL + "//" + name
	case spec.SourceFile:
		return f.origin.URL
	}
	return name
}

// foreignFiles are those of another repo, or a file from the web in a tree of its own.
func foreignFiles(source spec.Source, fetched spec.Fetched) *files {
	if source.Kind == spec.SourceFile {
		fetched.Tree = fstest.MapFS{downloadName(source): {Data: fetched.Content}}
	}
	return &files{tree: fetched.Tree, root: ".", origin: source, answers: map[probe]string{}}
}

func (p *pass) files() *files {
	return &files{tree: p.tree, root: p.options.Root, answers: map[probe]string{}}
}

// resolve returns a name with no links in it, and the mode of what is there.
func (f *files) resolve(name string) (string, fs.FileMode, error) {
	resolved, mode, rest := ".", fs.ModeDir, strings.Split(name, "/")
	if path.IsAbs(name) {
		return "", 0, fmt.Errorf("%s %w", name, errOutside)
	}
	if err := limit.Check(limit.Name, len(name)); err != nil {
		return "", 0, fmt.Errorf("a path %w", err)
	}
	for links := 0; len(rest) > 0; {
		next := path.Join(resolved, rest[0])
		rest = rest[1:]
		if !fs.ValidPath(next) {
			return "", 0, fmt.Errorf("%s %w", name, errOutside)
		}
		f.note(probe{name: next})
		info, err := fs.Lstat(f.tree, path.Join(f.root, next))
		switch {
		case errors.Is(err, fs.ErrPermission):
			return "", 0, err
		case err != nil:
			return "", 0, f.missing(resolved, next)
		case info.IsDir() || info.Mode().IsRegular():
			resolved, mode = next, info.Mode()
			continue
		case info.Mode().Type() != fs.ModeSymlink:
			return "", 0, fmt.Errorf("%s is a Git submodule or a special file, which Windvane does not read. Commit the files themselves", next)
		}
		if err := limit.Check(limit.Name, info.Size()); err != nil {
			return "", 0, fmt.Errorf("the link %s %w", next, err)
		}
		target, err := fs.ReadLink(f.tree, path.Join(f.root, next))
		switch links++; {
		case err != nil:
			return "", 0, err
		case links > maxLinks:
			return "", 0, fmt.Errorf("the link %s leads in a circle. Point it at a file", next)
		case path.IsAbs(target) || !fs.ValidPath(path.Join(resolved, target)):
			return "", 0, fmt.Errorf("the link %s %w", next, errOutside)
		}
		rest = slices.Concat(strings.Split(target, "/"), rest)
	}
	return resolved, mode, nil
}

// missingError makes its suggestion only when it is shown: kustomize asks for
// many files that are not there.
type missingError func() string

func (e missingError) Error() string        { return e() }
func (e missingError) Is(target error) bool { return target == fs.ErrNotExist }

func (f *files) missing(dir, name string) error {
	return missingError(func() string {
		entries, _ := fs.ReadDir(f.tree, path.Join(f.root, dir))
		var siblings []string
		for _, entry := range entries {
			if !hidden(entry.Name()) {
				siblings = append(siblings, entry.Name())
			}
		}
		return fmt.Sprintf("%s does not exist%s. Commit it, or correct the path", f.show(name), spec.Suggest(path.Base(name), siblings))
	})
}

func (f *files) stat(name string) (fs.FileInfo, error) {
	resolved, _, err := f.resolve(name)
	if err != nil {
		return nil, err
	}
	return fs.Lstat(f.tree, path.Join(f.root, resolved))
}

func (f *files) exists(name string) bool {
	_, _, err := f.resolve(name)
	return err == nil
}

func (f *files) isDir(name string) bool {
	_, mode, err := f.resolve(name)
	return err == nil && mode.IsDir()
}

func (f *files) read(name string) ([]byte, error) {
	resolved, mode, err := f.resolve(name)
	if err != nil {
		return nil, err
	}
	if mode.IsDir() {
		return nil, fmt.Errorf("%s is a folder. Name a file", name)
	}
	f.note(probe{name: resolved, content: true})
	info, err := fs.Lstat(f.tree, path.Join(f.root, resolved))
	if err != nil {
		return nil, err
	}
	if err := limit.Check(limit.FileSize, info.Size()); err != nil {
		return nil, fmt.Errorf("%s %w", f.show(name), err)
	}
	return fs.ReadFile(f.tree, path.Join(f.root, resolved))
}

// list returns the paths of what is in a folder.
func (f *files) list(dir string) ([]string, error) {
	resolved, _, err := f.resolve(dir)
	if err != nil {
		return nil, err
	}
	f.note(probe{name: resolved, content: true})
	entries, err := fs.ReadDir(f.tree, path.Join(f.root, resolved))
	var names []string
	for _, entry := range entries {
		names = append(names, path.Join(dir, entry.Name()))
	}
	return names, err
}

// walk lists the files at or under name, and the folders that it does not enter.
// It passes over each name that skip picks.
func (f *files) walk(name string, skip, stopAt func(name string) bool) ([]string, error) {
	var found, open []string
	top, seen := name, 0
	// Direct is a name for the same file with no link above it, so that no link is followed twice.
	var visit func(name, direct string) error
	visit = func(name, direct string) error {
		resolved, mode, err := f.resolve(direct)
		switch {
		case err != nil:
			return err
		case !mode.IsDir() || stopAt != nil && stopAt(resolved):
			found = append(found, path.Clean(name))
			return nil
		case slices.Contains(open, resolved):
			return fmt.Errorf("the link %s leads in a circle. Remove it", name)
		}
		open = append(open, resolved)
		defer func() { open = open[:len(open)-1] }()
		children, err := f.list(resolved)
		seen += len(children)
		if exceeded := cmp.Or(limit.Check(limit.Files, seen), limit.Check(limit.Depth, len(open))); exceeded != nil {
			return fmt.Errorf("%s %w", f.show(top), exceeded)
		}
		for _, child := range children {
			if named := path.Join(name, path.Base(child)); err == nil && !skip(named) {
				err = visit(named, child)
			}
		}
		return err
	}
	err := visit(name, name)
	return found, err
}

func hidden(name string) bool { return strings.HasPrefix(path.Base(name), ".") }

func hasExtension(name string, extensions ...string) bool {
	return slices.Contains(extensions, strings.ToLower(path.Ext(name)))
}

func isYAML(name string) bool { return hasExtension(name, ".yaml", ".yml") }
