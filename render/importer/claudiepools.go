package importer

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/windvane-dev/windvane/render/spec"
)

// cloud is how a providerType of Claudie's is reached by a built-in template.
type cloud struct {
	template string
	// credentials are fields of the Provider, each with the key of Claudie's Secret that has its value.
	credentials []pair
	// sized is set if Claudie chooses the size of the system disk there.
	sized, spot bool
	// leastDisk is the size of its smallest volume.
	leastDisk int
}

var clouds = map[string]cloud{
	"hetzner":      {template: "hetzner", leastDisk: 10, credentials: []pair{{"env.HCLOUD_TOKEN", "credentials"}}},
	"hetznerdns":   {template: "hetzner", credentials: []pair{{"env.HCLOUD_TOKEN", "apitoken"}}},
	"cloudflare":   {template: "cloudflare", credentials: []pair{{"env.CLOUDFLARE_API_TOKEN", "apitoken"}}},
	"genesiscloud": {template: "genesis", credentials: []pair{{"env.GENESISCLOUD_TOKEN", "apitoken"}}},
	"aws": {template: "aws", sized: true, spot: true,
		credentials: []pair{{"env.AWS_ACCESS_KEY_ID", "accesskey"}, {"env.AWS_SECRET_ACCESS_KEY", "secretkey"}}},
	"gcp": {template: "google", sized: true, spot: true, leastDisk: 10,
		credentials: []pair{{"env.GOOGLE_CREDENTIALS", "credentials"}, {"env.GOOGLE_PROJECT", "gcpproject"}}},
	"azure": {template: "azure", sized: true, spot: true, credentials: []pair{
		{"env.ARM_SUBSCRIPTION_ID", "subscriptionid"}, {"env.ARM_TENANT_ID", "tenantid"}, {"env.ARM_CLIENT_ID", "clientid"}, {"env.ARM_CLIENT_SECRET", "clientsecret"},
	}},
	"oci": {template: "oracle", sized: true, spot: true, leastDisk: 50, credentials: []pair{
		{"env.OCI_TENANCY_OCID", "tenancyocid"}, {"env.OCI_USER_OCID", "userocid"}, {"env.OCI_FINGERPRINT", "keyfingerprint"},
		{"env.OCI_PRIVATE_KEY", "privatekey"}, {"inputs.compartment_id", "compartmentocid"},
	}},
	"openstack": {template: "openstack", credentials: []pair{
		{"env.OS_AUTH_URL", "authurl"}, {"env.OS_APPLICATION_CREDENTIAL_ID", "applicationcredentialid"}, {"env.OS_APPLICATION_CREDENTIAL_SECRET", "applicationcredentialsecret"},
	}},
}

// claudieSecret stands for a key of the Secret that a secretRef names.
func (c *claudie) claudieSecret(ref *value, key, otherwise string) *value {
	name := cmp.Or(ref.str("name"), otherwise)
	return c.fillIn(name, key, "the same key of Claudie's Secret "+strings.TrimPrefix(ref.str("namespace")+"/"+name, "/"), ref.where("name"))
}

// provider defines the one that is named when it is first used. Its name is empty if it has no template.
func (c *claudie) provider(written *value, region string) (name, kind string) {
	from := named(c.manifest.list("providers"), "name", written.str(""))
	kind = from.str("providerType")
	known := clouds[kind]
	if from == nil {
		return "", ""
	} else if known.template == "" {
		c.leftOut(from.take("").at, "the provider %s: there is no built-in template for %s. Write one, as in docs/templates.md, or list its machines as hosts", written.text, kind)
		return "", kind
	}
	if c.providerNames[from] != "" {
		return c.providerNames[from], kind
	}
	body := newMap().set("template", text("builtin:"+known.template+"@1"))
	for _, credential := range known.credentials {
		body.set(credential.key, c.claudieSecret(cmp.Or(from.get("secretRef"), &value{at: from.at}), credential.text, written.text))
	}
	switch kind {
	case "oci":
		body.set("env.OCI_REGION", text(cmp.Or(region, "us-ashburn-1")))
		if region == "" {
			c.check(from.at, "set this Provider's OCI_REGION to your tenancy's home region")
		}
	case "hetznerdns":
		c.check(from.at, "the template uses the DNS of Hetzner's Cloud API. Move the zone there, and fill in a token of that project")
	}
	name = unique(label(from.str("name")), func(name string) bool { return c.providers.child(name) != nil && !equal(c.providers.child(name), body) })
	c.providers.put(name, body)
	c.providerNames[from] = name
	return name, kind
}

