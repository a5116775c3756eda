package stacks

import (
	"context"
	"encoding/json"
	"maps"
	"os"
	"path"
	"path/filepath"

	"github.com/windvane-dev/windvane/render/spec"
)

// The states in a stack's folder.
const (
	sealedFile    = "sealed.tfstate"
	plainFile     = "module.tfstate"
	workspacesDir = "workspaces"
)

func workspaceFile(workspace string) string {
	return path.Join(workspacesDir, workspace, "terraform.tfstate")
}

// keptFile is empty unless it is Windvane that keeps the stack's state.
func keptFile(desired *spec.DesiredStack) string {
	switch backend := desired.Backend; {
	case backend == nil && !desired.OwnEncryption:
		return sealedFile
	case backend == nil || backend.Location == "":
		return plainFile
	}
	return ""
}

// stateFile, that of the default workspace, is empty unless the state is in the stack's own folder.
func (w *workdir) stateFile() string {
	if keptFile(w.desired) == "" || w.shared != nil || w.copied != "" {
		return w.copied
	}
	return filepath.Join(w.home, keptFile(w.desired))
}

// localState is like stateFile, for the stack's workspace.
func (w *workdir) localState() string {
	if w.stateFile() == "" || w.desired.Workspace == "" {
		return w.stateFile()
	}
	return filepath.Join(w.home, workspaceFile(w.desired.Workspace))
}

// location is the same for two stacks' settings that lead to the same state.
func (w *workdir) location() string {
	if file := keptFile(w.desired); file != "" {
		return file + " " + w.desired.Workspace
	}
	return w.desired.Backend.Location + " " + w.desired.Workspace
}

func (w *workdir) describe() string {
	text := "Windvane's own backend"
	if backend := w.desired.Backend; backend != nil {
		text = "the module's " + backend.Type + " backend"
	}
	if w.desired.Workspace != "" {
		text += ", workspace " + w.desired.Workspace
	}
	return text
}

// locate points a workdir at the state that replicas keep. A preview gets a copy, since
// the kubernetes backend creates a state wherever it finds none.
func (r *Runner) locate(ctx context.Context, w *workdir) error {
	if r.shared == nil || keptFile(w.desired) == "" || w.copied != "" {
		return nil
	}
	if !w.preview {
		w.shared = r.shared
		return nil
	}
	states, err := r.shared.read(ctx, filepath.Base(w.home))
	w.home = w.dir
	for name, content := range states {
		if err == nil {
			err = os.MkdirAll(filepath.Dir(filepath.Join(w.home, name)), 0o700)
		}
		if err == nil {
			err = os.WriteFile(filepath.Join(w.home, name), content, 0o600)
		}
	}
	return err
}

// files returns what is to be in the workdir, and the backend's settings.
func (w *workdir) files() (map[string]spec.File, map[string]json.RawMessage) {
	files, settings := maps.Clone(w.desired.Files), map[string]json.RawMessage{}
	declare := func(file, backend string) {
		files[path.Join(w.desired.Module, file)] = spec.File{Content: []byte(`{"terraform": {"backend": {"` + backend + `": {}}}}`), Mode: 0o600}
	}
	switch {
	case w.shared != nil:
		declare(overrideFile, "kubernetes")
		return files, w.shared.settings(filepath.Base(w.home), keptFile(w.desired))
	case w.copied != "":
		declare(overrideFile, "local")
	case w.desired.Backend == nil:
		declare(backendFile, "local")
	default:
		maps.Copy(settings, w.desired.Backend.Overrides)
	}
	if w.stateFile() != "" {
		settings["path"], settings["workspace_dir"] = encode(w.stateFile()), encode(filepath.Join(w.home, workspacesDir))
	}
	return files, settings
}
