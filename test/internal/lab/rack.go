//go:build linux

package lab

import (
	"github.com/stretchr/testify/require"
)

// Rack is a network behind NAT, as in an office. Its hosts can connect to the rest of the lab,
// and the only way in is each host's SSHPort at the public address.
type Rack struct {
	PublicAddress string

	network private
}

// Rack makes another network, whose links have that MTU. It is safe for concurrent use.
func (l *Lab) Rack(mtu int) *Rack {
	l.t.Helper()
	l.mu.Lock()
	l.racks++
	number := lastHost + l.racks
	l.mu.Unlock()
	require.Less(l.t, number, 255, "too many racks")

	network, err := l.openPrivate(mtu)
	require.NoError(l.t, err)
	l.onClose(network.close)
	r := &Rack{PublicAddress: l.public().address(byte(number)), network: network}
	require.NoError(l.t, r.translate())
	return r
}

// Host is as [Lab.Host], in the rack.
func (r *Rack) Host(name string) *Host {
	t := r.network.lab.t
	t.Helper()
	h, err := r.network.add(name)
	require.NoError(t, err)
	h.PublicAddress, h.SSHPort = r.PublicAddress, forwardedPort(h)
	require.NoError(t, r.translate())
	h.Start()
	return h
}

func forwardedPort(h *Host) int { return 2200 + int(h.number) }

func (r *Rack) translate() error {
	// Held to the end, so that an older list of hosts cannot be loaded over a newer one.
	r.network.mu.Lock()
	defer r.network.mu.Unlock()
	t := translation{Exits: []natExit{{Private: r.network.subnet.String(), Public: r.PublicAddress}}}
	for _, h := range r.network.hosts {
		t.Forwards = append(t.Forwards, natForward{Public: r.PublicAddress, Private: h.Address, SSHPort: forwardedPort(h)})
		t.Openings = append(t.Openings, opening{From: "0.0.0.0/0", Private: h.Address, Protocol: "tcp", Port: 22})
	}
	return r.network.translate(t)
}
