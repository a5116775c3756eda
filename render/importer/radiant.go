package importer

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/windvane-dev/windvane/render/spec"
)

// These are the defaults of Radiant's modules.
const (
	radiantURL    = "https://radiant.ncsa.illinois.edu:5000"
	radiantRegion = "RegionOne"
	radiantFlavor = "gp.medium"
	radiantImage  = "Ubuntu Jammy (22.04) latest"
	radiantRange  = "192.168.0.0/21"
	ncsaRange     = "141.142.0.0/16"
	taigaServer   = "taiga-nfs.ncsa.illinois.edu"
)

// radiant is one import from NCSA's radiant-cluster.
type radiant struct {
	*job
	// vars are those of Terraform, and at is where what they leave to a default is reported.
	vars *value
	at   spec.Position
	name string
	// network is the machines' own, and virtualIPs are its addresses for MetalLB.
	network    netip.Prefix
	virtualIPs []string
}

// Radiant translates a cluster.json, with the Terraform variables that are beside it.
func Radiant(in Input) (*Repo, error) {
	r := &radiant{job: newJob(in)}
	r.enter(r.dir())
	if r.Path == "." && r.exists("terraform/cluster.json") {
		// That is where the template for Radiant's users has it.
		folder := r.Folder
		r.Path = "terraform"
		r.enter(r.Path)
		r.Folder = folder
	}
	name := r.Path
	if name == "." || strings.Contains(name, ".tf") {
		name = "cluster.json"
	}
	var err error
	if r.vars, err = r.readTerraform(); err != nil {
		return nil, err
	}
	r.at, r.vars.at = spec.Position{File: name}, spec.Position{File: name}
	machines, documents := r.vars.list("cluster_machines"), []*value(nil)
	if len(machines) == 0 && !r.exists(name) {
		return nil, fmt.Errorf("%s has no cluster.json. Name Radiant's, or its folder", r.Folder)
	} else if len(machines) == 0 {
		s, err := r.readSource(name, "", r.at)
		if err != nil {
			return nil, err
		}
		for _, document := range s.documents {
			machines, documents = slices.Concat(machines, document.list("machines"), document.list("")), append(documents, document)
		}
	}
	if r.name = label(cmp.Or(r.vars.str("cluster_name"), r.Folder)); r.vars.peek("cluster_name") != r.name {
		r.check(r.vars.where("cluster_name"), "the cluster is named %s, since there is no cluster_name that Windvane can use", r.name)
	}
	if len(r.vars.keys) == 0 {
		r.check(r.at, "there are no Terraform variables beside this file, so the network and the add-ons are Radiant's defaults")
	}
	provider, pools := r.provider(), newMap()
	for _, machine := range machines {
		r.pool(machine, pools)
	}
	if !slices.ContainsFunc(pools.items, func(pool *value) bool {
		return pool.peek("role") == string(spec.RoleControlPlane) && pool.peek("count") != "0"
	}) {
		return nil, r.at.Problemf(`there is no list "machines" with a machine whose role is "controlplane". Name Radiant's cluster.json, or its folder`)
	}
	r.define("cluster", "Provider", "openstack", provider)
	r.define("cluster", "Cluster", r.name, newMap().set("build", r.build().set("pools", pools)))
	r.addOns()
	for _, document := range documents {
		r.leftovers("", document, radiantFields)
	}
	for _, item := range r.vars.items {
		// To Radiant, as to Terraform's users, these say that a thing is not wanted.
		item.used = item.used || item.isScalar() && (item.text == "" || item.text == "false" && item.tag == tagBool)
	}
	r.leftovers("", r.vars, radiantFields)
	return r.finish(), nil
}

func (r *radiant) authURL() *value { return text(cmp.Or(r.vars.str("openstack_url"), radiantURL)) }

func (r *radiant) region() *value {
	return text(cmp.Or(r.vars.str("openstack_region_name"), radiantRegion))
}

func (r *radiant) credential(part string) *value {
	name := "openstack_credential_" + part
	r.vars.take(name)
	return r.fillIn("openstack", part, "the application credential's "+part+", which Terraform has as "+name, r.vars.where(name))
}

// taigaPath is the project's folder on NCSA's file server.
func (r *radiant) taigaPath() string {
	project := r.vars.str("openstack_project")
	if project == "" {
		project = r.fillIn("openstack", "project", "the name of the OpenStack project, for its folder on Taiga", r.at).text
	}
	return "/taiga/ncsa/radiant/" + project
}

