// Package api has the types of Windvane's status files and HTTP API, and a
// client for that API.
package api

import (
	"time"

	"github.com/windvane-dev/windvane/apply"
)

// Phase is how a cluster or a unit stands.
type Phase string

// The phases. Only a cluster can be Orphaned or Destroyed.
const (
	Ready            Phase = "Ready"
	Progressing      Phase = "Progressing"
	AwaitingApproval Phase = "AwaitingApproval"
	Waiting          Phase = "Waiting"
	Paused           Phase = "Paused"
	Failed           Phase = "Failed"
	Orphaned         Phase = "Orphaned"
	Destroyed        Phase = "Destroyed"
)

// Status is how the whole fleet stands.
type Status struct {
	// Revision is the commit in use. It is empty until there is one.
	Revision string `json:"revision"`
	// FetchError and PublishError are set while Git cannot be read or written.
	FetchError   string `json:"fetchError,omitempty"`
	PublishError string `json:"publishError,omitempty"`
	// ForgeError and NotifyError are set while the forge, or a receiver of
	// notifications, cannot be used.
	ForgeError  string `json:"forgeError,omitempty"`
	NotifyError string `json:"notifyError,omitempty"`
	// StoreError is set while the replica that answers cannot use the store.
	StoreError string `json:"storeError,omitempty"`
	// Problems are the faults in the repo that belong to no one cluster.
	Problems []string  `json:"problems,omitempty"`
	Clusters []Cluster `json:"clusters"`
}

// Cluster is the content of a status file.
type Cluster struct {
	Name  string `json:"cluster" yaml:"cluster"`
	Phase Phase  `json:"phase" yaml:"phase"`
	// Revision is the commit last tried, even if it changed nothing.
	Revision string `json:"revision" yaml:"revision"`
	// AppliedRevision is the last commit that was wholly applied.
	AppliedRevision string `json:"appliedRevision" yaml:"appliedRevision"`
	Message         string `json:"message" yaml:"message"`
	// Ref is the tag or branch that Revision is from, if the cluster follows one.
	Ref     string `json:"ref,omitempty" yaml:"ref,omitempty"`
	Waiting *Wait  `json:"waiting,omitempty" yaml:"waiting,omitempty"`
	// Expedited is a commit that `windvane sync --now` has let past soak and
	// windows, until it is applied.
	Expedited string           `json:"expedited,omitempty" yaml:"expedited,omitempty"`
	Pause     *Pause           `json:"pause,omitempty" yaml:"pause,omitempty"`
	Held      []Hold           `json:"held,omitempty" yaml:"held,omitempty"`
	Stacks    map[string]Stack `json:"stacks,omitempty" yaml:"stacks,omitempty"`
	Machines  *Machines        `json:"machines,omitempty" yaml:"machines,omitempty"`
	Nodes     map[string]Node  `json:"nodes,omitempty" yaml:"nodes,omitempty"`
	Connect   *Unit            `json:"connect,omitempty" yaml:"connect,omitempty"`
	Apps      map[string]App   `json:"apps,omitempty" yaml:"apps,omitempty"`
	// Needs has the units that each unit needs. One of another cluster is led by its name and "/".
	Needs map[string][]string `json:"needs,omitempty" yaml:"-"`
	// Replica is the one that holds the cluster, where there are replicas.
	Replica string `json:"replica,omitempty" yaml:"-"`
}

// Wait is what keeps a commit from a cluster.
type Wait struct {
	For WaitReason `json:"for" yaml:"for"`
	// Cluster is the one on which Revision has to be Ready, or to soak.
	Cluster  string    `json:"cluster,omitempty" yaml:"cluster,omitempty"`
	Revision string    `json:"revision,omitempty" yaml:"revision,omitempty"`
	Until    time.Time `json:"until,omitzero" yaml:"until,omitempty"`
}

// WaitReason is a kind of [Wait].
type WaitReason string

// The reasons. WaitRef is for a tag or a branch that does not exist.
const (
	WaitRef     WaitReason = "ref"
	WaitCluster WaitReason = "cluster"
	WaitSoak    WaitReason = "soak"
	WaitWindow  WaitReason = "window"
)

// Unit is what every kind of unit reports.
type Unit struct {
	Phase   Phase  `json:"phase" yaml:"phase"`
	Message string `json:"message,omitempty" yaml:"message,omitempty"`
}

