package hosts

import (
	"cmp"
	"encoding/json"
	"encoding/pem"
	"slices"
	"strings"

	"github.com/windvane-dev/windvane/render/spec"
)

// Keys are what all control planes of a cluster share.
type Keys struct {
	CA         spec.KeyPair `json:"ca"`
	FrontProxy spec.KeyPair `json:"frontProxy"`
	Etcd       spec.KeyPair `json:"etcd"`
	// ServiceAccount and ServiceAccountPublic are the two halves of the key that signs tokens.
	ServiceAccount       string `json:"serviceAccount"`
	ServiceAccountPublic string `json:"serviceAccountPublic"`
	// Encryption is for Secrets in etcd.
	Encryption []byte `json:"encryption"`
}

// EncodeCertificate turns DER into PEM.
func EncodeCertificate(der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
}

func (k Keys) files() []file {
	files := []file{{"/etc/kubernetes/pki/sa.key", 0o600, k.ServiceAccount}, {"/etc/kubernetes/pki/sa.pub", 0o644, k.ServiceAccountPublic}}
	for name, pair := range map[string]spec.KeyPair{"ca": k.CA, "front-proxy-ca": k.FrontProxy, "etcd/ca": k.Etcd} {
		files = append(files, file{"/etc/kubernetes/pki/" + name + ".crt", 0o644, string(pair.Certificate)}, file{"/etc/kubernetes/pki/" + name + ".key", 0o600, pair.Key})
	}
	return files
}

// clusterSettings are what the ClusterConfiguration and kube-proxy's are made from.
type clusterSettings struct {
	Version   spec.Version       `json:"version"`
	Images    spec.Word          `json:"images,omitzero"`
	Network   networkSettings    `json:"network"`
	Names     []string           `json:"names,omitzero"`
	Encrypted bool               `json:"encrypted"`
	Etcd      *spec.ExternalEtcd `json:"etcd,omitzero"`
	Patch     json.RawMessage    `json:"patch,omitzero"`
	KubeProxy json.RawMessage    `json:"kubeProxy,omitzero"`
	ProxyPort int                `json:"-"`
}

type networkSettings struct {
	Pods     spec.Range `json:"pods"`
	Services spec.Range `json:"services"`
}

func settingsOf(c *spec.DesiredMachines) clusterSettings {
	var names []string
	if c.API.Hostname != "" {
		names = append(names, string(c.API.Hostname))
	}
	for _, balancer := range c.Balancers {
		if balancer.DNS != nil && slices.ContainsFunc(balancer.Ports, spec.Forward.IsAPI) {
			names = append(names, balancer.DNS.Name())
		}
	}
	return clusterSettings{
		Version: c.Version, Images: c.Mirror.Images, Network: networkSettings{c.Network.Pods, c.Network.Services}, Names: names,
		Encrypted: *c.Hardening.EncryptSecrets, Etcd: c.Etcd.External, Patch: c.Patches.Kubeadm.Cluster, KubeProxy: c.Patches.Kubeadm.KubeProxy, ProxyPort: ProxyPort,
	}
}

// Settings changes when [Host.UploadSettings] is called for. It may hold secrets.
func Settings(c *spec.DesiredMachines) string {
	settings := settingsOf(c)
	// An upgrade stores this itself.
	settings.Version = ""
	return asJSON(settings)
}

// clusterPatch has the fields of the user's ClusterConfiguration that others depend on.
type clusterPatch struct {
	Networking struct {
		DNSDomain string `json:"dnsDomain"`
	} `json:"networking"`
	Etcd json.RawMessage `json:"etcd"`
}

func clusterPatchOf(c *spec.DesiredMachines) (patch clusterPatch) {
	_ = json.Unmarshal(c.Patches.Kubeadm.Cluster, &patch) // kubeadm reports what is wrong with it
	return patch
}

