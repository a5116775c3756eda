package spec

import (
	"encoding/json"
	"io/fs"
)

// Unknown stands for an output that its stack has yet to produce.
const Unknown = "(known after apply)"

// Fleet is all that one commit asks for.
type Fleet struct {
	Clusters []*DesiredCluster
	// Partial is set if a file may be faulty or unread without a loose problem that names it.
	Partial bool
	// Loose problems belong to no one cluster or unit, so the definition of any
	// may be hidden behind them.
	Loose Problems
	// Warnings say what could not be checked.
	Warnings Problems
	// Sources are all that the commit names outside the repo, as far as is known.
	Sources []Source
}

// Problems lists every problem in the fleet.
func (f *Fleet) Problems() Problems {
	all := append(Problems{}, f.Loose...)
	for _, cluster := range f.Clusters {
		all = append(append(all, cluster.Loose...), cluster.Problems...)
		for _, unit := range cluster.Units {
			all = append(all, unit.Problems...)
		}
	}
	return all.Sorted()
}

// Cluster returns the cluster with a name, or nil.
func (f *Fleet) Cluster(name string) *DesiredCluster {
	for _, cluster := range f.Clusters {
		if cluster.Name == name {
			return cluster
		}
	}
	return nil
}

// DesiredCluster is one Cluster and the apps on it.
type DesiredCluster struct {
	Name string
	At   Position
	Policy
	Drift       Drift
	Destroy     bool
	RenamedFrom string
	// OwnPolicy is the one in the tree that its units are from.
	OwnPolicy Policy
	// Loose are the loose problems of that tree.
	Loose Problems
	// Pinned is set if that is not the head. Any Problems are then that tree's.
	Pinned bool
	// Absent is set if it has no tree yet, or one that lacks it. It then has no units.
	Absent bool
	// Files hold the definitions that it is made from.
	Files []string
	// TenantFolders hold the definitions of its tenants.
	TenantFolders []string
	// Linked is set if some app is rendered from what is known of its dependents.
	Linked bool
	// Problems are in the Cluster or its Profiles. With any, there are no units.
	Problems Problems
	Units    []*Unit
	Claims   *Claims
}

// Kind is a kind of unit.
type Kind string

// The kinds of unit.
const (
	KindStack    Kind = "stack"
	KindMachines Kind = "machines"
	KindConnect  Kind = "connect"
	KindApp      Kind = "app"
)

// UnitID names a unit. A machines or connect unit has no Name.
type UnitID struct {
	Cluster string
	Kind    Kind
	Name    string
}

// Local is the unit's name within its cluster, such as "stack/network".
func (id UnitID) Local() string {
	if id.Name == "" {
		return string(id.Kind)
	}
	return string(id.Kind) + "/" + id.Name
}

func (id UnitID) String() string { return id.Cluster + "/" + id.Local() }

// Unit is what is scheduled, held, retried and reported.
type Unit struct {
	ID          UnitID
	At          Position
	RenamedFrom string
	Needs       []UnitID
	// Optional are those of Needs that it can do without.
	Optional []UnitID
	Paused   bool
	// PauseUnknown is set if the head, which says whether it is paused, cannot be read.
	PauseUnknown bool
	Problems     Problems
	// Awaits is the first reference that was rendered as [Unknown].
	Awaits *Problem
	// Fetching names a source that the unit cannot be rendered without.
	Fetching string
	// Credentials has the app that provides each credential that this one asks for.
	Credentials map[string]string
	// Secrets are the secret values that went into the unit.
	Secrets []string
	// Fingerprint changes when the desired state does. It is not keyed, so it
	// must not be shown.
	Fingerprint string

	// The one for the unit's kind is set, if it could be rendered.
	Stack    *DesiredStack
	Machines *DesiredMachines
	// Connect is empty where the cluster is built.
	Connect *DesiredConnect
	App     *DesiredApp
}

// Output is one output of a stack.
type Output struct {
	Value     json.RawMessage `json:"value"`
	Sensitive bool            `json:"sensitive"`
}

// DesiredStack is all that OpenTofu needs for one stack.
type DesiredStack struct {
	Module    string                     `json:"module"`
	Files     map[string]File            `json:"files"`
	Inputs    map[string]json.RawMessage `json:"inputs"`
	Env       map[string]string          `json:"env"`
	Workspace string                     `json:"workspace"`
	// PlanEnv, unless it is nil, takes the place of Env in a plan that is only shown.
	PlanEnv map[string]string `json:"planEnv"`
	// Backend is nil unless the module declares one.
	Backend *Backend `json:"backend"`
	// OwnEncryption is set if the module has an encryption block.
	OwnEncryption bool `json:"ownEncryption"`
	// UsesPlanTime is set if the module's plans differ by when they are made.
	UsesPlanTime bool `json:"usesPlanTime"`
	// ExposesSecrets is set if a secret goes into a variable that is not marked
	// sensitive, so that OpenTofu cannot tell what is made from it.
	ExposesSecrets bool `json:"exposesSecrets"`
}

// File is one file of a module.
type File struct {
	Content []byte      `json:"content"`
	Mode    fs.FileMode `json:"mode"`
}

// Backend is a module's own backend.
type Backend struct {
	Type string `json:"type"`
	// Overrides are the stack's settings for it.
	Overrides map[string]json.RawMessage `json:"overrides"`
	// Settings are the module's, with the overrides on top, as text.
	Settings map[string]string `json:"settings"`
	// Location is the same for two backends that hold the same state.
	Location string `json:"location"`
}
