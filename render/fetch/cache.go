package fetch

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/windvane-dev/windvane/gitsource"
	"github.com/windvane-dev/windvane/render/spec"
)

// cache is a folder. For each source it has an entry, and the content of each
// revision under a name of its own, so that one in use is never replaced.
type cache string

// entry says what a source last gave.
type entry struct {
	ID       string `json:"id"`
	Revision string `json:"revision"`
	Floating bool   `json:"floating"`
	// Digest is that of a chart or a file, against a damaged disk.
	Digest string `json:"digest"`
}

func digestOf(content []byte) string { return fmt.Sprintf("%x", sha256.Sum256(content)) }

// path leaves out the password, whose digest would be on disk.
func (c cache) path(source spec.Source, revision string) string {
	return filepath.Join(string(c), digestOf(fmt.Appendf(nil, "%q", []string{string(source.Kind), source.String(), source.Tenant, revision}))[:32])
}

func (c cache) entry(source spec.Source) (e entry) {
	text, _ := os.ReadFile(c.path(source, ""))
	_ = json.Unmarshal(text, &e) // a missing or damaged entry names nothing
	return e
}

func (c cache) open(source spec.Source, e entry) (fetched spec.Fetched, err error) {
	if path := c.path(source, e.Revision); source.Kind == spec.SourceGit {
		fetched.Tree, err = gitsource.OpenDownload(path)
	} else if fetched.Content, err = os.ReadFile(path); err == nil && digestOf(fetched.Content) != e.Digest {
		err = errors.New("the cached copy is damaged")
	}
	if err != nil {
		return spec.Fetched{}, err
	}
	fetched.Revision, fetched.Floating = e.Revision, e.Floating
	return fetched, nil
}

// stage makes a folder for what is under way, which the caller removes.
func (c cache) stage() (string, error) {
	if err := os.MkdirAll(string(c), 0o700); err != nil {
		return "", err
	}
	return os.MkdirTemp(string(c), "new-")
}

func (c cache) fill(ctx context.Context, source spec.Source, f found) (spec.Fetched, error) {
	staging, err := c.stage()
	if err != nil {
		return spec.Fetched{}, err
	}
	defer os.RemoveAll(staging)
	content, index := filepath.Join(staging, "content"), filepath.Join(staging, "entry")
	if err := f.download(ctx, content); err != nil {
		return spec.Fetched{}, err
	}
	e, err := describe(source, f, content)
	if err != nil {
		return spec.Fetched{}, err
	}
	if _, err := c.open(source, e); err != nil {
		path := c.path(source, e.Revision)
		if err := errors.Join(os.RemoveAll(path), os.Rename(content, path)); err != nil {
			return spec.Fetched{}, err
		}
	}
	text, _ := json.Marshal(e) // it is plain data
	if err := errors.Join(os.WriteFile(index, text, 0o600), os.Rename(index, c.path(source, ""))); err != nil {
		return spec.Fetched{}, err
	}
	return c.open(source, e)
}

func describe(source spec.Source, f found, path string) (entry, error) {
	e := entry{ID: f.id, Revision: f.id, Floating: f.floating}
	if source.Kind == spec.SourceGit {
		commit, err := gitsource.OpenDownload(path)
		if err == nil {
			e.Revision = commit.Revision()
		}
		return e, err
	}
	content, err := os.ReadFile(path)
	if e.Digest = digestOf(content); e.Revision == "" {
		e.Revision = "sha256:" + e.Digest
	}
	return e, err
}

// Sweep marks some sources as in use, and deletes from the cache all that has
// not been for a time.
func (f *Fetcher) Sweep(inUse map[spec.Source]spec.Fetched, after time.Duration) {
	// What stays behind on an error costs only space.
	now := time.Now()
	for source, fetched := range inUse {
		_ = os.Chtimes(f.cache.path(source, ""), now, now)
		_ = os.Chtimes(f.cache.path(source, fetched.Revision), now, now)
	}
	entries, _ := os.ReadDir(string(f.cache))
	for _, e := range entries {
		if info, err := e.Info(); err == nil && now.Sub(info.ModTime()) > after {
			_ = os.RemoveAll(filepath.Join(string(f.cache), e.Name()))
		}
	}
}
