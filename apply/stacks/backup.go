package stacks

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/renameio/v2"

	"github.com/windvane-dev/windvane/apply/store"
)

// Export returns the states that Windvane keeps, by their paths in a state dir. It waits
// for no apply: one that is under way is in it with its journal, and so reads as a crash.
func (r *Runner) Export(ctx context.Context) (map[string][]byte, error) {
	keys, err := r.options.Store.List(recordKey(""))
	all := map[string][]byte{}
	for _, key := range keys {
		id := strings.TrimPrefix(key, recordKey(""))
		rec, err := store.Get[record](r.options.Store, key)
		if err != nil {
			return nil, err
		}
		// The journal is read first, so the state is no older than it says.
		files, err := r.leftovers(id, rec)
		if name := rec.keptState(); err == nil && name != "" {
			files[name], err = r.readState(ctx, id, name)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", rec.name(), err)
		}
		for name, content := range files {
			if len(content) > 0 {
				all[path.Join("stacks", id, name)] = content
			}
		}
	}
	return all, err
}

// keptState is the path of the stack's state in its folder, or empty if that is elsewhere.
func (rec record) keptState() string {
	switch {
	case rec.Desired == nil || keptFile(rec.Desired) == "":
		return ""
	case rec.Desired.Workspace != "":
		return workspaceFile(rec.Desired.Workspace)
	}
	return keptFile(rec.Desired)
}

func (rec record) name() string {
	if rec.Desired == nil {
		return "a stack"
	}
	return "the stack of module " + rec.Desired.Module
}

func (r *Runner) leftovers(id string, rec record) (map[string][]byte, error) {
	if r.shared != nil {
		run, err := store.Get[relayed](r.options.Store, relayKey(id))
		return map[string][]byte{journalName: run.Journal, erroredFile: run.Errored}, err
	}
	files := map[string][]byte{}
	for _, file := range append(erroredFiles(r.home(id), rec.Desired), journalFile(r.home(id))) {
		if content, err := os.ReadFile(file); err == nil {
			files[filepath.Base(file)] = content
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return files, nil
}

// readState returns nothing for a state that is missing or empty.
func (r *Runner) readState(ctx context.Context, id, name string) ([]byte, error) {
	if r.shared != nil {
		states, err := r.shared.read(ctx, id)
		return states[name], err
	}
	file := filepath.Join(r.home(id), name)
	// OpenTofu empties a local state before it writes it.
	for pause := time.Millisecond; ; pause *= 2 {
		content, err := os.ReadFile(file)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return nil, nil
		case err != nil || json.Valid(content):
			return content, err
		case pause < time.Second:
			time.Sleep(pause)
		case readJournal(r.home(id)).died() && fileExists(file+beforeSuffix):
			return os.ReadFile(file + beforeSuffix)
		case len(content) == 0:
			return nil, nil
		default:
			return nil, fmt.Errorf("its state, %s, is damaged", file)
		}
	}
}

// Import undoes [Runner.Export], into either kind of store.
func (r *Runner) Import(ctx context.Context, files map[string][]byte, made time.Time) error {
	keys, err := r.options.Store.List(recordKey(""))
	for _, key := range keys {
		id := strings.TrimPrefix(key, recordKey(""))
		rec, err := store.Get[record](r.options.Store, key)
		if err != nil {
			return err
		}
		file := func(name string) []byte { return files[path.Join("stacks", id, name)] }
		if r.shared != nil && file(journalName) != nil {
			err = store.Put(r.options.Store, relayKey(id), relayed{Run: "restored", Journal: file(journalName), Errored: file(erroredFile)})
		} else if r.shared == nil {
			err = errors.Join(r.writeFile(id, journalName, file(journalName)), r.writeFile(id, erroredFile, file(erroredFile)))
		}
		if name := rec.keptState(); err == nil && name != "" {
			rec.Restored = made
			err = cmp.Or(r.importState(ctx, id, name, file(name)), store.Put(r.options.Store, key, rec))
		}
		if err != nil {
			return fmt.Errorf("%s: %w", rec.name(), err)
		}
	}
	return err
}

// importState keeps a state that has outlived its store, unless the backup's is a later one of the same.
func (r *Runner) importState(ctx context.Context, id, name string, content []byte) error {
	existing, err := r.readState(ctx, id, name)
	if err != nil || content == nil {
		return err
	}
	// Encryption leaves these two readable.
	var there, given state
	if existing != nil && errors.Join(json.Unmarshal(existing, &there), json.Unmarshal(content, &given)) == nil {
		if there.Lineage != given.Lineage {
			return fmt.Errorf("there is a state for it already (of stack %s), and it is not related to the backup's. Move that away first", id)
		} else if there.Serial >= given.Serial {
			return nil
		}
	}
	if r.shared != nil {
		return r.shared.write(ctx, id, name, content)
	}
	return r.writeFile(id, name, content)
}

func (r *Runner) writeFile(id, name string, content []byte) error {
	if content == nil {
		return nil
	}
	target := filepath.Join(r.home(id), name)
	return cmp.Or(os.MkdirAll(filepath.Dir(target), 0o700), renameio.WriteFile(target, content, 0o600))
}
