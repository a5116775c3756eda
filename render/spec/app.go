package spec

import (
	"encoding/json"
	"time"
)

// Target picks clusters. One field is set.
type Target struct {
	Clusters []string          `json:"clusters" jsonschema_description:"Clusters, by name."`
	Selector map[string]string `json:"selector" jsonschema_description:"Clusters, by their labels. {} is all that have an API server."`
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
	Spec Release `json:"spec" jsonschema_description:"What is merged over the App's own fields."`
}

// Release is the part of an App that can differ between clusters.
type Release struct {
	Path            string                     `json:"path" jsonschema_description:"A kustomization, or plain YAML and JSON at any depth."`
	Chart           *Chart                     `json:"chart" jsonschema_description:"A Helm chart, in place of path."`
	Catalog         *Catalog                   `json:"catalog" jsonschema_description:"An add-on that comes with Windvane. The App's other fields go over it."`
	Values          map[string]json.RawMessage `json:"values" jsonschema_description:"The chart's values. They go over those of valuesFiles."`
	ValuesFiles     []string                   `json:"valuesFiles" jsonschema_description:"Files of values in this repo. Each goes over those before it."`
	ReleaseName     string                     `json:"releaseName" jsonschema_description:"The chart's release name. The default is the App's name."`
	Source          *GitSource                 `json:"source" jsonschema_description:"Another Git repo to read path or chart.path from."`
	Images          map[string]Image           `json:"images" jsonschema_description:"Image changes, by the name in the manifests."`
	Patches         []Patch                    `json:"patches" jsonschema_description:"Patches, as in a kustomization."`
	Namespace       string                     `json:"namespace" jsonschema_description:"For objects that name none. One that is named here is created if missing. The default is the namespace default."`
	NamespaceLabels map[string]string          `json:"namespaceLabels" jsonschema_description:"Labels for that namespace."`
	DependsOn       []Dependency               `json:"dependsOn" jsonschema_description:"What must be Ready first. A bare name is an app."`
	Version         string                     `json:"version" jsonschema_description:"What status shows, hooks get and dependents ask for. The default is the chart's."`
	Wait            bool                       `json:"wait" jsonschema_description:"Ready means healthy, and not only applied. The default is true."`
	Timeout         time.Duration              `json:"timeout" jsonschema_description:"How long to wait for health. The default is 5m."`
	Prune           bool                       `json:"prune" jsonschema_description:"Delete objects that leave the app. The default is true."`
	Substitute      bool                       `json:"substitute" jsonschema_description:"Resolve references in the app's files. Those of another repo get them only if this is written out. The default is true."`
	Paused          bool                       `json:"paused" jsonschema_description:"Change nothing in this app."`
	Health          []HealthCheck              `json:"health" jsonschema_description:"The conditions that make custom resources healthy."`
	Rollback        bool                       `json:"rollback" jsonschema_description:"A release that does not become healthy goes back to the last good one."`
	Adopt           bool                       `json:"adopt" jsonschema_description:"Take over objects that Flux or Argo CD still marks as its own."`
	Stopped         bool                       `json:"stopped" jsonschema_description:"Run no pods, and keep all else."`
	SupportMode     bool                       `json:"supportMode" jsonschema_description:"Containers sleep and probes are off, so that someone can work in them."`
	Isolate         bool                       `json:"isolate" jsonschema_description:"NetworkPolicies let in only the app itself and its dependents."`
	Defaults        Defaults                   `json:"defaults" jsonschema_description:"Settings for the pods and containers that have none of their own."`
	Credentials     string                     `json:"credentials" jsonschema_description:"The name of a Secret with the password of each dependent that asks for a credential."`
	ServiceAccount  string                     `json:"serviceAccount" jsonschema_description:"NAME or NAMESPACE/NAME of the ServiceAccount to apply the app as."`
}

