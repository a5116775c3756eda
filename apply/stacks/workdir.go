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

	// interruptGrace is how long an interrupted OpenTofu has to save its state.
	interruptGrace = time.Hour
	// previewGrace is that of a preview, which has none to save.
	previewGrace = 3 * time.Second
)

// usualEnv is what OpenTofu gets of the daemon's environment.
var usualEnv = []string{
	"PATH", "HOME", "USER", "TMPDIR", "LANG", "TZ", "SSL_CERT_FILE", "SSL_CERT_DIR", "TF_CLI_CONFIG_FILE",
	"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy",
}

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
	if w.Terraform, err = newTerraform(w.moduleFile(""), program.path, w.env); err == nil && w.preview {
		err = w.SetWaitDelay(previewGrace)
	}
	if err != nil || !fresh {
		return err
	}
	if err := w.init(ctx, settings); err != nil {
		return err
	}
	return w.writeManifest(manifest{Files: slices.Collect(maps.Keys(files)), Initialised: digest})
}

func newTerraform(dir, program string, env map[string]string) (*tfexec.Terraform, error) {
	tf, err := tfexec.NewTerraform(dir, program)
	if err != nil {
		return nil, err
	}
	return tf, errors.Join(tf.SetEnv(env), tf.SetWaitDelay(interruptGrace))
}

func (r *Runner) passedEnv() map[string]string {
	env := map[string]string{}
	for _, name := range slices.Concat(usualEnv, r.options.PassEnv) {
		if value, set := os.LookupEnv(name); set {
			env[name] = value
		}
	}
	return env
}

func (r *Runner) environment(w *workdir, program program) map[string]string {
	env := r.passedEnv()
	if w.planEnv != nil {
		maps.Copy(env, w.planEnv)
	} else {
		maps.Copy(env, w.desired.Env)
	}
	env["CHECKPOINT_DISABLE"] = "1"
	env["TF_DATA_DIR"] = filepath.Join(w.dir, "data")
	env["TF_PLUGIN_CACHE_DIR"] = filepath.Join(r.options.StateDir, "cache", "providers")
	if w.preview {
		// An init locks its cache, and a preview's must not keep an apply waiting.
		env["TF_PLUGIN_CACHE_DIR"] += "-for-previews"
	}
	// Without this, a module with no lock file downloads again into the cache,
	// over a program that another stack may be running.
	env["TF_PLUGIN_CACHE_MAY_BREAK_DEPENDENCY_LOCK_FILE"] = "1"
	if program.isOpenTofu && !w.desired.OwnEncryption {
		env["TF_ENCRYPTION"] = planEncryption
		if w.desired.Backend == nil {
			env["TF_ENCRYPTION"] += stateEncryption
		}
		env["TF_ENCRYPTION"] = fmt.Sprintf(env["TF_ENCRYPTION"], r.options.Store.Key().Digest("opentofu"))
	}
	return env
}

// The passphrase is random, so it needs no more iterations than the least allowed.
const (
	planEncryption = `
key_provider "pbkdf2" "windvane" {
  passphrase    = "%s"
  iterations    = 200000
  hash_function = "sha256"
}
method "aes_gcm" "windvane" { keys = key_provider.pbkdf2.windvane }
plan {
  method   = method.aes_gcm.windvane
  enforced = true
}
`
	stateEncryption = `
state {
  method   = method.aes_gcm.windvane
  enforced = true
}
`
)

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
	err := cache.fill(ctx, func() error { return w.Init(ctx, options...) })
	if _, pinned := w.desired.Files[path.Join(w.desired.Module, lockFile)]; err != nil && !pinned && fileExists(w.moduleFile(lockFile)) {
		// The versions that an earlier init chose may no longer suit the module.
		err = cache.fill(ctx, func() error { return w.Init(ctx, append(options, tfexec.Upgrade(true))...) })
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
