package spec

import "encoding/json"

// Build is a cluster that Windvane builds with kubeadm.
type Build struct {
	Version       Version                 `json:"version" jsonschema_description:"The version of Kubernetes, such as 1.34.3."`
	Network       Network                 `json:"network" jsonschema_description:"The address ranges inside the cluster."`
	Pools         map[string]Pool         `json:"pools" jsonschema_description:"Groups of machines, by name."`
	LoadBalancers map[string]LoadBalancer `json:"loadBalancers" jsonschema_description:"Sets of ports that some pools forward to others, by name."`
	API           API                     `json:"api" jsonschema_description:"How people reach the API server."`
	CA            *KeyPair                `json:"ca" jsonschema_description:"The cluster's certificate authority. The default is a generated one."`
	Etcd          Etcd                    `json:"etcd" jsonschema_description:"Where etcd runs, and how it is saved. The default is on the control planes."`
	Patches       Patches                 `json:"patches" jsonschema_description:"Merged into the configuration that Windvane writes."`
	Proxy         Proxy                   `json:"proxy" jsonschema_description:"The HTTP proxy for packages, binaries and images."`
	Mirror        BuildMirror             `json:"mirror" jsonschema_description:"Where the machines get Kubernetes and images from."`
	TrustedCAs    []Certificates          `json:"trustedCAs" jsonschema_description:"PEM certificates that the machines trust for registries, mirrors and the proxy."`
	Hardening     Hardening               `json:"hardening" jsonschema_description:"What is set on the machines beside Kubernetes."`
	Rollout       Rollout                 `json:"rollout" jsonschema_description:"How machines come and go."`
	Repair        Repair                  `json:"repair" jsonschema_description:"When a node that has failed is replaced."`
	Parallel      Count                   `json:"parallel" jsonschema_description:"How many hosts are worked on at once. The default is 10."`
}

// DefaultParallel is how many hosts are worked on at once.
const DefaultParallel = 10

// Network is the address ranges inside a cluster.
type Network struct {
	Pods     Range  `json:"pods" jsonschema_description:"The range of the pods. Each node gets a /24 of it. The default is 10.244.0.0/16."`
	Services Range  `json:"services" jsonschema_description:"The range of the Services. The default is 10.96.0.0/12."`
	Plugin   Plugin `json:"plugin" jsonschema:"enum=builtin,enum=none" jsonschema_description:"The pod network. With none, an App brings one. The default is builtin."`
	Mesh     Range  `json:"mesh" jsonschema_description:"Join all machines by WireGuard, with addresses from this range."`
	MeshPort Port   `json:"meshPort" jsonschema_description:"The UDP port of WireGuard. The default is 51820."`
	MeshMTU  int    `json:"meshMTU" jsonschema_description:"The MTU of the mesh. The default is 80 under the least MTU of the machines' links, and at most 1420."`
}

// Plugin is a pod network.
type Plugin string

// The pod networks.
const (
	PluginBuiltin Plugin = "builtin"
	PluginNone    Plugin = "none"
)

// Role is what the machines of a pool do.
type Role string

// The roles.
const (
	RoleControlPlane Role = "control-plane"
	RoleWorker       Role = "worker"
	RoleLoadBalancer Role = "load-balancer"
)

// IsNode reports whether its machines are nodes of Kubernetes.
func (r Role) IsNode() bool { return r != RoleLoadBalancer }

// Pool is a group of machines.
type Pool struct {
	Role Role `json:"role" jsonschema:"enum=control-plane,enum=worker,enum=load-balancer" jsonschema_description:"What its machines do."`
	Rental
	Hosts       map[string]Host `json:"hosts" jsonschema_description:"Servers that exist, by the name of their node."`
	SSHKey      PrivateKey      `json:"sshKey" jsonschema_description:"The private key for its machines, from a secret. With a provider, the default is a generated one."`
	Bastion     *Login          `json:"bastion" jsonschema_description:"The SSH server through which its hosts are reached."`
	BehindNAT   *bool           `json:"behindNAT" jsonschema_description:"For the mesh: only its own hosts can open a connection to its hosts. The default is true with a bastion."`
	Region      string          `json:"region" jsonschema_description:"For the template, and the topology label."`
	Labels      Labels          `json:"labels" jsonschema_description:"For its nodes."`
	Annotations Annotations     `json:"annotations" jsonschema_description:"For its nodes."`
	Taints      []Taint         `json:"taints" jsonschema_description:"On a control plane they replace the default one, so [] lets any pod run there."`
	Patches     NodePatches     `json:"patches" jsonschema_description:"Merged after the cluster's."`
	NeedsProxy  bool            `json:"needsProxy" jsonschema_description:"Use the proxy where its mode is auto."`
	RenamedFrom string          `json:"renamedFrom" jsonschema_description:"The pool's former name."`
}

