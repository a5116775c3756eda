package stacks

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/hashicorp/terraform-exec/tfexec"
)

// usualEnv is what OpenTofu gets of the daemon's environment.
var usualEnv = []string{
	"PATH", "HOME", "USER", "TMPDIR", "LANG", "TZ", "SSL_CERT_FILE", "SSL_CERT_DIR", "TF_CLI_CONFIG_FILE",
	"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy",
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

// ownSecrets are what the daemon adds to OpenTofu's environment, which a provisioner may print.
func (r *Runner) ownSecrets() []string {
	// What is shorter is a region or a profile, which outputs and messages need.
	const shortestCredential = 16
	values := []string{r.options.Store.Key().Digest("opentofu")}
	for name, value := range r.passedEnv() {
		if address, err := url.Parse(value); err == nil && address.User != nil || slices.Contains(r.options.PassEnv, name) && len(value) >= shortestCredential {
			values = append(values, value)
		}
	}
	return values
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

func newTerraform(dir, program string, env map[string]string, grace time.Duration) (*tfexec.Terraform, error) {
	tf, err := tfexec.NewTerraform(dir, program)
	if err != nil {
		return nil, err
	}
	return tf, errors.Join(tf.SetEnv(env), tf.SetWaitDelay(grace))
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
