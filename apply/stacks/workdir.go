package stacks

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
	"github.com/hashicorp/terraform-exec/tfexec"

	"github.com/windvane-dev/windvane/render/spec"
)

const (
	// The name sorts last among the files that OpenTofu loads by itself.
	varsFile     = "zz_windvane.auto.tfvars.json"
	backendFile  = "zz_windvane.tf.json"
	overrideFile = "zz_windvane_override.tf.json"
	lockFile     = ".terraform.lock.hcl"

	// interruptGrace is how long an interrupted apply has to save its state. A plan has
	// none to save and an edit saves it at once, and nobody waits for a preview.
	interruptGrace = time.Hour
	commandGrace   = time.Minute
	previewGrace   = 3 * time.Second
)

// workdir is a module, written out and initialised.
type workdir struct {
	*tfexec.Terraform
	desired *spec.DesiredStack
	// dir holds the files and what init makes; home holds a local state. They
	// differ for a plan that is only to be looked at.
	dir, home string
	env       map[string]string
	preview   bool
	// planEnv, unless it is nil, takes the place of the stack's env.
	planEnv map[string]string
	// noWorkspace is set if the workspace would have to be created first.
	noWorkspace bool
	// shared is set if the state is in the replicas' namespace.
	shared *kubeStates
	// copied, if set, is a state file that takes the backend's place.
	copied string
}

// manifest says what is in a workdir.
type manifest struct {
	Files       []string `json:"files"`
	Initialised string   `json:"initialised"`
}

func (w *workdir) moduleFile(name string) string {
	return filepath.Join(w.dir, "work", w.desired.Module, name)
}

func (w *workdir) planFile() string { return filepath.Join(w.dir, "plan") }

// open writes the module out, and runs init if that changed anything.
func (r *Runner) open(ctx context.Context, w *workdir) error {
	program, err := r.program(ctx)
	if err != nil {
		return err
	}
	if !program.isOpenTofu && w.desired.Backend == nil {
		return errors.New("with Terraform, which cannot encrypt state, the module needs a backend block of its own. Add one, or use OpenTofu")
	}
	if err := r.locate(ctx, w); err != nil {
		return err
	}
	w.env = r.environment(w, program)
	files, settings := w.files()

	var was manifest
	if text, err := os.ReadFile(filepath.Join(w.dir, "manifest.json")); err == nil {
		_ = json.Unmarshal(text, &was) // a damaged one costs an init
	}
	content, _ := json.Marshal(files)
	parts := []string{program.path, w.dir, string(content), w.location(), string(encode(settings))}
	if w.desired.Backend != nil {
		parts = append(parts, fmt.Sprint(w.desired.Backend.Settings))
	}
	digest := r.options.Store.Key().Digest("workdir", parts...)
	data := w.env["TF_DATA_DIR"]
	fresh := was.Initialised != digest || !fileExists(data) || lacksProviders(data)
	if was.Initialised == "" {
		// An init that was cut short may have left files that the next one refuses.
		if err := os.RemoveAll(data); err != nil {
			return err
		}
	}
	if fresh {
		if err := w.writeFiles(was.Files, files); err != nil {
			return err
		}
	}
	inputs, _ := json.Marshal(w.desired.Inputs)
	if err := os.WriteFile(w.moduleFile(varsFile), inputs, 0o600); err != nil {
		return err
	}
	grace := commandGrace
	if w.preview {
		grace = previewGrace
	}
	if w.Terraform, err = newTerraform(w.moduleFile(""), program.path, w.env, grace); err != nil || !fresh {
		return err
	}
	if err := w.init(ctx, settings); err != nil {
		return err
	}
	return w.writeManifest(manifest{Files: slices.Collect(maps.Keys(files)), Initialised: digest})
}

// writeFiles leaves alone the files that the module's own resources made.
func (w *workdir) writeFiles(former []string, files map[string]spec.File) error {
	work := filepath.Join(w.dir, "work")
	if err := errors.Join(os.MkdirAll(work, 0o700), os.MkdirAll(filepath.Join(w.dir, "data"), 0o700)); err != nil {
		return err
	}
	if err := w.writeManifest(manifest{Files: slices.AppendSeq(former, maps.Keys(files))}); err != nil {
		return err
	}
	root, err := os.OpenRoot(work)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, name := range former {
		// A folder that is left empty goes too, in case a file takes its name.
		for ; name != "." && root.Remove(name) == nil; name = path.Dir(name) {
		}
	}
	for name, file := range files {
		if err := root.MkdirAll(path.Dir(name), 0o700); err != nil {
			return err
		}
		if err := root.WriteFile(name, file.Content, file.Mode); err != nil {
			return err
		}
	}
	return nil
}

