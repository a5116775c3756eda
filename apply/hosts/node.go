package hosts

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/windvane-dev/windvane/render/spec"
)

// ProxyPort, on a node's loopback, leads to a healthy API server. It is the cluster's
// endpoint, so that no one machine is.
const ProxyPort = 6444

// Node is all that decides what is on one host.
type Node struct {
	Cluster *spec.DesiredMachines
	// Machine has its NodeAddress.
	Machine spec.Machine
	// Peers are all of the cluster's machines, this one too, in a stable order.
	Peers []Peer
	// Relay names the peer that passes on what goes from one NAT to another.
	Relay string
	// SSHPort is the one that sshd has, behind any forwarding.
	SSHPort int
	Keys    Keys
}

// Peer is a machine as the others know it.
type Peer struct {
	Name    string `json:"name"`
	Address string `json:"address"`
	Pool    string `json:"-"`
	// ServesAPI is set on a control plane, and IsTarget on a node that has joined, until it is about to leave.
	ServesAPI, IsTarget bool `json:"-"`
	Link                Link `json:"-"`
	// Pods is its range, once it has one.
	Pods string `json:"pods,omitzero"`
}

// Parts are what the host is to have, in order. The pod network is left out until the node has a range.
func (n Node) Parts() []Part {
	hardening, addOns, isNode := n.Cluster.Hardening, n.Cluster.AddOns, n.Machine.Role.IsNode()
	extras := struct {
		Time   bool `json:"time,omitzero"`
		Syslog bool `json:"syslog,omitzero"`
		Mesh   bool `json:"mesh,omitzero"`
		Node   bool `json:"node,omitzero"`
		ISCSI  bool `json:"iscsi,omitzero"`
		NFS    bool `json:"nfs,omitzero"`
	}{len(hardening.TimeServers) > 0, hardening.Syslog != nil, n.Cluster.Network.Mesh != "", isNode, isNode && addOns.ISCSI, isNode && addOns.NFS}
	parts := append(n.hardening(), newPart("packages", extras, file{"/etc/windvane-node/packages", 0o644, fill("packages", extras)}))
	if binaries := releaseURL(n.Cluster); extras.Node {
		parts = append(parts,
			newPart("kernel", struct{}{}, verbatim("/etc/modules-load.d/windvane.conf", "modules.conf"), verbatim("/etc/sysctl.d/99-windvane.conf", "sysctl.conf")),
			newPart("binaries", binaries, file{"/etc/windvane-node/binaries", 0o600, binaries}),
			n.containerd(), n.apiProxy(), n.kubelet())
	} else {
		parts = append(parts, n.balancer()...)
	}
	if extras.ISCSI {
		parts = append(parts, iscsi())
	}
	if extras.Mesh {
		parts = append(parts, n.mesh())
	}
	if proxy := n.proxy(); proxy != nil {
		parts = append(parts, newPart("proxy", proxy, file{"/etc/windvane-node/proxy.env", 0o600, fill("proxy.env", proxy)}))
	}
	if len(n.Cluster.TrustedCAs) > 0 {
		parts = append(parts, n.trust())
	}
	if n.Machine.Role == spec.RoleControlPlane {
		parts = append(parts, n.controlPlane())
	}
	if network, known := n.podNetwork(); known {
		parts = append(parts, network)
	}
	slices.SortFunc(parts, func(a, b Part) int { return slices.Index(partOrder, a.Name) - slices.Index(partOrder, b.Name) })
	return parts
}

func releaseURL(c *spec.DesiredMachines) string {
	return string(c.Mirror.Binaries) + "/v" + string(c.Version)
}

type proxySettings struct {
	URL    spec.URL `json:"url"`
	Direct []string `json:"direct"`
}

// proxy is nil where none is used.
func (n Node) proxy() *proxySettings {
	if !n.Machine.Proxied {
		return nil
	}
	direct := []string{"localhost", "127.0.0.1", "::1", string(n.Cluster.Network.Pods), string(n.Cluster.Network.Services), ".svc", "." + DNSDomain(n.Cluster)}
	if mesh := n.Cluster.Network.Mesh; mesh != "" {
		direct = append(direct, string(mesh))
	} else {
		for _, peer := range n.Peers {
			direct = append(direct, peer.Address, peer.Name)
		}
	}
	if hostname := n.Cluster.API.Hostname; hostname != "" {
		direct = append(direct, string(hostname))
	}
	for _, name := range n.Cluster.Proxy.NoProxy {
		direct = append(direct, string(name))
	}
	return &proxySettings{n.Cluster.Proxy.URL, direct}
}