func (r *radiant) provider() *value {
	body := newMap().set("template", text("builtin:openstack@1")).set("env.OS_AUTH_URL", r.authURL()).set("env.OS_REGION_NAME", r.region()).
		set("env.OS_APPLICATION_CREDENTIAL_ID", r.credential("id")).set("env.OS_APPLICATION_CREDENTIAL_SECRET", r.credential("secret"))
	r.network = spec.Range(cmp.Or(r.vars.str("network_cidr"), radiantRange)).Prefix().Masked()
	if !r.network.Addr().Is4() || r.network.Bits() < 8 || r.network.Bits() > 25 {
		r.network = spec.Range(radiantRange).Prefix()
		r.leftOut(r.vars.where("network_cidr"), "network_cidr is no IPv4 range from /8 to /25, so the network has %s", r.network)
	}
	servers := []string{"141.142.2.2", "141.142.230.144"}
	if r.vars.get("dns_servers") != nil {
		servers = r.vars.strs("dns_servers")
	}
	inputs := newMap().set("external_network", text(cmp.Or(r.vars.str("openstack_external_net"), "ext-net"))).
		set("network_cidr", text(r.network.String())).set("dns_servers", texts(servers...))

	// The template keeps the end of the range for these, and a port takes ten.
	const mostVirtualIPs = 10
	wanted, last := r.vars.intOr("floating_ip", 2), r.network.Addr().As4()
	for bit := r.network.Bits(); bit < 32; bit++ {
		last[bit/8] |= 0x80 >> (bit % 8)
	}
	for address := netip.AddrFrom4(last).Prev(); len(r.virtualIPs) < min(wanted, mostVirtualIPs); address = address.Prev() {
		r.virtualIPs = append(r.virtualIPs, address.String())
		inputs.push("virtual_ips", newMap().set("address", text(address.String())))
	}
	if wanted > mostVirtualIPs {
		r.leftOut(r.vars.where("floating_ip"), "floating_ip: the template has up to %d virtual_ips", mostVirtualIPs)
	}
	if wanted > 0 {
		r.check(r.vars.where("floating_ip"), "each of the %d virtual_ips gets a new floating IP. To keep one that DNS leads to, detach it from the old cluster, "+
			"and name it as the entry's floating_ip", len(r.virtualIPs))
	}
	open := func(protocol string, from, to int, source string) {
		for _, role := range []spec.Role{spec.RoleControlPlane, spec.RoleWorker} {
			rule := newMap().set("role", text(string(role))).set("protocol", text(protocol)).set("from_port", integer(from))
			if to != from {
				rule.set("to_port", integer(to))
			}
			inputs.push("open_ports", rule.set("from", texts(source)))
		}
	}
	open("tcp", 80, 80, "")
	open("tcp", 443, 443, "")
	for _, rule := range r.vars.get("openstack_security_custom").fields() {
		protocol, source := strings.ToLower(rule.peek("protocol")), spec.Range(cmp.Or(rule.peek("remote_ip_prefix"), "0.0.0.0/0")).Prefix().Masked()
		if from, _ := strconv.Atoi(rule.peek("port_range_min")); (protocol == "tcp" || protocol == "udp") && from > 0 && source.Addr().Is4() {
			rule.pick("protocol", "port_range_min", "remote_ip_prefix")
			open(protocol, from, rule.intOr("port_range_max", from), source.String())
		}
	}
	if r.vars.boolOr("taiga_enabled", true) {
		config := newMap().set("packages", texts("nfs-common")).
			set("mounts", listOf(texts(taigaServer+":"+r.taigaPath()+"/"+cmp.Or(r.vars.peek("cluster_name"), r.name), "/taiga", "nfs", "defaults,nofail", "0", "0")))
		inputs.set("user_data", text("#cloud-config\n"+string(encode(config))))
	}
	return body.set("inputs", inputs)
}