func (w *workdir) writeManifest(m manifest) error {
	text, _ := json.Marshal(m)
	return renameio.WriteFile(filepath.Join(w.dir, "manifest.json"), text, 0o600)
}

func (w *workdir) init(ctx context.Context, settings map[string]json.RawMessage) error {
	options := []tfexec.InitOption{tfexec.Reconfigure(true)}
	if len(settings) > 0 {
		file := filepath.Join(w.dir, "backend.json")
		text, _ := json.Marshal(settings)
		if err := os.WriteFile(file, text, 0o600); err != nil {
			return err
		}
		options = append(options, tfexec.BackendConfig(file))
	}
	// init would ask about a selected workspace that the backend lacks.
	if err := os.Remove(filepath.Join(w.dir, "data", "environment")); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}

	cache := providerCache(w.env["TF_PLUGIN_CACHE_DIR"])
	// A backend that hangs must not keep the cache from other stacks, so a remote one comes afterwards.
	install, remote := options, keptFile(w.desired) == "" && w.copied == ""
	if remote {
		install = []tfexec.InitOption{tfexec.Backend(false)}
		if err := os.RemoveAll(filepath.Join(w.dir, "data", "terraform.tfstate")); err != nil {
			return err
		}
	}
	err := cache.fill(ctx, func() error { return w.Init(ctx, install...) })
	if _, pinned := w.desired.Files[path.Join(w.desired.Module, lockFile)]; err != nil && !pinned && fileExists(w.moduleFile(lockFile)) {
		// The versions that an earlier init chose may no longer suit the module.
		err = cache.fill(ctx, func() error { return w.Init(ctx, append(install, tfexec.Upgrade(true))...) })
	}
	if err == nil && remote {
		uncached := maps.Clone(w.env)
		delete(uncached, "TF_PLUGIN_CACHE_DIR")
		err = errors.Join(w.SetEnv(uncached), w.Init(ctx, options...), w.SetEnv(w.env))
	}
	if err != nil {
		return commandError("init", err)
	}
	return w.selectWorkspace(ctx)
}

func (w *workdir) selectWorkspace(ctx context.Context) error {
	name := w.desired.Workspace
	if name == "" {
		return nil
	}
	existing, _, err := w.WorkspaceList(ctx)
	switch {
	case err != nil:
	case slices.Contains(existing, name):
		err = w.WorkspaceSelect(ctx, name)
	case w.preview:
		w.noWorkspace = true
	default:
		err = w.WorkspaceNew(ctx, name)
	}
	return commandError("workspace", err)
}

// clean removes the files that hold plaintext.
func (w *workdir) clean() {
	_ = os.Remove(w.moduleFile(varsFile))
	_ = os.Remove(w.planFile())
}

func fileExists(name string) bool {
	_, err := os.Stat(name)
	return err == nil
}

// detachBackend gives a preview an empty state, where the workspace is yet to be made.
func (w *workdir) detachBackend(ctx context.Context) error {
	override := []byte(`{"terraform": {"backend": {"local": {}}}}`)
	if err := os.WriteFile(w.moduleFile(overrideFile), override, 0o600); err != nil {
		return err
	}
	if err := w.Init(ctx, tfexec.Reconfigure(true)); err != nil {
		return commandError("init", err)
	}
	return commandError("workspace", w.WorkspaceNew(ctx, w.desired.Workspace))
}

func (r *Runner) scratch() (string, error) {
	parent := filepath.Join(r.options.StateDir, "cache", "previews")
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return "", err
	}
	return os.MkdirTemp(parent, "")
}

// Sweep removes the plaintext that a killed process may have left behind.
func (r *Runner) Sweep() error {
	homes, _ := filepath.Glob(r.home("*"))
	for _, home := range homes {
		lock := flock.New(filepath.Join(home, "lock"))
		if idle, _ := lock.TryLock(); idle {
			_ = os.Remove(filepath.Join(home, "plan"))
			_ = filepath.WalkDir(filepath.Join(home, "work"), func(name string, entry os.DirEntry, err error) error {
				if err == nil && entry.Name() == varsFile {
					return os.Remove(name)
				}
				return nil
			})
		}
		_ = lock.Close()
	}
	return os.RemoveAll(filepath.Join(r.options.StateDir, "cache", "previews"))
}