// DNSDomain is that of the cluster's Services.
func DNSDomain(c *spec.DesiredMachines) string {
	if domain := spec.Address(clusterPatchOf(c).Networking.DNSDomain); domain.Check() == nil {
		return string(domain)
	}
	return "cluster.local"
}

// registration is what kubeadm is told of one node.
type registration struct {
	Name, Address string
	ControlPlane  bool
	Taints        []spec.Taint
	APIPort       int
}

func (n Node) registration(taints []spec.Taint) registration {
	// With null in place of an empty list, kubeadm would add a taint.
	return registration{n.Machine.Name, n.Machine.NodeAddress, n.Machine.Role == spec.RoleControlPlane, append([]spec.Taint{}, taints...), spec.APIPort}
}

func (n Node) initConfig(taints []spec.Taint) string {
	settings := settingsOf(n.Cluster)
	return strings.Join([]string{
		asJSON(patched("init.yaml", n.registration(taints), n.Cluster.Patches.Kubeadm.Init)),
		asJSON(patched("cluster.yaml", settings, settings.Patch)),
		asJSON(patched("kube-proxy.yaml", settings, settings.KubeProxy)),
	}, "\n---\n")
}

func (n Node) joinConfig() string {
	return asJSON(patched("join.yaml", n.registration(n.Machine.Taints), n.Cluster.Patches.Kubeadm.Join))
}

func (n Node) controlPlane() Part {
	inputs := struct {
		Settings   clusterSettings `json:"settings"`
		Membership Membership      `json:"membership"`
		Patch      json.RawMessage `json:"patch,omitzero"`
	}{settingsOf(n.Cluster), n.Membership(), n.Cluster.Patches.Kubeadm.Init}
	files := []file{
		// It starts with a line of YAML, or it would be read as one JSON value.
		{"/etc/windvane-node/kubeadm.yaml", 0o600, "---\n" + n.initConfig(nil)},
		// etcd is restarted only when this changes.
		{"/etc/windvane-node/etcd-settings", 0o600, string(n.Cluster.Mirror.Images) + string(clusterPatchOf(n.Cluster).Etcd)},
	}
	if inputs.Settings.Encrypted {
		files = append(files, file{"/etc/windvane-node/encryption/config.yaml", 0o600, fill("encryption.yaml", n.Keys.Encryption)})
	}
	if etcd := n.Cluster.Etcd.External; etcd != nil {
		client := cmp.Or(etcd.Client, &spec.KeyPair{})
		files = append(files, slices.DeleteFunc([]file{
			{"/etc/windvane-node/etcd/ca.crt", 0o644, string(etcd.CA)},
			{"/etc/windvane-node/etcd/client.crt", 0o644, string(client.Certificate)}, {"/etc/windvane-node/etcd/client.key", 0o600, client.Key},
		}, func(f file) bool { return f.content == "" })...)
	}
	return newPart(ControlPlane, inputs, files...).disruptive()
}

// kubelet has the patches in a file of their own, which the kubelet lays over kubeadm's.
func (n Node) kubelet() Part {
	inputs := struct {
		Membership
		Patches []json.RawMessage `json:"patches"`
		DNS     []string          `json:"dns,omitzero"`
		Swap    bool              `json:"-"`
	}{Membership: n.Membership(), DNS: n.clusterDNS(), Patches: []json.RawMessage{n.Cluster.Patches.Kubelet, n.Machine.Patches.Kubelet}}
	config := patched("kubelet.yaml", inputs.DNS, inputs.Patches...)
	inputs.Swap = config["failSwapOn"] == false
	return newPart(Kubelet, inputs,
		file{"/etc/systemd/system/kubelet.service", 0o644, fill("kubelet.service", inputs)}, file{"/etc/windvane-node/kubelet.conf.d/patches.conf", 0o600, asJSON(config)},
	).disruptive()
}

// Membership is what the node joins as.
func (n Node) Membership() Membership {
	return Membership{Name: n.Machine.Name, Role: n.Machine.Role, Address: n.Machine.NodeAddress}
}
