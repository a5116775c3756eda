//go:build linux

package lab

import (
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"sync/atomic"
	"text/template"
)

var rulesets = template.Must(template.ParseFS(scripts, "scripts/*.nft"))

// public holds the lab's public addresses: servers' up to lastHost, and racks' after it.
func (l *Lab) public() subnet { return subnet{198, 18, byte(l.number)} }

// openInternet gives public addresses a route, without which the test process could not send to
// them. It leads to a bridge with no ports: on the lab's own, hosts would be sent ICMP redirects.
func (l *Lab) openInternet() error {
	name := l.lan.bridge + "-wan"
	if err := ip("link", "add", name, "up", "type", "bridge"); err != nil {
		return err
	}
	l.onClose(func() error { return errors.Join(deleteTable(name), ip("link", "delete", name)) })
	if err := ip("route", "add", l.public().String(), "dev", name, "src", l.Gateway); err != nil {
		return err
	}
	return loadTable("internet.nft", name)
}

// private is a network behind NAT. Its table has the name of its bridge.
type private struct{ *network }

// translation is what gets into and out of a private network.
type translation struct {
	Bridge   string
	Subnet   subnet
	Exits    []natExit
	Forwards []natForward
	Openings []opening
}

// natExit has traffic from a private address or range appear from a public address.
type natExit struct{ Private, Public string }

// natForward sends on what arrives at a public address: all of it, or with SSHPort, that port to sshd.
type natForward struct {
	Public, Private string
	SSHPort         int
}

// opening lets forwarded connections in.
type opening struct {
	From, Private, Protocol string
	Port                    int
}

// Labs share a namespace, and so the numbers of their private networks.
var privateNetworks atomic.Int32

func (l *Lab) openPrivate(mtu int) (private, error) {
	if err := l.internet(); err != nil {
		return private{}, err
	}
	number := privateNetworks.Add(1)
	p := private{&network{lab: l, bridge: fmt.Sprintf("net%d", number), subnet: subnet{172, 20 + byte(number>>8), byte(number)}, mtu: mtu}}
	if err := p.translate(translation{}); err != nil {
		return private{}, err
	}
	return p, p.open()
}

// translate replaces the network's rules in one transaction. Open connections stay as they are.
func (p private) translate(t translation) error {
	t.Bridge, t.Subnet = p.bridge, p.subnet
	return loadTable("private.nft", t)
}

func (p private) close() error { return errors.Join(p.network.close(), deleteTable(p.bridge)) }

// forgetConnections drops the translations of a private address. A peer that kept
// sending would else keep them alive, after the address had gone to another host.
func forgetConnections(address string) error {
	for _, side := range []string{"--orig-src", "--reply-src"} {
		// Finding none is a failure to conntrack, with the same exit code as any other.
		_, err := output(exec.Command("conntrack", "--delete", side, address))
		if err != nil && !strings.Contains(err.Error(), "flow entries have been deleted") {
			return fmt.Errorf("conntrack: %w", err)
		}
	}
	return nil
}

func loadTable[T string | translation](file string, data T) error {
	var rules strings.Builder
	if err := rulesets.ExecuteTemplate(&rules, file, data); err != nil {
		return err
	}
	return nft(rules.String())
}

func deleteTable(name string) error { return nft("delete table ip " + name + "\n") }

func nft(commands string) error {
	command := exec.Command("nft", "--file", "-")
	command.Stdin = strings.NewReader(commands)
	if _, err := output(command); err != nil {
		return fmt.Errorf("nft: %w", err)
	}
	return nil
}