// Login is a way into an SSH server.
type Login struct {
	Address Address    `json:"address" jsonschema_description:"A name or an IP address."`
	Port    Port       `json:"port" jsonschema_description:"The port of SSH. The default is 22."`
	User    string     `json:"user" jsonschema_description:"Whom to log in as. On a host, any but root needs sudo with no password. The default is root."`
	HostKey PublicKey  `json:"hostKey" jsonschema_description:"The server's public key. The default is the one that it shows first."`
	SSHKey  PrivateKey `json:"sshKey" jsonschema_description:"Takes the place of the pool's."`
}

// Host is a server of a static pool.
type Host struct {
	Login
	NodeAddress   IPv4   `json:"nodeAddress" jsonschema_description:"Where the other machines reach it. The default is the address at which it answers SSH."`
	PublicAddress IPv4   `json:"publicAddress" jsonschema_description:"Where clients reach it, for DNS and kubeconfigs. The default is address."`
	Zone          string `json:"zone" jsonschema_description:"For the topology label. The default is the word default."`
	Labels        Labels `json:"labels" jsonschema_description:"Merged over the pool's."`
}

// Taint is a Kubernetes taint.
type Taint struct {
	Key    string `json:"key" jsonschema_description:"The taint's key."`
	Value  string `json:"value,omitempty" jsonschema_description:"Its value."`
	Effect string `json:"effect" jsonschema:"enum=NoSchedule,enum=PreferNoSchedule,enum=NoExecute" jsonschema_description:"What it does to pods that do not tolerate it."`
}

// API is how people reach the API server.
type API struct {
	Hostname Address `json:"hostname" jsonschema_description:"A name of yours that leads to port 6443 of the nodes, or to a load balancer of the API, for windvane kubeconfig."`
}

// KeyPair is a certificate and its private key, in PEM.
type KeyPair struct {
	Certificate Certificates `json:"certificate" jsonschema_description:"The certificate, in PEM."`
	Key         string       `json:"key" jsonschema_description:"Its private key in PEM, from a secret."`
}

// Etcd says where etcd runs. The default is on the control planes.
type Etcd struct {
	External    *ExternalEtcd `json:"external" jsonschema_description:"An etcd that someone else runs."`
	Snapshots   Snapshots     `json:"snapshots" jsonschema_description:"When etcd is saved."`
	RestoreFrom SnapshotName  `json:"restoreFrom" jsonschema_description:"Reset every node, and build the cluster again from this snapshot. It is done once."`
}

// ExternalEtcd is an etcd that someone else runs.
type ExternalEtcd struct {
	Endpoints []URL        `json:"endpoints" jsonschema_description:"The URLs of its servers."`
	CA        Certificates `json:"ca" jsonschema_description:"What its servers' certificates are signed by."`
	Client    *KeyPair     `json:"client" jsonschema_description:"What the API servers show to it."`
}

// Patches change the configuration of all machines.
type Patches struct {
	NodePatches
	Kubeadm KubeadmPatches `json:"kubeadm" jsonschema_description:"Fields of kubeadm's v1beta4 configuration."`
}

// NodePatches change the configuration of a node's own programs.
type NodePatches struct {
	Kubelet    json.RawMessage `json:"kubelet" jsonschema_description:"Fields of a KubeletConfiguration."`
	Containerd TOML            `json:"containerd" jsonschema_description:"Part of containerd's config.toml, as text."`
}

// KubeadmPatches have fields of kubeadm's v1beta4 configuration.
type KubeadmPatches struct {
	Cluster   json.RawMessage `json:"clusterConfiguration" jsonschema_description:"Fields of a ClusterConfiguration."`
	Init      json.RawMessage `json:"initConfiguration" jsonschema_description:"Fields of an InitConfiguration."`
	Join      json.RawMessage `json:"joinConfiguration" jsonschema_description:"Fields of a JoinConfiguration."`
	KubeProxy json.RawMessage `json:"kubeProxyConfiguration" jsonschema_description:"Fields of a KubeProxyConfiguration."`
}

// ProxyMode says which machines use the proxy.
type ProxyMode string

// The modes.
const (
	ProxyOff  ProxyMode = "off"
	ProxyOn   ProxyMode = "on"
	ProxyAuto ProxyMode = "auto"
)