func (r *radiant) pool(from, pools *value) {
	if !from.isMap() {
		return
	}
	role := spec.RoleWorker
	if slices.Contains([]string{"controlplane", "worker"}, from.peek("role")) && from.str("role") == "controlplane" {
		role = spec.RoleControlPlane
	}
	written, flavor, system := from.str("name"), cmp.Or(from.str("flavor"), radiantFlavor), cmp.Or(from.str("os"), "ubuntu")
	images := r.vars.get("openstack_os_image")
	image := images.child(system).str("imagename")
	images.child(system).take("username")
	if image == "" && system != "ubuntu" && system != "ubuntu22" || image != "" && !strings.Contains(strings.ToLower(image), "ubuntu") || oldUbuntu.MatchString(image) {
		r.check(from.where("os"), "see that this pool's image is Ubuntu 22.04, Ubuntu 24.04 or Debian 12, which are all that Windvane builds on")
	}
	zone, count, disk := cmp.Or(from.str("zone"), "nova"), from.intOr("count", 1), from.intOr("disk", 40)
	if err := cmp.Or(spec.Labels{"zone": zone}.Check(), spec.Size(count).Check(), spec.Count(disk).Check()); err != nil {
		r.leftOut(from.take("").at, "the machines %s, for their zone, count or disk: %v", written, err)
		return
	}
	body := newMap().set("role", text(string(role))).set("provider", text("openstack")).set("region", r.region()).set("zones", texts(zone)).
		set("count", integer(count)).set("machine.type", text(flavor)).set("machine.image", text(cmp.Or(image, radiantImage))).set("machine.disk", integer(disk))
	if !from.boolOr("floating_ip", role == spec.RoleControlPlane) {
		body.set("inputs.floating_ip", boolean(false)).set("inputs.bastion.flavor", text(radiantFlavor))
		r.check(from.at, "these machines have no floating IP, and Windvane needs SSH, so their pool gets a bastion server. For a daemon inside the cloud, remove inputs.bastion")
	}
	underscored := strings.NewReplacer(" ", "_").Replace
	labels := newMap().put("ncsa.role", text(underscored(written))).put("ncsa.flavor", text(underscored(flavor)))
	for key, item := range from.textMap("labels").fields() {
		labels.put(underscored(key), scalar(tagText, underscored(item.text)))
	}
	body.set("labels", r.validMarks(labels, from.where("labels"), true))
	for key, item := range from.textMap("taints").fields() {
		taint := spec.Taint{Key: underscored(key)}
		taint.Value, taint.Effect, _ = strings.Cut(underscored(item.text), ":")
		r.addTaint(body, taint, from.where("taints"))
	}
	r.keepControlPlaneTaint(body)
	pools.put(poolName(cmp.Or(written, string(role)), pools), body)
}

// podNetwork is the catalog's entry, and empty for the builtin network.
func (r *radiant) podNetwork() string {
	if slices.Contains([]string{"cilium", "calico", "canal", "flannel"}, r.vars.peek("network_plugin")) {
		return r.vars.str("network_plugin")
	}
	return ""
}

func (r *radiant) build() *value {
	field := "kubernetes_version"
	if r.vars.peek(field) == "" {
		field = "rke1_version"
	}
	build, network := newMap().set("version", r.version(r.vars.str(field), r.vars.where(field))), newMap()
	if r.podNetwork() != "" {
		network.set("plugin", text(string(spec.PluginNone)))
	}
	clusterRanges(network, []netip.Prefix{r.network})
	build.set("network", network.orNil())

	ranges := func(name string, otherwise []string) (valid []string) {
		if r.vars.get(name).isEmpty() {
			return otherwise
		}
		for _, item := range r.vars.get(name).items {
			if prefix := spec.Range(item.peek("")).Prefix(); prefix.IsValid() {
				valid = append(valid, prefix.Masked().String())
				item.take("")
			}
		}
		return valid
	}
	// A machine behind a bastion sees Windvane at an address of its own network.
	ssh := ranges("openstack_security_ssh", []string{ncsaRange})
	build.set("hardening.allowSSH", texts(append(slices.Clone(ssh), r.network.String())...)).set("hardening.allowAPI", texts(ranges("openstack_security_kubernetes", ssh)...))
	r.check(r.vars.where("openstack_security_ssh"), "hardening.allowSSH must have the daemon's address, and allowAPI those of all who use kubectl, as no Rancher is in between")
	if r.vars.on("ncsa_security") {
		build.set("hardening.timeServers", texts("ntp.illinois.edu", "ntp.ncsa.illinois.edu")).set("hardening.disableIPv6", flag(true)).set("hardening.disableSnap", flag(true))
		r.leftOut(r.vars.where("ncsa_security"), "of ncsa_security: the logs by RELP, the user for Qualys, and sshd's rules. Add them to user_data, or see hardening.syslog and accounts")
	}
	return build
}
