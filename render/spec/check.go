package spec

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Each Check method here judges a value as it is written, so it demands no
// field that inheritance could still supply.

var (
	dnsLabel  = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$`)
	stackName = regexp.MustCompile(`^[A-Za-z0-9][-\w]{0,62}$`)
	gates     = []Gate{GateNone, GateDestructive, GateAlways}
)

// Check validates the name.
func (m Metadata) Check() error {
	if !dnsLabel.MatchString(m.Name) {
		return fmt.Errorf("the name %q is not valid. Use 1 to 63 lower-case letters, digits and inner dashes", m.Name)
	}
	return nil
}

// Check validates the gate.
func (g Gate) Check() error {
	if !slices.Contains(gates, g) {
		return fmt.Errorf("unknown gate %q. Use destructive, always or none", g)
	}
	return nil
}

// Check validates the policy.
func (d Drift) Check() error {
	if d != DriftRepair && d != DriftReport {
		return fmt.Errorf("unknown value %q. Use repair or report", d)
	}
	return nil
}

// Check validates that the mirrors are the starts of image names.
func (m Mirror) Check() error {
	for _, prefix := range append(slices.Sorted(maps.Values(m.Registries)), m.Images) {
		if strings.Contains(prefix, "://") {
			return fmt.Errorf("%q is a URL. Write it as an image's name starts, such as registry.example.com/mirror", prefix)
		}
	}
	return nil
}

// Check validates the amount.
func (q Quantity) Check() error {
	if _, err := resource.ParseQuantity(string(q)); err != nil {
		return fmt.Errorf("%q is no quantity. Write it as 250m, 2 or 512Mi", q)
	}
	return nil
}

// Stricter returns the gate that holds more.
func (g Gate) Stricter(other Gate) Gate {
	if slices.Index(gates, other) > slices.Index(gates, g) {
		return other
	}
	return g
}

// Check validates the names of the stacks.
func (c Cluster) Check() error {
	var invalid []string
	for name := range c.Stacks {
		if !stackName.MatchString(name) {
			invalid = append(invalid, name)
		}
	}
	if len(invalid) > 0 {
		return fmt.Errorf("the stack name %q is not valid. Use 1 to 63 letters, digits, dashes and underscores", slices.Min(invalid))
	}
	return nil
}

// Check validates the target and the release.
func (a App) Check() error {
	if err := a.Target.Check(); err != nil {
		return err
	}
	return a.Release.Check()
}

// Check validates that there is one way of picking clusters.
func (t Target) Check() error {
	if (t.Clusters == nil) == (t.Selector == nil) {
		return errors.New("set either clusters or selector. `selector: {}` is every cluster")
	}
	return nil
}

// Matches reports whether the target picks a cluster.
func (t Target) Matches(cluster Metadata) bool {
	if t.Selector == nil {
		return slices.Contains(t.Clusters, cluster.Name)
	}
	for key, want := range t.Selector {
		if got, found := cluster.Labels[key]; !found || got != want {
			return false
		}
	}
	return true
}

// Check validates the names.
func (r Release) Check() error {
	if r.Namespace != "" && !dnsLabel.MatchString(r.Namespace) {
		return fmt.Errorf("the namespace %q is not valid. Use 1 to 63 lower-case letters, digits and inner dashes", r.Namespace)
	}
	return cmp.Or(checkName("releaseName", r.ReleaseName), checkName("credentials", r.Credentials),
		checkName("serviceAccount", strings.Replace(r.ServiceAccount, "/", ".", 1)))
}

func checkName(field, name string) error {
	if name != "" && len(validation.IsDNS1123Subdomain(name)) > 0 {
		return fmt.Errorf("%s is not a valid name. Use lower-case letters, digits, and inner dashes and dots", field)
	}
	return nil
}

// Check validates that one unit is named.
func (d Dependency) Check() error {
	if d.App != "" && d.Stack != "" {
		return errors.New("set either app or stack, and list each dependency on its own")
	}
	if d.Stack != "" && d.Version+d.Credential != "" {
		return errors.New("a stack has no version and no credential. Remove them")
	}
	if _, err := semver.NewConstraint(d.Version); err != nil && d.Version != "" {
		return fmt.Errorf(`the version %q is no constraint. Write it as ">=15", "^2.1" or ">=1.2 <3"`, d.Version)
	}
	return checkName("credential", d.Credential)
}

// Check validates that the patch has one source.
func (p Patch) Check() error {
	if p.Path != "" && p.Patch != "" {
		return errors.New("set either path or patch")
	}
	return nil
}

// CheckEnv validates the name of a variable in a stack's environment.
func CheckEnv(name string) error {
	switch {
	case name == "" || strings.ContainsAny(name, "=\x00"):
		return fmt.Errorf("%q cannot name an environment variable", name)
	case strings.HasPrefix(name, "TF_VAR_"):
		return fmt.Errorf("%s cannot be passed to OpenTofu. Put the value under inputs", name)
	case strings.HasPrefix(name, "SOPS_AGE_"), strings.HasPrefix(name, "WINDVANE_"):
		return fmt.Errorf("%s is Windvane's own, and is never passed to OpenTofu", name)
	}
	for _, prefix := range []string{
		"TF_CLI_ARGS", "TF_LOG", "TF_WORKSPACE", "TF_INPUT", "TF_IN_AUTOMATION", "TF_DATA_DIR", "TF_ENCRYPTION", "TF_PLUGIN_CACHE",
		"TF_REATTACH_PROVIDERS", "TF_APPEND_USER_AGENT", "TF_DISABLE_PLUGIN_TLS", "TF_SKIP_PROVIDER_VERIFY",
	} {
		if strings.HasPrefix(name, prefix) {
			return fmt.Errorf("%s would change how Windvane runs OpenTofu. Remove it", name)
		}
	}
	return nil
}
