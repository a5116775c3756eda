// Package spec holds the definitions that users write, and the desired state
// that they render to.
package spec

import (
	"encoding/json"
	"time"
)

// APIVersion is the apiVersion of every definition.
const APIVersion = "windvane.dev/v1"

// Definition is one YAML document under clusters/.
type Definition[Spec any] struct {
	APIVersion string   `json:"apiVersion"`
	Kind       string   `json:"kind"`
	Metadata   Metadata `json:"metadata"`
	Spec       Spec     `json:"spec"`
}

// Metadata names a definition.
type Metadata struct {
	Name   string            `json:"name"`
	Labels map[string]string `json:"labels,omitempty" jsonschema_description:"On a Cluster, what the selectors of Apps match."`
}

// Gate says which steps wait for approval.
type Gate string

// The gates, from the loosest to the strictest.
const (
	GateNone        Gate = "none"
	GateDestructive Gate = "destructive"
	GateAlways      Gate = "always"
)

// Names is a list that may be written as its one item.
type Names []string

// Cluster is the spec of a Cluster or a Profile.
type Cluster struct {
	Extends     Names                      `json:"extends" jsonschema_description:"The Profile to inherit from, or a list of them."`
	Vars        map[string]json.RawMessage `json:"vars" jsonschema_description:"Values for ${{ vars.KEY }}."`
	Stacks      map[string]Stack           `json:"stacks" jsonschema_description:"OpenTofu root modules, by name."`
	Connect     *Connect                   `json:"connect" jsonschema_description:"How to reach the Kubernetes API server."`
	Gate        Gate                       `json:"gate" jsonschema:"enum=destructive,enum=always,enum=none" jsonschema_description:"Which steps wait for approval. The default is destructive."`
	Paused      bool                       `json:"paused" jsonschema_description:"Change nothing in this cluster."`
	Destroy     bool                       `json:"destroy" jsonschema_description:"Remove every app and destroy every stack."`
	RenamedFrom string                     `json:"renamedFrom" jsonschema_description:"The Cluster's former name."`
}

// Stack is one OpenTofu root module, with one state.
type Stack struct {
	Module      string                     `json:"module" jsonschema_description:"The module's folder in the repo."`
	Inputs      map[string]json.RawMessage `json:"inputs" jsonschema_description:"Values for the module's variables."`
	Env         map[string]string          `json:"env" jsonschema_description:"Environment variables, such as credentials."`
	Provider    string                     `json:"provider" jsonschema_description:"A Provider to take env and inputs from."`
	Workspace   string                     `json:"workspace" jsonschema_description:"The workspace, for a module with its own backend."`
	Backend     map[string]json.RawMessage `json:"backend" jsonschema_description:"Settings for the module's own backend. No secrets."`
	Include     []string                   `json:"include" jsonschema_description:"Other files and folders that the module reads."`
	DependsOn   []Dependency               `json:"dependsOn" jsonschema_description:"What must be Ready first. A bare name is a stack."`
	RenamedFrom string                     `json:"renamedFrom" jsonschema_description:"The stack's former name."`
}

// Connect is a way to reach a cluster. One field is set.
type Connect struct {
	Kubeconfig string `json:"kubeconfig" jsonschema_description:"A whole kubeconfig, from a secret or a stack's output."`
	Context    string `json:"context" jsonschema_description:"A context of the daemon's own KUBECONFIG."`
	InCluster  bool   `json:"inCluster" jsonschema_description:"The cluster that the daemon runs in."`
}

// Dependency names a unit of the same cluster. One field is set.
type Dependency struct {
	App   string `json:"app"`
	Stack string `json:"stack"`
	// Peer is a bare name: a unit of the dependent's own kind.
	Peer string `json:"-"`
}

// SetShorthand reads a dependency that is written as a name.
func (d *Dependency) SetShorthand(name string) { d.Peer = name }

// SetShorthand reads a list that is written as its one item.
func (n *Names) SetShorthand(name string) { *n = Names{name} }

// Provider is the spec of a Provider: credentials and settings that stacks share.
type Provider struct {
	Template string                     `json:"template" jsonschema_description:"The module for machines. Stacks do not use it."`
	Env      map[string]string          `json:"env" jsonschema_description:"Environment variables, such as credentials."`
	Inputs   map[string]json.RawMessage `json:"inputs" jsonschema_description:"Values for the variables that a module declares."`
}

// Target picks clusters. One field is set.
type Target struct {
	Clusters []string          `json:"clusters" jsonschema_description:"Clusters, by name."`
	Selector map[string]string `json:"selector" jsonschema_description:"Clusters, by their labels. {} is all of them."`
}

// App is the spec of an App.
type App struct {
	Target
	Release
	Overrides []Override `json:"overrides" jsonschema_description:"Changes for some clusters, merged in order."`
}

// Override changes an App on some clusters.
type Override struct {
	Target
	Spec Release `json:"spec"`
}

// Release is the part of an App that can differ between clusters.
type Release struct {
	Path            string            `json:"path" jsonschema_description:"A kustomization, or plain YAML and JSON at any depth."`
	Images          map[string]Image  `json:"images" jsonschema_description:"Image changes, by the name in the manifests."`
	Patches         []Patch           `json:"patches" jsonschema_description:"Patches, as in a kustomization."`
	Namespace       string            `json:"namespace" jsonschema_description:"For objects that name none. It is created if missing."`
	NamespaceLabels map[string]string `json:"namespaceLabels" jsonschema_description:"Labels for that namespace."`
	DependsOn       []Dependency      `json:"dependsOn" jsonschema_description:"What must be Ready first. A bare name is an app."`
	Version         string            `json:"version" jsonschema_description:"The version that status shows."`
	Wait            bool              `json:"wait" jsonschema_description:"Ready means healthy (the default), and not only applied."`
	Timeout         time.Duration     `json:"timeout" jsonschema_description:"How long to wait for health. The default is 5m."`
	Prune           bool              `json:"prune" jsonschema_description:"Delete objects that leave the app (the default)."`
	Substitute      bool              `json:"substitute" jsonschema_description:"Resolve references in the app's files (the default)."`
	Paused          bool              `json:"paused" jsonschema_description:"Change nothing in this app."`
}

// DefaultRelease has the value of each field that an App leaves out.
func DefaultRelease() Release {
	return Release{Wait: true, Timeout: 5 * time.Minute, Prune: true, Substitute: true}
}

// Image changes the containers that use an image.
type Image struct {
	Name   string `json:"name" jsonschema_description:"A new name."`
	Tag    string `json:"tag"`
	Digest string `json:"digest"`
}

// Patch is a strategic merge patch or a JSON patch.
type Patch struct {
	Path   string       `json:"path" jsonschema_description:"A file that holds the patch."`
	Patch  string       `json:"patch" jsonschema_description:"The patch, as text."`
	Target *PatchTarget `json:"target" jsonschema_description:"The objects to patch."`
}

// PatchTarget picks objects as kustomize does.
type PatchTarget struct {
	Group              string `json:"group"`
	Version            string `json:"version"`
	Kind               string `json:"kind"`
	Name               string `json:"name"`
	Namespace          string `json:"namespace"`
	LabelSelector      string `json:"labelSelector"`
	AnnotationSelector string `json:"annotationSelector"`
}