// pool makes one more of the pool that is named, as Claudie does for each mention. It returns its name, if it is carried over.
func (c *claudie) pool(s *site, written *value, role spec.Role) string {
	name := poolName(written.str(""), s.pools)
	body, own := newMap().set("role", text(string(role))), newMap()
	from := named(c.manifest.list("nodePools.dynamic"), "name", written.text)
	carried := false
	if from != nil {
		carried = c.dynamicPool(s, from, body, own)
	} else if from = named(c.manifest.list("nodePools.static"), "name", written.text); from != nil {
		carried = c.staticPool(s, from, body, name)
	} else {
		c.leftOut(written.at, "there is no pool %s under spec.nodePools", written.text)
	}
	if !carried {
		return ""
	}
	from.take("name")
	if role.IsNode() {
		// Claudie's own labels, which workloads may select by.
		own.put("claudie.io/node-type", text(nodeTypes[role]))
		labels := newMap()
		for key, item := range from.textMap("labels").fields() {
			labels.put(sanitised(key), scalar(tagText, sanitised(item.text)))
		}
		for key, item := range own.fields() {
			labels.put(key, item)
		}
		body.set("labels", c.validMarks(labels, from.where("labels"), true)).set("annotations", c.validMarks(from.textMap("annotations"), from.where("annotations"), false))
		for _, taint := range from.list("taints") {
			c.addTaint(body, spec.Taint{Key: taint.str("key"), Value: taint.str("value"), Effect: taint.str("effect")}, taint.at)
		}
		c.keepControlPlaneTaint(body)
	}
	s.pools.put(name, body)
	return name
}

// sanitised is what Claudie makes of a label.
func sanitised(s string) string {
	return strings.NewReplacer(" ", "-", ":", "-", "_", "-").Replace(strings.ToLower(s))
}

func (c *claudie) staticPool(s *site, from, body *value, name string) bool {
	hosts, port := newMap(), from.intOr("sshPort", 22)
	for _, node := range from.list("nodes") {
		address := node.str("endpoint")
		if spec.Address(address).Check() != nil || slices.Contains(c.hosts, address) {
			c.leftOut(node.take("").at, "this node: its endpoint is no address, or is that of another node")
			continue
		}
		c.hosts, s.addresses = append(c.hosts, address), append(s.addresses, spec.Range(address).Prefix())
		host := newMap().set("address", text(address)).set("user", text(node.str("username")))
		if port != 22 && spec.Port(port).Check() == nil {
			host.set("port", integer(port))
		}
		key := c.claudieSecret(cmp.Or(node.get("secretRef"), &value{at: node.at}), "privatekey", name)
		if body.get("sshKey") == nil {
			body.set("sshKey", key)
		} else if !equal(body.get("sshKey"), key) {
			host.set("sshKey", key)
		}
		hosts.put(fmt.Sprint(name, "-", len(hosts.keys)+1), host)
	}
	if hosts.isEmpty() {
		c.leftOut(from.take("").at, "the pool %s has no node", from.peek("name"))
		return false
	}
	c.check(from.at, "these hosts are in Claudie's cluster, and Windvane takes no host of another. Have Claudie remove each, or reinstall it")
	body.set("hosts", hosts)
	return true
}

var availabilityDomain = regexp.MustCompile(`(?i)-(ad-\d)$`)

func (c *claudie) dynamicPool(s *site, from, body, labels *value) bool {
	// Azure's regions also go by names such as West Europe.
	region := strings.ReplaceAll(from.str("providerSpec.region"), " ", "")
	provider, kind := c.provider(from.get("providerSpec.name"), region)
	machine, image, zone := from.str("serverType"), from.str("image"), from.str("providerSpec.zone")
	switch domain := availabilityDomain.FindStringSubmatch(zone); {
	case kind == "azure":
		region = strings.ToLower(region)
	case kind == "oci" && domain != nil:
		zone = strings.ToLower(domain[1])
	}
	why := ""
	switch err := (spec.Labels{"region": region, "zone": zone}).Check(); {
	case provider == "" || kind == "cloudflare":
		why = "its provider is not there, or has no template for machines"
	case machine == "" || image == "":
		why = "it has no serverType, or no image"
	case err != nil:
		why = err.Error()
	}
	if why != "" {
		c.leftOut(from.take("").at, "the pool %s: %s", from.peek("name"), why)
		return false
	}
	if oldUbuntu.MatchString(image) {
		image = "ubuntu-24.04"
		c.leftOut(from.where("image"), "Windvane needs Ubuntu 22.04 or later, so the pool has %s", image)
	}
	if kind == "genesiscloud" {
		image = strings.ReplaceAll(strings.ToLower(image), " ", "-")
		c.check(from.where("image"), "the template takes an image by its slug, so the pool has %s. Check that, and that the region and the type are still offered", image)
	}
	if zone == "" && clouds[kind].sized {
		c.check(from.where("providerSpec"), "Claudie spreads a pool with no zone over those of the region. For that, list them in the pool's zones")
	}
	body.set("provider", text(provider)).set("region", text(region)).set("zones", texts(zone))
	c.size(from, body)
	body.set("machine.type", text(machine)).set("machine.image", text(image))
	c.hardware(from, body, kind)
	labels.put("claudie.io/provider", text(kind)).put("claudie.io/provider-instance", text(from.peek("providerSpec.name")))
	if (clouds[kind].spot || from.peek("spot") == "false") && from.on("spot") {
		body.set("inputs.spot", flag(true))
		labels.put("claudie.io/spot", text("true"))
		if spec.Role(body.peek("role")).IsNode() {
			c.addTaint(body, spec.Taint{Key: "claudie.io/spot", Value: "true", Effect: "NoSchedule"}, from.at)
		}
	}
	if kind == "hetzner" {
		s.hetzner = append(s.hetzner, body)
	}
	if kind == "openstack" {
		c.externalNetwork(c.providers.child(provider), from.get("providerSpec"))
	}
	return true
}