// Proxy is an HTTP proxy.
type Proxy struct {
	Mode    ProxyMode `json:"mode" jsonschema:"enum=on,enum=off,enum=auto" jsonschema_description:"With auto, only the pools that need it use it."`
	URL     URL       `json:"url" jsonschema_description:"The proxy's URL, which may hold a password."`
	NoProxy []Word    `json:"noProxy" jsonschema_description:"Names and ranges to reach directly, beside the cluster's own."`
}

// BuildMirror has the sources of an air-gapped site.
type BuildMirror struct {
	Images     Word             `json:"images" jsonschema_description:"The repository with the images of Kubernetes itself."`
	Binaries   URL              `json:"binaries" jsonschema_description:"Where kubeadm and the kubelet are downloaded from. The default is https://dl.k8s.io/release."`
	Registries map[string][]URL `json:"registries" jsonschema_description:"The mirrors that containerd tries for a registry, such as docker.io."`
}

// Hardening is what is set on the machines beside Kubernetes.
type Hardening struct {
	AllowSSH       []Range            `json:"allowSSH" jsonschema_description:"Where SSH may come from. The default is anywhere."`
	AllowAPI       []Range            `json:"allowAPI" jsonschema_description:"Where requests to the API may come from, beside the cluster itself. The default is anywhere."`
	TimeServers    []Address          `json:"timeServers" jsonschema_description:"For chrony if the host has it, or else systemd-timesyncd."`
	Syslog         *Syslog            `json:"syslog" jsonschema_description:"A server that gets the machines' logs."`
	Accounts       map[string]Account `json:"accounts" jsonschema_description:"More users, by name."`
	DisableIPv6    bool               `json:"disableIPv6" jsonschema_description:"Turn IPv6 off on all interfaces."`
	DisableSnap    bool               `json:"disableSnap" jsonschema_description:"Mask snapd, and keep the snaps."`
	EncryptSecrets *bool              `json:"encryptSecrets" jsonschema_description:"Encrypt Secrets in etcd. The default is true."`
}

// Syslog is a remote syslog server.
type Syslog struct {
	Address  Address `json:"address" jsonschema_description:"A name or an IP address."`
	Port     Port    `json:"port" jsonschema_description:"The server's port. The default is 514."`
	Protocol string  `json:"protocol" jsonschema:"enum=udp,enum=tcp" jsonschema_description:"How logs are sent. The default is udp."`
}

// Account is a user who logs in by SSH key.
type Account struct {
	SSHKeys []PublicKey `json:"sshKeys" jsonschema_description:"The public keys that may log in."`
	Sudo    bool        `json:"sudo" jsonschema_description:"Let the user run anything as root."`
}

// DesiredMachines is a Build with its defaults filled in, and lists in place of its pools and load balancers.
type DesiredMachines struct {
	Build
	// Machines are those of the static pools. Each list is in the order of its names.
	Machines   []Machine   `json:"machines"`
	CloudPools []CloudPool `json:"cloudPools"`
	Balancers  []Balancer  `json:"balancers"`
	AddOns     AddOns      `json:"addOns,omitzero"`
}

// Machine is one host, with all that it has from its pool.
type Machine struct {
	Name    string   `json:"name"`
	At      Position `json:"-"`
	Pool    string   `json:"pool"`
	Role    Role     `json:"role"`
	Login   Login    `json:"login"`
	Bastion *Login   `json:"bastion"`
	// Provider is empty in a static pool.
	Provider string `json:"provider"`
	// NodeAddress is empty where the host, or the mesh, has the say.
	NodeAddress   string            `json:"nodeAddress"`
	PublicAddress string            `json:"publicAddress"`
	Reach         Reach             `json:"reach"`
	Labels        map[string]string `json:"labels"`
	Annotations   map[string]string `json:"annotations"`
	Taints        []Taint           `json:"taints"`
	Patches       NodePatches       `json:"patches"`
	Proxied       bool              `json:"proxied"`
}

// Reach is how the mesh gets to a machine. An address is empty where the host has the say.
type Reach struct {
	// Machines of one Site reach each other at their Local addresses. It may be empty.
	Site  string `json:"site,omitempty"`
	Local string `json:"local,omitempty"`
	// All others reach it at Remote, unless it is BehindNAT.
	Remote    string `json:"remote,omitempty"`
	BehindNAT bool   `json:"behindNAT,omitempty"`
}

// The labels that say where a node is.
const (
	RegionLabel = "topology.kubernetes.io/region"
	ZoneLabel   = "topology.kubernetes.io/zone"
)
