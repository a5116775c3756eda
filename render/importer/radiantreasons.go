package importer

var radiantFields = reasons{
	"machines.start_index cluster_machines.start_index start_index": "each entry is a pool, whose machines are named POOL-NUMBER",

	"machines.role cluster_machines.role role": "Radiant makes workers of any role but controlplane, and so has import",

	"rancher_url rancher_token cluster_kube_id cluster_direct_access cluster_description": "there is no Rancher. `windvane kubeconfig` gives access to the API",

	"admin_users admin_groups member_users member_groups admin_radiant": "Rancher gave these access. Set the API server's OIDC flags in patches.kubeadm, and put RoleBindings in an App",

	"argocd_kube_id argocd_sync argocd_repo_url argocd_repo_version argocd_annotations argocd_master": "there is no Argo CD. The add-ons are Apps, and the Cluster's gate says what waits for approval",

	"cis_benchmark rke2_cis_hardening default_psa_template": "these are RKE2's. See hardening and patches in docs/nodes.md, and an App's namespaceLabels",

	"qualys_url qualys_activation_id qualys_customer_id qualys_server": "install Qualys's agent by the Provider's user_data",

	"healthmonitor_enabled healthmonitor_nfs healthmonitor_secrets": "NCSA's healthmonitor is not in the catalog. blackbox-exporter, which is, probes URLs and ports",

	"traefik_access_log traefik_dashboard traefik_ports": "set this in the values of the App traefik, in the words of its chart",

	"drain_controlplane drain_worker":                      "see docs/upkeep.md for when nodes are drained",
	"rke1_version install_docker":                          "the cluster is built with kubeadm and containerd",
	"network_plugin":                                       "the catalog has cilium, calico, canal and flannel, so the cluster has the builtin pod network",
	"openstack_ssh_key":                                    "each pool gets a key of its own. To log in yourself, set hardening.accounts",
	"openstack_os_image":                                   "no machine has this system",
	"openstack_project":                                    "the credential says which project it is",
	"openstack_security_custom":                            "the template opens ranges of TCP and UDP ports alone, to IPv4 addresses",
	"manila_cephfs_enabled manila_cephfs_type":             "the catalog's manila has NFS shares alone",
	"nfs_type":                                             "the catalog's nfs is the CSI driver",
	"traefik_version":                                      "the catalog pins the chart. For another version, set the App's chart.version",
	"traefik_storageclass ingress_controller":              "the cluster has no ingress controller",
	"openstack_security_ssh openstack_security_kubernetes": "this is no range of addresses. Add it to hardening by hand",
}
