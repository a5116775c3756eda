//go:build linux

package lab

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"sync"
)

const (
	ethernetMTU = 1500
	// The last byte of a host's address is in this range.
	firstHost, lastHost = 10, 199
)

// subnet is a /24.
type subnet [3]byte

func (s subnet) address(host byte) string { return fmt.Sprintf("%d.%d.%d.%d", s[0], s[1], s[2], host) }

func (s subnet) String() string { return s.address(0) + "/24" }

// An address keeps its MAC, so that no neighbour's ARP cache is wrong after a reboot.
func (s subnet) mac(host byte) string {
	return fmt.Sprintf("02:00:%02x:%02x:%02x:%02x", s[0], s[1], s[2], host)
}

// lowestFree returns the last byte of the first address that is not taken.
func (s subnet) lowestFree(taken func(host byte) bool) (byte, error) {
	for host := byte(firstHost); host <= lastHost; host++ {
		if !taken(host) {
			return host, nil
		}
	}
	return 0, fmt.Errorf("%s has no free address", s)
}

// network is a bridge, on which the test process is the gateway.
type network struct {
	lab    *Lab
	bridge string
	subnet subnet
	mtu    int

	mu    sync.Mutex
	hosts []*Host
}

func (n *network) gateway() string { return n.subnet.address(1) }

func (n *network) open() error {
	if err := ip("link", "add", n.bridge, "mtu", strconv.Itoa(n.mtu), "address", n.subnet.mac(1), "up", "type", "bridge"); err != nil {
		return err
	}
	return ip("address", "add", n.gateway()+"/24", "dev", n.bridge)
}

// add returns a host that is off, and has no disk yet.
func (n *network) add(name string) (*Host, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	number, err := n.subnet.lowestFree(func(number byte) bool {
		return slices.ContainsFunc(n.hosts, func(h *Host) bool { return h.number == number })
	})
	if err != nil {
		return nil, err
	}
	address := n.subnet.address(number)
	h := &Host{
		Name: name, Address: address, PublicAddress: address, SSHPort: 22,
		lab: n.lab, network: n, number: number, authorizedKey: n.lab.authorizedKey, homes: "/root /home/admin",
	}
	n.hosts = append(n.hosts, h)
	return h, nil
}

// remove ends a host for good, and frees its address.
func (n *network) remove(h *Host) error {
	if err := h.powerOff(); err != nil {
		return err
	}
	if err := os.RemoveAll(h.disk()); err != nil {
		return err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.hosts = slices.DeleteFunc(n.hosts, func(other *Host) bool { return other == h })
	return nil
}

func (n *network) close() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	errs := make([]error, len(n.hosts))
	var group sync.WaitGroup
	for i, h := range n.hosts {
		group.Go(func() { errs[i] = h.powerOff() })
	}
	group.Wait()
	return errors.Join(append(errs, ip("link", "delete", n.bridge))...)
}
