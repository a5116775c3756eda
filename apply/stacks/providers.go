package stacks

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
)

// providerCache is a folder of providers that stacks share.
type providerCache string

// packagesIn lists the providers in a folder, as host/namespace/type/version/platform.
func packagesIn(dir string) []string {
	names, _ := fs.Glob(os.DirFS(dir), "*/*/*/*/*") // the pattern is valid
	return names
}

// lacksProviders reports whether a data dir links to a provider that has left the cache.
func lacksProviders(data string) bool {
	dir := filepath.Join(data, "providers")
	return slices.ContainsFunc(packagesIn(dir), func(name string) bool { return !fileExists(filepath.Join(dir, name)) })
}

// fill runs one init at a time. OpenTofu unpacks a provider in place, and later takes half of one for
// the whole. So what the cache had is noted first, and the note stays if the init may have been cut short.
func (c providerCache) fill(ctx context.Context, init func() error) error {
	dir, note := string(c), string(c)+".whole"
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	lock := flock.New(dir + ".lock")
	if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		return err
	}
	defer lock.Close()

	var whole []string
	if text, err := os.ReadFile(note); err == nil && json.Unmarshal(text, &whole) == nil {
		for _, name := range packagesIn(dir) {
			if slices.Contains(whole, name) {
				continue
			}
			if err := os.RemoveAll(filepath.Join(dir, name)); err != nil {
				return err
			}
		}
	}
	if err := renameio.WriteFile(note, encode(packagesIn(dir)), 0o600); err != nil {
		return err
	}
	err := init()
	if free, _ := freeSpace(dir); err != nil && (ctx.Err() != nil || wasKilled(err) || free < spareDisk) {
		return err
	}
	return errors.Join(err, os.Remove(note))
}