// DefaultRelease has the value of each field that an App leaves out.
func DefaultRelease() Release {
	return Release{Wait: true, Timeout: 5 * time.Minute, Prune: true, Substitute: true}
}

// Chart is a Helm chart: in a Git repo, or in a chart repository or registry.
type Chart struct {
	Path     string `json:"path" jsonschema_description:"The chart's folder, or its .tgz."`
	Repo     string `json:"repo" jsonschema_description:"An https or oci URL. With path, it is only where the credentials may go."`
	Name     string `json:"name" jsonschema_description:"The chart's name in the repository."`
	Version  string `json:"version" jsonschema_description:"A version, a range of them, or an OCI digest."`
	Username string `json:"username" jsonschema_description:"For the server of repo."`
	Password string `json:"password" jsonschema_description:"A reference to a secret."`
	SkipCRDs bool   `json:"skipCRDs" jsonschema_description:"Leave out the chart's crds/ folders."`
}

// GitSource is a commit of another repo.
type GitSource struct {
	Repo  string `json:"repo" jsonschema_description:"An https or ssh URL."`
	Ref   string `json:"ref" jsonschema_description:"A tag, a full commit hash or a branch. The default is the repo's own branch."`
	Token string `json:"token" jsonschema_description:"The password for https, as a reference to a secret."`
}

// HealthCheck names the condition that makes the objects of a kind healthy.
type HealthCheck struct {
	Group     string `json:"group" jsonschema_description:"Needed only where two groups have the kind."`
	Kind      string `json:"kind" jsonschema_description:"The kind of the objects."`
	Condition string `json:"condition" jsonschema_description:"The type of the condition that must be True."`
}

// Defaults fill in what an app's pods leave unset.
type Defaults struct {
	Resources                    Resources                  `json:"resources" jsonschema_description:"For each container."`
	SecurityContext              map[string]json.RawMessage `json:"securityContext" jsonschema_description:"For each container."`
	PodSecurityContext           map[string]json.RawMessage `json:"podSecurityContext" jsonschema_description:"For each pod."`
	AutomountServiceAccountToken *bool                      `json:"automountServiceAccountToken" jsonschema_description:"For each pod."`
	EnableServiceLinks           *bool                      `json:"enableServiceLinks" jsonschema_description:"For each pod."`
}

// Resources are those of a container.
type Resources struct {
	Requests map[string]Quantity `json:"requests" jsonschema_description:"Amounts by resource, such as cpu: 100m. One above the container's own limit is passed over."`
	Limits   map[string]Quantity `json:"limits" jsonschema_description:"Likewise. One below the container's own request is passed over."`
}

// Quantity is an amount, such as 100m or 1Gi.
type Quantity string

// Image changes the containers that use an image.
type Image struct {
	Name   string `json:"name" jsonschema_description:"A new name."`
	Tag    string `json:"tag" jsonschema_description:"A new tag."`
	Digest string `json:"digest" jsonschema_description:"A digest to pin it to."`
}

// Patch is a strategic merge patch or a JSON patch.
type Patch struct {
	Path   string       `json:"path" jsonschema_description:"A file that holds the patch."`
	Patch  string       `json:"patch" jsonschema_description:"The patch, as text."`
	Target *PatchTarget `json:"target" jsonschema_description:"The objects to patch."`
}

// PatchTarget picks objects as kustomize does.
type PatchTarget struct {
	Group              string `json:"group" jsonschema_description:"Their API group."`
	Version            string `json:"version" jsonschema_description:"The version of their API."`
	Kind               string `json:"kind" jsonschema_description:"Their kind."`
	Name               string `json:"name" jsonschema_description:"A regular expression for their names."`
	Namespace          string `json:"namespace" jsonschema_description:"A regular expression for their namespaces."`
	LabelSelector      string `json:"labelSelector" jsonschema_description:"A selector, such as app=web."`
	AnnotationSelector string `json:"annotationSelector" jsonschema_description:"The same, for their annotations."`
}
