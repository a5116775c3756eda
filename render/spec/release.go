package spec

import (
	"encoding/json"
	"slices"
	"time"
)

// DesiredApp is one app on one cluster.
type DesiredApp struct {
	// Path is the app's folder or its chart, with the repo if that is another.
	Path string
	// Rendered is, for a chart, only a draft that was made without the cluster.
	Rendered
	Chart       *DesiredChart `json:"-"`
	ReleaseName string
	// Namespace is created if it is missing, and never pruned on that account.
	Namespace       string
	NamespaceLabels map[string]string
	Version         string
	Sources         []Resolved
	// ServiceAccount is NAMESPACE/NAME, or empty for the connection's own user.
	ServiceAccount string
	Wait           bool
	Timeout        time.Duration
	Rollback       bool
	Adopt          bool
	Stopped        bool
	SupportMode    bool
	// Excused names a dependency in support mode. The app's health is then not judged.
	Excused string
	// HideValues is set if the objects may hold a secret in a form that no mask knows.
	HideValues bool
}

// Rendered is what an app's files or its chart make.
type Rendered struct {
	Objects []Object
	Hooks   []Hook
	// Release changes with the objects and the hooks, but not with stopped,
	// supportMode or isolate. It is not keyed, so it must not be shown.
	Release string
	// Images has what each image is pulled as, by its name before any mirror.
	Images map[string]string `json:"-"`
	// Pods tell the app's pods from others.
	Pods []PodSet `json:"-"`
}

// PodSet is the pods in a namespace that have some labels.
type PodSet struct {
	Namespace string            `json:"namespace"`
	Labels    map[string]string `json:"labels"`
	// Serves is set for pods that are meant to keep running.
	Serves bool `json:"serves,omitempty"`
}

// HookPoint is a moment in an app's life.
type HookPoint string

// The points at which hooks run.
const (
	PreInstall  HookPoint = "pre-install"
	PostInstall HookPoint = "post-install"
	PreUpgrade  HookPoint = "pre-upgrade"
	PostUpgrade HookPoint = "post-upgrade"
	PreDelete   HookPoint = "pre-delete"
)

// Hook is a Job or Pod that runs at some points, or an object that a chart makes
// for one. An app's hooks are in the order that they run in.
type Hook struct {
	Object
	Points []HookPoint `json:"points"`
	Weight int         `json:"weight,omitempty"`
	// Transient is set if it is deleted once all hooks of a point have succeeded.
	Transient bool `json:"transient,omitempty"`
}

// Runs reports whether the hook is waited for, and is made anew for each release.
func (h Hook) Runs() bool { return h.ID.Is("Job", "Pod") }

// Owned lists the app's objects and then its hooks that run, each once. The other
// hooks of a chart have no owner, as with Helm.
func (r Rendered) Owned() []Object {
	owned := slices.Clip(r.Objects)
	for _, hook := range r.Hooks {
		if hook.Runs() && !slices.ContainsFunc(owned, func(other Object) bool { return other.ID == hook.ID }) {
			hook.Derived = true
			owned = append(owned, hook.Object)
		}
	}
	return owned
}

// DesiredChart is a chart with its values. Its functions may be called from any
// goroutine.
type DesiredChart struct {
	// Inputs changes with the chart, its values and its release's name and
	// namespace. It is not keyed, so it must not be shown.
	Inputs  string
	Version string
	// Template runs the chart's templates.
	Template func(ChartContext) (Manifests, error)
	// Build makes objects of their output, with all that the App does to them.
	Build func(Manifests) (Rendered, error)
	// Extra are objects of the app that do not come from Build.
	Extra []Object
}

// Manifests is the output of a chart's templates, by their names.
type Manifests map[string]string

// ChartContext is what a chart can learn of its cluster and its release.
type ChartContext struct {
	KubeVersion string
	// APIVersions has each GROUP/VERSION and each GROUP/VERSION/KIND.
	APIVersions []string
	// Lookup returns an object or, with no name, a list. It is nil if there is none.
	Lookup   func(apiVersion, kind, namespace, name string) (json.RawMessage, error)
	Upgrade  bool
	Revision int
}
