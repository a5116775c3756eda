package stacks

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"
	"github.com/hashicorp/terraform-exec/tfexec"

	"github.com/windvane-dev/windvane/render/spec"
)

const erroredFile = "errored.tfstate"

// erroredFiles are where OpenTofu leaves a state that it cannot save, and where one
// from another replica or a backup is put.
func erroredFiles(home string, desired *spec.DesiredStack) []string {
	files := []string{filepath.Join(home, erroredFile)}
	if desired != nil {
		files = append(files, filepath.Join(home, "work", desired.Module, erroredFile))
	}
	return files
}

// beforeSuffix ends the name of a local state's copy from before the last apply.
const beforeSuffix = ".before"

// copyState leaves no older copy, if there is no state to copy.
func (w *workdir) copyState() error {
	file := w.localState()
	if file == "" {
		return nil
	}
	if content, _ := os.ReadFile(file); len(content) > 0 {
		return renameio.WriteFile(file+beforeSuffix, content, 0o600)
	}
	return os.RemoveAll(file + beforeSuffix)
}

// mendState goes back to the copy of a local state that an apply has left cut short:
// OpenTofu empties the file before it writes it.
func (p *Plan) mendState() error {
	file := p.work.localState()
	content, err := os.ReadFile(file)
	if err != nil || json.Valid(content) {
		return nil
	}
	if before, _ := os.ReadFile(file + beforeSuffix); len(before) > 0 {
		return renameio.WriteFile(file, before, 0o600)
	} else if len(content) == 0 {
		return nil
	}
	return p.shelve(file)
}

// rescue writes back a state that OpenTofu could not, and keeps the file.
func (p *Plan) rescue(ctx context.Context, errored string) error {
	w := p.work
	content, err := os.ReadFile(errored)
	if err != nil {
		return nil
	}
	if err := os.Chmod(errored, 0o600); err != nil {
		return err
	}
	if !json.Valid(content) {
		return p.shelve(errored) // a full disk or a kill has cut it short
	}
	if w.localState() != "" {
		err = renameio.WriteFile(w.localState(), content, 0o600)
	} else if p.state, err = p.decrypt(ctx, content); err != nil {
		return fmt.Errorf("OpenTofu could not save its state, and left it in %s, which cannot be read: %w", errored, err)
	} else if err = p.unlock(ctx, 0); err == nil {
		// The apply has ended, and may have failed to release its lock as well.
		err = w.push(ctx, p.state, tfexec.Lock(false))
	}
	if err != nil {
		return fmt.Errorf("%w, and left it in %s. The stack stays as it is until the backend takes it: %w", errStranded, errored, err)
	}
	return p.shelve(errored)
}

// errStranded comes with the plan's state set to the one that was not saved.
var errStranded = errors.New("OpenTofu could not save its state")

// decrypt reads a state through a local backend, since OpenTofu pushes only plaintext.
func (p *Plan) decrypt(ctx context.Context, content []byte) (state, error) {
	if plain := (state{text: string(content)}); json.Unmarshal(content, &plain) == nil && plain.Resources != nil {
		return plain, nil
	}
	scratch, err := p.runner.scratch()
	if err != nil {
		return state{}, err
	}
	defer os.RemoveAll(scratch)
	w := &workdir{dir: scratch, home: scratch, desired: new(*p.work.desired), copied: filepath.Join(scratch, erroredFile)}
	w.desired.Workspace = ""
	if err := errors.Join(os.WriteFile(w.copied, content, 0o600), p.runner.open(ctx, w)); err != nil {
		return state{}, err
	}
	return w.pull(ctx)
}

// shelve keeps an errored state, if there is one, where no run looks.
func (p *Plan) shelve(errored string) error {
	if !fileExists(errored) {
		return nil
	}
	kept := filepath.Join(p.runner.options.StateDir, "errored")
	if err := os.MkdirAll(kept, 0o700); err != nil {
		return err
	}
	return os.Rename(errored, filepath.Join(kept, fmt.Sprintf("%s-%d.tfstate", p.stack.ID, time.Now().UnixNano())))
}
