package hosts

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/windvane-dev/windvane/render/spec"
)

const kubeletPort = 10250

// forward is a port of a load balancer, with its targets in place of their pools.
type forward struct {
	spec.Forward
	Targets []target `json:"targets"`
}

type target struct {
	Name    string `json:"name"`
	Address string `json:"address"`
	// ID is what HAProxy places it by. It is the same on every load balancer, and when others come and go.
	ID uint32 `json:"-"`
}

// add gives a target the next ID if its own is taken, since HAProxy refuses two that are alike.
func (f *forward) add(peer Peer) {
	id := max(1, crc32.ChecksumIEEE([]byte(peer.Name))>>12)
	for slices.ContainsFunc(f.Targets, func(other target) bool { return other.ID == id }) {
		id++
	}
	f.Targets = append(f.Targets, target{peer.Name, peer.Address, id})
}

func (n Node) balancer() []Part {
	var all, udp []forward
	for _, port := range n.Cluster.PortsOf(n.Machine.Pool) {
		f := forward{Forward: port}
		for _, peer := range n.Peers {
			if peer.IsTarget && slices.Contains(port.TargetPools, peer.Pool) {
				f.add(peer)
			}
		}
		if f.TargetPools = nil; f.Protocol == spec.UDP {
			f.HealthCheck.Port = cmp.Or(f.HealthCheck.Port, kubeletPort)
			udp = append(udp, forward{Forward: f.Forward})
		}
		all = append(all, f)
	}
	config := fill("balancer.cfg", struct {
		Ports []forward
		Sum   string
	}{all, fmt.Sprintf("%x", sha256.Sum256([]byte(asJSON(all))))})
	parts := []Part{newPart(tcpBalancer, all, file{"/etc/windvane-node/balancer.cfg", 0o644, config}, unit("windvane-balancer.service"))}
	if parts[0].undoable = true; udp != nil {
		parts = append(parts, newPart(udpBalancer, udp, unit("windvane-udp-balancer.service"), verbatim("/etc/sysctl.d/99-windvane-udp.conf", "forwarding.conf"),
			verbatim("/etc/windvane-node/udp-balancer.sh", "udp-balancer.sh"), file{"/etc/windvane-node/udp-balancer.ports", 0o644, fill("udp-balancer.ports", udp)}))
	}
	return parts
}

// Enrol marks a host that is no node as a member. It needs its parts.
func (h *Host) Enrol(ctx context.Context, owner Owner, n Node) error {
	return h.change(ctx, owner, script{frame: frameChange, name: "enrol", variables: variables{"membership": n.Membership().words()}})
}