// trust has a file for each certificate, since update-ca-certificates passes over one with several.
func (n Node) trust() Part {
	var files []file
	for _, text := range n.Cluster.TrustedCAs {
		certificates, _ := text.Parse() // rendering has checked them
		for _, certificate := range certificates {
			files = append(files, file{fmt.Sprintf("/usr/local/share/ca-certificates/windvane-%d.crt", len(files)+1), 0o644, EncodeCertificate(certificate.Raw)})
		}
	}
	return newPart("trust", n.Cluster.TrustedCAs, files...)
}

func (n Node) containerd() Part {
	mirror := n.Cluster.Mirror
	inputs := struct {
		Version    spec.Version          `json:"version"`
		Images     spec.Word             `json:"images,omitzero"`
		Registries map[string][]spec.URL `json:"registries,omitempty"`
		Patches    []spec.TOML           `json:"patches"`
		Proxy      *proxySettings        `json:"proxy,omitzero"`
		Trusted    []spec.Certificates   `json:"trusted,omitempty"`
	}{n.Cluster.Version, mirror.Images, mirror.Registries, []spec.TOML{n.Cluster.Patches.Containerd, n.Machine.Patches.Containerd}, n.proxy(), n.Cluster.TrustedCAs}
	images := "--kubernetes-version v" + string(n.Cluster.Version)
	if mirror.Images != "" {
		images += " --image-repository " + string(mirror.Images)
	}
	files := []file{
		{"/etc/containerd/config.toml", 0o600, containerdConfig(inputs.Patches)}, {"/etc/windvane-node/images", 0o644, images},
		verbatim("/etc/systemd/system/containerd.service.d/windvane.conf", "containerd-proxy.conf"),
	}
	for _, registry := range slices.Sorted(maps.Keys(mirror.Registries)) {
		type host struct {
			URL     string
			HasPath bool
		}
		var hosts []host
		for _, text := range mirror.Registries[registry] {
			parsed, _ := url.Parse(strings.TrimSuffix(string(text), "/")) // rendering has checked it
			hosts = append(hosts, host{parsed.String(), strings.HasPrefix(parsed.Path, "/v2")})
		}
		files = append(files, file{"/etc/containerd/certs.d/" + registry + "/hosts.toml", 0o600, fill("hosts.toml", hosts)})
	}
	return newPart("containerd", inputs, files...).disruptive()
}

func (n Node) apiProxy() Part {
	inputs := struct {
		Servers            []Peer `json:"servers"`
		Public             bool   `json:"public"`
		APIPort, ProxyPort int    `json:"-"`
	}{Public: n.Machine.Role != spec.RoleControlPlane, APIPort: spec.APIPort, ProxyPort: ProxyPort}
	for _, peer := range n.selfFirst() {
		if peer.ServesAPI {
			inputs.Servers = append(inputs.Servers, Peer{Name: peer.Name, Address: peer.Address})
		}
	}
	return newPart(APIProxy, inputs, file{"/etc/windvane-node/api-proxy.cfg", 0o644, fill("api-proxy.cfg", inputs)}, unit("windvane-api-proxy.service"))
}

func (n Node) selfFirst() []Peer {
	self := max(0, slices.IndexFunc(n.Peers, func(peer Peer) bool { return peer.Name == n.Machine.Name }))
	return slices.Concat(n.Peers[self:], n.Peers[:self])
}

func (n Node) podNetwork() (part Part, known bool) {
	inputs := struct {
		Pods    spec.Range `json:"pods"`
		Nodes   []Peer     `json:"nodes"`
		MeshMTU int        `json:"meshMTU,omitzero"`
	}{n.Cluster.Network.Pods, slices.DeleteFunc(n.selfFirst(), func(peer Peer) bool { return peer.Pods == "" }), n.meshMTU()}
	if n.Cluster.Network.Plugin != spec.PluginBuiltin || len(inputs.Nodes) == 0 || inputs.Nodes[0].Name != n.Machine.Name {
		return part, false
	}
	return newPart(PodNetwork, inputs, unit("windvane-pod-network.service"),
		file{"/etc/windvane-node/pod-network.sh", 0o644, fill("pod-network.sh", inputs)}, verbatim("/etc/windvane-node/pod-network.json", "pod-network.json"),
		file{"/etc/windvane-node/pod-network.nodes", 0o644, fill("pod-network.nodes", inputs)}, file{"/etc/windvane-node/pod-network.nft", 0o644, fill("pod-network.nft", inputs)},
	), true
}
