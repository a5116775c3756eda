// Package spec holds the definitions that users write, and the desired state
// that they render to.
package spec

import (
	"encoding/json"
)

// APIVersion is the apiVersion of every definition.
const APIVersion = "windvane.dev/v1"

// Definition is one YAML document under clusters/.
type Definition[Spec any] struct {
	APIVersion string   `json:"apiVersion" jsonschema_description:"Always windvane.dev/v1."`
	Kind       string   `json:"kind" jsonschema_description:"Cluster, Profile, App or Provider."`
	Metadata   Metadata `json:"metadata" jsonschema_description:"What names it."`
	Spec       Spec     `json:"spec" jsonschema_description:"The fields of its kind."`
}

// Metadata names a definition.
type Metadata struct {
	Name   string            `json:"name" jsonschema_description:"1 to 63 lower-case letters, digits and inner dashes."`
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

// Drift says what is done about an object that differs from what was applied.
type Drift string

// The policies for drift.
const (
	DriftRepair Drift = "repair"
	DriftReport Drift = "report"
)

// Names is a list that may be written as its one item.
type Names []string

// Cluster is the spec of a Cluster or a Profile.
type Cluster struct {
	Policy
	Extends     Names                      `json:"extends" jsonschema_description:"The Profile to inherit from, or a list of them."`
	Vars        map[string]json.RawMessage `json:"vars" jsonschema_description:"Values for ${{ vars.KEY }}."`
	Stacks      map[string]Stack           `json:"stacks" jsonschema_description:"OpenTofu root modules, by name."`
	Connect     *Connect                   `json:"connect" jsonschema_description:"How to reach the Kubernetes API server."`
	Build       *Build                     `json:"build" jsonschema_description:"A cluster that Windvane builds, in place of connect."`
	Drift       Drift                      `json:"drift" jsonschema:"enum=repair,enum=report" jsonschema_description:"What to do about objects that are changed by hand. The default is repair."`
	Mirror      Mirror                     `json:"mirror" jsonschema_description:"Where the cluster's apps pull their images from."`
	Tenants     map[string]Tenant          `json:"tenants" jsonschema_description:"Limits for the Apps that are defined under a folder, by a name for the team."`
	Destroy     bool                       `json:"destroy" jsonschema_description:"Remove every app, reset every machine and destroy every stack."`
	RenamedFrom string                     `json:"renamedFrom" jsonschema_description:"The Cluster's former name."`
}

// Mirror rewrites the images of a cluster's apps.
type Mirror struct {
	Images     string            `json:"images" jsonschema_description:"A prefix for every image. The image's own registry becomes a folder under it."`
	Registries map[string]string `json:"registries" jsonschema_description:"What stands in for a registry, such as docker.io. It goes before images."`
}

// Tenant limits the Apps that are defined under a folder.
type Tenant struct {
	Folder         string   `json:"folder" jsonschema_description:"A folder under clusters/. Only Apps may be defined in it."`
	ServiceAccount string   `json:"serviceAccount" jsonschema_description:"NAMESPACE/NAME of the ServiceAccount that its Apps are applied as."`
	Namespaces     []string `json:"namespaces" jsonschema_description:"The namespaces that they may use. * matches any text."`
	Secrets        []string `json:"secrets" jsonschema_description:"What they may read: names under secrets/, paths of other encrypted files, and stacks.NAME.OUTPUT. * matches any text."`
	AgeRecipient   string   `json:"ageRecipient" jsonschema_description:"The public half of the only one of the daemon's age keys that opens their files."`
	Sources        []string `json:"sources" jsonschema_description:"The URLs of the charts, repos and files that they may use. * matches any text."`
}

// Stack is one OpenTofu root module, with one state.
type Stack struct {
	Module      string                     `json:"module" jsonschema_description:"The module's folder in the repo, builtin:NAME@VERSION, or URL//FOLDER?ref=REF for one in another."`
	Inputs      map[string]json.RawMessage `json:"inputs" jsonschema_description:"Values for the module's variables."`
	Env         map[string]string          `json:"env" jsonschema_description:"Environment variables, such as credentials."`
	PlanEnv     map[string]string          `json:"planEnv" jsonschema_description:"Takes the place of env in plans that are only shown, such as a pull request's. For read-only credentials."`
	Provider    string                     `json:"provider" jsonschema_description:"A Provider to take env and inputs from."`
	Workspace   string                     `json:"workspace" jsonschema_description:"The workspace, for a module with its own backend."`
	Backend     map[string]json.RawMessage `json:"backend" jsonschema_description:"Settings for the module's own backend. No secrets."`
	Include     []string                   `json:"include" jsonschema_description:"Other files and folders that the module reads."`
	DependsOn   []Dependency               `json:"dependsOn" jsonschema_description:"What must be Ready first. A bare name is a stack."`
	RenamedFrom string                     `json:"renamedFrom" jsonschema_description:"The stack's former name."`
}

// Dependency names a unit of the same cluster. One of App and Stack is set.
type Dependency struct {
	App        string `json:"app" jsonschema_description:"An app of the same cluster."`
	Stack      string `json:"stack" jsonschema_description:"A stack of the same cluster, in place of app."`
	Version    string `json:"version" jsonschema_description:"A constraint on the app's version, such as >=15."`
	Optional   bool   `json:"optional" jsonschema_description:"It counts only on the clusters that have it."`
	Credential string `json:"credential" jsonschema_description:"The name of a Secret with a generated password, which the app named here gets too."`
	// Peer is a bare name: a unit of the dependent's own kind.
	Peer string `json:"-"`
}

// SetShorthand reads a dependency that is written as a name.
func (d *Dependency) SetShorthand(name string) { d.Peer = name }

// SetShorthand reads a list that is written as its one item.
func (n *Names) SetShorthand(name string) { *n = Names{name} }

// Provider is the spec of a Provider: credentials and settings that stacks, pools and DNS names share.
type Provider struct {
	Template string                     `json:"template" jsonschema_description:"The modules for pools and DNS: builtin:NAME@VERSION, a folder of the repo, or URL//FOLDER?ref=REF for one in another."`
	Token    string                     `json:"token" jsonschema_description:"For the repo of a template, or of a stack's module, that is read by https."`
	Env      map[string]string          `json:"env" jsonschema_description:"Environment variables, such as credentials."`
	PlanEnv  map[string]string          `json:"planEnv" jsonschema_description:"Takes the place of env in plans that are only shown, such as a pull request's. For read-only credentials."`
	Inputs   map[string]json.RawMessage `json:"inputs" jsonschema_description:"Values for the variables that a module declares."`
}