// externalNetwork goes on the Provider, since all pools of a region share one network.
func (c *claudie) externalNetwork(provider, from *value) {
	name, earlier := from.str("externalNetworkName"), provider.peek("inputs.external_network")
	if earlier == "" {
		provider.set("inputs.external_network", text(name))
	} else if name != "" && name != earlier {
		c.leftOut(from.where("externalNetworkName"), "a Provider has one external network, and this one's is %s. Give the pool a Provider of its own", earlier)
	}
}

func (c *claudie) size(from, body *value) {
	least, most := from.intOr("autoscaler.min", 0), from.intOr("autoscaler.max", 0)
	count := from.intOr("count", least)
	switch {
	case most > 0 && body.peek("role") == string(spec.RoleWorker) && least >= 0 && least <= most && spec.Size(most).Check() == nil:
		body.set("autoscale.min", integer(least)).set("autoscale.max", integer(most))
		return
	case most > 0 || spec.Size(count).Check() != nil:
		count = min(max(count, 1), 1000)
		c.leftOut(from.where("autoscaler"), "only workers are scaled, from min to max, and a pool has up to 1000 machines. This one has %d", count)
	}
	body.set("count", integer(count))
}

func (c *claudie) hardware(from, body *value, kind string) {
	const nodeDisk, balancerDisk, storageDisk = 100, 50, 50
	role := spec.Role(body.peek("role"))
	if clouds[kind].sized && role.IsNode() {
		body.set("machine.disk", integer(nodeDisk))
	} else if clouds[kind].sized {
		body.set("machine.disk", integer(balancerDisk))
	}
	if role == spec.RoleWorker {
		if size := from.intOr("storageDiskSize", storageDisk); size > 0 {
			if least := clouds[kind].leastDisk; size < least {
				size = least
				c.check(from.where("storageDiskSize"), "the pool's dataDisk is %d, which is the least in this cloud", least)
			}
			body.set("machine.dataDisk", integer(size)).set("inputs.data_disk_path", text("/var/lib/longhorn"))
		}
	}
	machine := from.get("machineSpec")
	gpus := func() int { return max(machine.intOr("nvidiaGpu", 0), machine.intOr("nvidiaGpuCount", 0)) }
	perCore := 1
	if flexible := kind == "oci" && strings.HasSuffix(body.peek("machine.type"), ".Flex"); flexible && machine.intOr("cpuCount", 0) > 0 {
		body.set("inputs.ocpus", integer(machine.intOr("cpuCount", 0)))
		if memory := machine.intOr("memory", 0); memory > 0 {
			body.set("inputs.memory", integer(memory))
		}
		if !strings.Contains(body.peek("machine.type"), ".A1.") {
			perCore = 2
		}
	}
	if kind == "gcp" && machine.peek("nvidiaGpuType") != "" && strings.HasPrefix(body.peek("machine.type"), "n1-") {
		body.set("inputs.gpu.type", text(machine.str("nvidiaGpuType"))).set("inputs.gpu.count", integer(max(gpus(), 1)))
	}
	if body.get("autoscale") == nil {
		return
	}
	capacity := newMap()
	if cores, memory := machine.intOr("cpuCount", 0), machine.intOr("memory", 0); cores > 0 && memory > 0 {
		capacity.put("cpu", integer(cores*perCore)).put("memory", text(fmt.Sprint(memory, "Gi")))
	} else if body.peek("autoscale.min") == "0" {
		c.check(from.where("autoscaler"), "for the autoscaler to start this pool from zero, give its autoscale.capacity a cpu and a memory")
	}
	if gpus() > 0 {
		capacity.put("nvidia.com/gpu", integer(gpus()))
	}
	body.set("autoscale.capacity", capacity.orNil())
}
