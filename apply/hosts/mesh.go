package hosts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/windvane-dev/windvane/render/spec"
)

const (
	meshKeySize = 32
	// meshOverhead is WireGuard's over IPv6. Over IPv4, what is left has room for PPPoE.
	meshOverhead = 80
	// A link with a larger MTU than internetMTU says nothing of the way to another site.
	internetMTU = 1500
)

// Link is a machine's end of the mesh.
type Link struct {
	// Reach has its addresses, but for Remote behind NAT.
	spec.Reach
	// Key is the public one. It is empty until the host has made it.
	Key string `json:"key,omitempty"`
	// MTU is that of the link beneath.
	MTU int `json:"mtu,omitempty"`
}

// meshMTU is the same on all machines, and 0 with no mesh.
func (n Node) meshMTU() int {
	if n.Cluster.Network.Mesh == "" {
		return 0
	}
	least := internetMTU
	for _, peer := range n.Peers {
		least = min(least, cmp.Or(peer.Link.MTU, least))
	}
	return cmp.Or(n.Cluster.Network.MeshMTU, least-meshOverhead)
}

type meshPeer struct {
	name string
	Key  string `json:"key"`
	// Routes are its address, and those that are reached through it.
	Routes []string `json:"routes"`
	// Endpoint is empty if it is the peer that has to call.
	Endpoint string `json:"endpoint"`
}

func sameSite(a, b Link) bool { return a.Site != "" && a.Site == b.Site }

// needsRelay reports whether neither of two machines can call the other.
func needsRelay(a, b Link) bool { return a.BehindNAT && b.BehindNAT && !sameSite(a, b) }

// NeedRelay reports whether there are two such machines.
func NeedRelay(peers []Peer) bool {
	first := slices.IndexFunc(peers, func(peer Peer) bool { return peer.Link.BehindNAT })
	return first >= 0 && slices.ContainsFunc(peers[first+1:], func(peer Peer) bool { return needsRelay(peers[first].Link, peer.Link) })
}

func (n Node) meshPeers() (peers []meshPeer) {
	own := slices.IndexFunc(n.Peers, func(peer Peer) bool { return peer.Name == n.Machine.Name })
	if own < 0 {
		return nil
	}
	self := n.Peers[own].Link
	var relayed []string
	for i, other := range n.Peers {
		peer := meshPeer{name: other.Name, Key: other.Link.Key, Routes: []string{other.Address + "/32"}}
		address := other.Link.Remote
		if sameSite(self, other.Link) {
			address = other.Link.Local
		}
		if address != "" {
			peer.Endpoint = net.JoinHostPort(address, strconv.Itoa(int(n.Cluster.Network.MeshPort)))
		}
		if needsRelay(self, other.Link) && i != own {
			relayed = append(relayed, peer.Routes...)
		} else if peer.Key != "" && i != own {
			peers = append(peers, peer)
		}
	}
	if relay := slices.IndexFunc(peers, func(peer meshPeer) bool { return peer.name == n.Relay }); relay >= 0 {
		peers[relay].Routes = append(peers[relay].Routes, relayed...)
	}
	return peers
}

func (n Node) mesh() Part {
	network := n.Cluster.Network
	inputs := struct {
		Address string     `json:"address"`
		Port    spec.Port  `json:"port"`
		MTU     int        `json:"mtu"`
		Relays  bool       `json:"relays,omitzero"`
		Peers   []meshPeer `json:"peers"`
	}{fmt.Sprint(n.Machine.NodeAddress, "/", network.Mesh.Prefix().Bits()), network.MeshPort, n.meshMTU(), n.Relay != "" && n.Relay == n.Machine.Name, n.meshPeers()}
	return newPart(Mesh, inputs,
		unit("windvane-mesh.service"), verbatim("/etc/windvane-node/mesh.sh", "mesh.sh"), file{"/etc/windvane-node/mesh.conf", 0o644, fill("mesh.conf", inputs)})
}

// AwaitMesh waits until the host has heard from some of its peers. Those behind a relay are passed over.
func (h *Host) AwaitMesh(ctx context.Context, n Node, names []string) error {
	peers := slices.DeleteFunc(n.meshPeers(), func(peer meshPeer) bool { return !slices.Contains(names, peer.name) })
	if len(peers) == 0 {
		return nil
	}
	var keys []string
	for _, peer := range peers {
		keys = append(keys, peer.Key)
	}
	output, err := h.run(ctx, script{frame: frameLook, name: "handshakes", variables: variables{"keys": keys}})
	var silent []string
	for _, peer := range peers {
		if strings.Contains(output, peer.Key) {
			silent = append(silent, peer.name+" "+cmp.Or(strings.TrimSuffix("at "+peer.Endpoint, "at "), "behind NAT"))
		}
	}
	if silent != nil {
		err = errors.Join(err, fmt.Errorf("the mesh does not reach %s. Open UDP port %d on the machines, and check their nodeAddress and behindNAT",
			strings.Join(silent, ", or "), n.Cluster.Network.MeshPort))
	}
	return err
}
