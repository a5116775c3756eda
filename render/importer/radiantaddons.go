package importer

import (
	"cmp"
	"strings"
)

func (r *radiant) addOns() {
	add := func(name string, wanted bool, settings *value) {
		if wanted {
			r.catalogApp(name, []string{r.name}, settings)
		}
	}
	// These two come with RKE.
	add(r.podNetwork(), r.podNetwork() != "", nil)
	add("metrics-server", true, nil)
	if !r.vars.boolOr("argocd_enabled", true) {
		for key, item := range r.vars.fields() {
			if strings.HasSuffix(key, "_enabled") && !item.used && item.text == "true" {
				r.leftOut(item.take("").at, "%s: with argocd_enabled off, Radiant installs no add-on", key)
			}
		}
		return
	}
	taiga, cinder, manila, longhorn := r.vars.boolOr("nfs_enabled", true), r.vars.boolOr("cinder_enabled", true), r.vars.on("manila_nfs_enabled"), r.vars.on("longhorn_enabled")
	if taiga {
		add("nfs", true, newMap().set("server", text(taigaServer)).set("path", text(r.taigaPath())).set("defaultClass", flag(true)))
	} else {
		add("nfs", manila, nil)
	}
	if cinder || manila {
		login := newMap().set("authURL", r.authURL()).set("region", r.region()).
			set("applicationCredentialID", r.credential("id")).set("applicationCredentialSecret", r.credential("secret"))
		add("cinder", cinder, login.clone().set("defaultClass", boolean(!taiga)))
		add("manila", manila, login.set("shareClients", text(r.network.String())))
	}
	add("longhorn", longhorn, newMap().set("replicas", integer(r.vars.intOr("longhorn_replicas", 3))).set("defaultClass", boolean(!taiga && !cinder)))
	if taiga || cinder || manila {
		r.check(r.at, "the StorageClasses are nfs, cinder, cinder-retain and manila. Radiant's were nfs-taiga, csi-cinder-sc-delete, csi-cinder-sc-retain and csi-manila-nfs. "+
			"The class nfs deletes a volume with its claim, where nfs-taiga kept it")
	}
	if longhorn {
		r.leftOut(r.vars.where("longhorn_enabled"), "Longhorn's backup target on NCSA's NFS server. Set it in the App's values")
	}

	metalLB, addresses := r.vars.boolOr("metallb_enabled", true), newMap()
	for _, address := range r.virtualIPs {
		addresses.push("addresses", text(address+"/32"))
	}
	add("metallb", metalLB, addresses)
	acme := newMap().set("acmeEmail", text(r.vars.str("acme_email")))
	if r.vars.on("acme_staging") {
		acme.set("acmeServer", text("https://acme-staging-v02.api.letsencrypt.org/directory"))
	}
	certManager := r.vars.on("certmanager_enabled")
	add("cert-manager", certManager, acme)
	if certManager {
		r.check(r.vars.where("certmanager_enabled"), "the ClusterIssuer is letsencrypt, where Radiant's was letsencrypt-prod. It needs an acmeEmail, and nothing makes Certificates for IngressRoutes")
	}
	if r.vars.boolOr("ingress_controller_enabled", true) && r.vars.peek("ingress_controller") != "none" {
		r.traefik(acme.clone(), metalLB, taiga || cinder || longhorn)
	}
	add("sealed-secrets", r.vars.on("sealedsecrets_enabled"), nil)
	add("kube-prometheus-stack", r.vars.on("monitoring_enabled"), nil)
}

func (r *radiant) traefik(settings *value, metalLB, storage bool) {
	if controller := r.vars.str("ingress_controller"); controller != "" && !strings.HasPrefix(controller, "traefik") {
		r.leftOut(r.vars.where("ingress_controller"), "ingress_controller: the catalog has Traefik alone, so the cluster has that. Change each Ingress's class, or add the other as a chart")
	}
	if class := r.vars.str("traefik_storageclass"); class != "" {
		renamed := map[string]string{"nfs-taiga": "nfs", "csi-cinder-sc-delete": "cinder", "csi-cinder-sc-retain": "cinder-retain", "csi-manila-nfs": "manila"}
		settings.set("storageClass", text(cmp.Or(renamed[class], class)))
	} else if !storage {
		settings.put("acmeEmail", nil)
	}
	if settings.get("acmeEmail") == nil {
		r.check(r.vars.where("acme_email"), "Traefik gets no certificates until it has an acmeEmail and a StorageClass")
	}
	if metalLB && len(r.virtualIPs) > 0 {
		settings.set("loadBalancerIP", text(r.virtualIPs[0]))
	}
	r.catalogApp("traefik", []string{r.name}, settings)
}