// Stack is how a stack stands.
type Stack struct {
	Unit      `yaml:",inline"`
	Resources int `json:"resources" yaml:"resources"`
	// Progress says how far an apply has come.
	Progress string `json:"progress,omitempty" yaml:"-"`
}

// Machines is how the machines of a built cluster stand, as a whole.
type Machines struct {
	Unit `yaml:",inline"`
	// Version is that of Kubernetes, once the cluster has been built.
	Version string `json:"version,omitempty" yaml:"version,omitempty"`
	// Snapshots are those of etcd, the oldest first.
	Snapshots []string `json:"snapshots,omitempty" yaml:"snapshots,omitempty"`
	// Progress says how far a run has come.
	Progress string `json:"progress,omitempty" yaml:"-"`
}

// Node is how one machine stands: Ready, Failed, Progressing while it has a step to
// take, or Waiting for an approval, another machine or a pod network.
type Node struct {
	Unit `yaml:",inline"`
	Pool string `json:"pool" yaml:"pool"`
	// Role is control-plane, worker or load-balancer.
	Role    string `json:"role" yaml:"role"`
	Address string `json:"address" yaml:"address"`
	// PublicAddress is where it is reached from outside, if that is not Address.
	PublicAddress string `json:"publicAddress,omitempty" yaml:"publicAddress,omitempty"`
	// Provider and Zone are set from when a machine of a cloud pool is ordered.
	Provider string `json:"provider,omitempty" yaml:"provider,omitempty"`
	Zone     string `json:"zone,omitempty" yaml:"zone,omitempty"`
	// Pending is what it has ahead of it: upgrade, repair or delete.
	Pending string `json:"pending,omitempty" yaml:"pending,omitempty"`
	// CertificatesExpire is when the first of a control plane's does.
	CertificatesExpire time.Time `json:"certificatesExpire,omitzero" yaml:"certificatesExpire,omitempty"`
	// Version is its kubelet's, once it has joined.
	Version string `json:"version,omitempty" yaml:"version,omitempty"`
}

// App is how an app stands on one cluster. Version, Objects and Sources are as
// last applied.
type App struct {
	Unit    `yaml:",inline"`
	Version string   `json:"version,omitempty" yaml:"version,omitempty"`
	Objects int      `json:"objects" yaml:"objects"`
	Sources []Source `json:"sources,omitempty" yaml:"sources,omitempty"`
	Drift   []Drift  `json:"drift,omitempty" yaml:"drift,omitempty"`
	Pause   *Pause   `json:"pause,omitempty" yaml:"pause,omitempty"`
	// Progress says how far a wait for health has come.
	Progress string `json:"progress,omitempty" yaml:"-"`
}

// Source is a repo, chart or file outside the cluster repo.
type Source struct {
	URL string `json:"url" yaml:"url"`
	Ref string `json:"ref,omitempty" yaml:"ref,omitempty"`
	// Revision is the commit, the chart's version or the file's digest.
	Revision string `json:"revision" yaml:"revision"`
}

// Drift is an object that is left as it is in the cluster.
type Drift struct {
	Object string `json:"object" yaml:"object"`
	// State is Drifted (under `drift: report`), Paused (by its annotation) or Fought.
	State string `json:"state" yaml:"state"`
	// By names the field managers that have changed it, if they can be told.
	By string `json:"by,omitempty" yaml:"by,omitempty"`
}

// Pause is an operator's, by `windvane pause` or `windvane rollback`.
type Pause struct {
	Since time.Time `json:"since" yaml:"since"`
	Until time.Time `json:"until,omitzero" yaml:"until,omitempty"`
	// RollbackTo is the release that the app is, or is being, rolled back to.
	RollbackTo string `json:"rollbackTo,omitempty" yaml:"rollbackTo,omitempty"`
}

// Hold is the steps of a unit that wait for approval of the ID.
type Hold struct {
	Unit  string       `json:"unit" yaml:"unit"`
	ID    string       `json:"id" yaml:"id"`
	Steps []apply.Step `json:"steps" yaml:"steps"`
	Since time.Time    `json:"since,omitzero" yaml:"-"`
}

// Approval approves the steps that are held under an ID.
type Approval struct {
	ID string `json:"id"`
	// By names the caller in history.
	By string `json:"by,omitempty"`
}

// Error is the body of every answer that is not a success.
type Error struct {
	Message string `json:"error"`
	// Status is the answer's HTTP status code.
	Status int `json:"-"`
}

func (e *Error) Error() string { return e.Message }
