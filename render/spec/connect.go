package spec

// Connect is a way to reach a cluster. One field is set.
type Connect struct {
	Kubeconfig string `json:"kubeconfig" jsonschema_description:"A whole kubeconfig, from a secret or a stack's output."`
	Context    string `json:"context" jsonschema_description:"A context of the daemon's own KUBECONFIG."`
	InCluster  bool   `json:"inCluster" jsonschema_description:"The cluster that the daemon runs in."`
	EKS        *EKS   `json:"eks" jsonschema_description:"A cluster of Amazon's EKS."`
	GKE        *GKE   `json:"gke" jsonschema_description:"A cluster of Google's GKE."`
	AKS        *AKS   `json:"aks" jsonschema_description:"A cluster of Azure's AKS, which takes the tokens of Entra ID."`
}

// IsManaged reports whether a cloud has to be asked for the cluster.
func (c Connect) IsManaged() bool { return c.EKS != nil || c.GKE != nil || c.AKS != nil }

// Managed is what names a cluster in any cloud.
type Managed struct {
	Name     string `json:"name" jsonschema_description:"The cluster's name in its cloud."`
	Provider string `json:"provider" jsonschema_description:"The Provider whose env has the credential. The default is the daemon's own identity."`
}

// EKS is a cluster in AWS.
type EKS struct {
	Managed
	Region string `json:"region" jsonschema_description:"The cluster's region."`
}

// GKE is a cluster in Google Cloud.
type GKE struct {
	Managed
	Location string `json:"location" jsonschema_description:"Its region, or its zone."`
	Project  string `json:"project" jsonschema_description:"The cluster's project. The default is the Provider's GOOGLE_PROJECT, or else that of its key."`
}

// AKS is a cluster in Azure.
type AKS struct {
	Managed
	ResourceGroup string `json:"resourceGroup" jsonschema_description:"The cluster's resource group."`
	Subscription  string `json:"subscription" jsonschema_description:"The cluster's subscription. The default is the Provider's ARM_SUBSCRIPTION_ID."`
}

// DesiredConnect is a Connect with the env of its Provider.
type DesiredConnect struct {
	Connect
	Env map[string]string `json:"env"`
}
