//go:build linux

package lab

import (
	"fmt"
	"net/netip"
	"slices"
)

// Network is a private /24 in a [Cloud]. Names need not be unique.
type Network struct {
	ID, Name, Region, CIDR string
	Rules                  []Rule
}

// Rule lets connections in to the public addresses of the servers with a role.
type Rule struct {
	Role, Protocol string
	Port           int
	From           []string // CIDRs. Those of IPv6 are kept, and match nothing
}

type cloudNetwork struct {
	Network
	private private
}

// Networks lists the networks, oldest first.
func (c *Cloud) Networks() []Network {
	c.mu.Lock()
	defer c.mu.Unlock()
	var networks []Network
	for _, n := range c.networks {
		network := n.Network
		network.Rules = slices.Clone(n.Rules)
		for i, rule := range n.Rules {
			network.Rules[i].From = slices.Clone(rule.From)
		}
		networks = append(networks, network)
	}
	return networks
}

func (c *Cloud) createNetwork(n Network) (Network, error) {
	if err := checkRules(n.Rules); err != nil {
		return Network{}, err
	}
	err := c.change(Call{Create, KindNetwork, n.Name}, func() error {
		private, err := c.lab.openPrivate(ethernetMTU)
		if err != nil {
			return err
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		n.ID, n.CIDR = c.newID(KindNetwork), private.subnet.String()
		c.networks = append(c.networks, &cloudNetwork{n, private})
		return nil
	})
	return n, err
}

func (c *Cloud) readNetwork(id string) (Network, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	n := c.network(id)
	if n == nil {
		return Network{}, errNotFound
	}
	return n.Network, nil
}

func (c *Cloud) updateNetwork(id string, want Network) (Network, error) {
	if err := checkRules(want.Rules); err != nil {
		return Network{}, err
	}
	return c.changeNetwork(Update, id, func(n *cloudNetwork) error {
		n.Rules = want.Rules
		return c.translate(n)
	})
}

func (c *Cloud) deleteNetwork(id string) (Network, error) {
	return c.changeNetwork(Delete, id, func(n *cloudNetwork) error {
		for _, s := range c.servers {
			if s.network == n {
				return fmt.Errorf("network %s still has server %s", n.Name, s.Name)
			}
		}
		c.networks = slices.DeleteFunc(c.networks, func(other *cloudNetwork) bool { return other == n })
		return n.private.close()
	})
}

// changeNetwork calls do with c.mu held.
func (c *Cloud) changeNetwork(verb Verb, id string, do func(*cloudNetwork) error) (Network, error) {
	result, err := c.readNetwork(id)
	if err != nil {
		return Network{}, err
	}
	err = c.change(Call{verb, KindNetwork, result.Name}, func() error {
		c.mu.Lock()
		defer c.mu.Unlock()
		n := c.network(id)
		if n == nil {
			return errNotFound
		}
		err := do(n)
		result = n.Network
		return err
	})
	return result, err
}

// network needs c.mu.
func (c *Cloud) network(id string) *cloudNetwork {
	for _, n := range c.networks {
		if n.ID == id {
			return n
		}
	}
	return nil
}

// translate puts a network's servers and rules into effect. It needs c.mu.
func (c *Cloud) translate(n *cloudNetwork) error {
	var t translation
	for _, s := range c.servers {
		if s.network != n {
			continue
		}
		t.Exits = append(t.Exits, natExit{Private: s.PrivateAddress, Public: s.PublicAddress})
		t.Forwards = append(t.Forwards, natForward{Public: s.PublicAddress, Private: s.PrivateAddress})
		for _, rule := range n.Rules {
			for _, cidr := range rule.From {
				if from := netip.MustParsePrefix(cidr); rule.Role == s.Role && from.Addr().Is4() {
					t.Openings = append(t.Openings, opening{From: from.Masked().String(), Private: s.PrivateAddress, Protocol: rule.Protocol, Port: rule.Port})
				}
			}
		}
	}
	return n.private.translate(t)
}

func checkRules(rules []Rule) error {
	for _, rule := range rules {
		if rule.Protocol != "tcp" && rule.Protocol != "udp" {
			return fmt.Errorf("the protocol of a rule is tcp or udp, not %q", rule.Protocol)
		}
		if rule.Port < 1 || rule.Port > 65535 {
			return fmt.Errorf("%d is not a port", rule.Port)
		}
		for _, cidr := range rule.From {
			if _, err := netip.ParsePrefix(cidr); err != nil {
				return fmt.Errorf("%q is not a CIDR", cidr)
			}
		}
	}
	return nil
}
