package spec

import (
	"encoding/json"
	"io/fs"
	"time"
)

// Unknown stands for an output that its stack has yet to produce.
const Unknown = "(known after apply)"

// PruneAnnotation, set to "false", keeps an object from being pruned.
const PruneAnnotation = "windvane.dev/prune"

// Fleet is all that one commit asks for.
type Fleet struct {
	Clusters []*DesiredCluster
	// Loose problems belong to no one cluster or unit, so the definition of any
	// may be hidden behind them.
	Loose Problems
	// Warnings say what could not be checked.
	Warnings Problems
}

// Problems lists every problem in the fleet.
func (f *Fleet) Problems() Problems {
	all := append(Problems{}, f.Loose...)
	for _, cluster := range f.Clusters {
		all = append(all, cluster.Problems...)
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
	Name        string
	At          Position
	Gate        Gate
	Paused      bool
	Destroy     bool
	RenamedFrom string
	// Files hold the definitions that it is made from.
	Files []string
	// Problems are in the Cluster or its Profiles. With any, there are no units.
	Problems Problems
	Units    []*Unit
	Claims   *Claims
}

// Kind is a kind of unit.
type Kind string

// The kinds of unit.
const (
	KindStack   Kind = "stack"
	KindConnect Kind = "connect"
	KindApp     Kind = "app"
)

// UnitID names a unit. A connect unit has no Name.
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
	Paused      bool
	Problems    Problems
	// Awaits is the first reference that was rendered as [Unknown].
	Awaits *Problem
	// Secrets are the secret values that went into the unit.
	Secrets []string
	// Fingerprint changes when the desired state does. It is not keyed, so it
	// must not be shown.
	Fingerprint string

	// The one for the unit's kind is set, if it could be rendered.
	Stack   *DesiredStack
	Connect *Connect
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

// DesiredApp is the objects of one app on one cluster.
type DesiredApp struct {
	Path    string
	Objects []Object
	// Namespace is created if it is missing, and never pruned on that account.
	Namespace       string
	NamespaceLabels map[string]string
	Version         string
	Wait            bool
	Timeout         time.Duration
}

// ObjectID identifies a Kubernetes object in every version of its API.
type ObjectID struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

func (id ObjectID) String() string {
	if id.Namespace == "" {
		return id.Kind + "/" + id.Name
	}
	return id.Kind + "/" + id.Namespace + "/" + id.Name
}

// NamespaceID identifies a Namespace.
func NamespaceID(name string) ObjectID { return ObjectID{Kind: "Namespace", Name: name} }

// Object is one Kubernetes object.
type Object struct {
	// ID has a namespace wherever the kind may have one. For custom kinds, only
	// the cluster can tell.
	ID      ObjectID `json:"id"`
	Version string   `json:"version"`
	// JSON is the object without its namespace.
	JSON json.RawMessage `json:"json"`
	// Defines is the group and kind that a CRD is for.
	Defines ObjectID `json:"defines,omitzero"`
	// Keep is set if the object is never to be pruned.
	Keep bool     `json:"keep,omitempty"`
	At   Position `json:"at"`
}
