package importer

const ownTemplates = "the built-in template is used. If you have changed Claudie's, see the inputs in docs/clouds.md, or docs/templates.md"

var claudieFields = reasons{
	"TemplateGitReference spec.providers.templates spec.providers.templatesRef": ownTemplates,

	"Setting spec.loadBalancers.roles.settingsRef spec.loadBalancers.roles.envoyProxy": "load balancers run HAProxy, so Envoy's settings do not apply",

	"metadata.labels metadata.annotations":             "a definition is no object in a cluster. Give the Cluster labels, if Apps should select it by them",
	"spec.loadBalancers.clusters.dns.alternativeNames": "a load balancer has one name. Make the others CNAMEs of it",
	"spec.kubernetes.clusters.installationProxy":       "the cluster has no proxy. Set build.proxy",
	"spec.nodePools.dynamic.machineSpec":               "here the machine's type alone says what it has",
	"spec.nodePools.dynamic.storageDiskSize":           "as in Claudie, only workers get a disk for storage",
	"spec.nodePools.dynamic.spot":                      "this cloud's template has no spot machines",

	"spec.nodePools.dynamic.providerSpec.externalNetworkName": "only OpenStack has external networks",

	"spec.nodePools.dynamic.labels spec.nodePools.dynamic.annotations spec.nodePools.dynamic.taints " +
		"spec.nodePools.static.labels spec.nodePools.static.annotations spec.nodePools.static.taints": "only the nodes of Kubernetes have these, and only as text",
}
