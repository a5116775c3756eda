//go:build linux

package lab

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"golang.org/x/crypto/ssh"
)

// Server is a host in a [Cloud]. Its public address is on no interface: it is translated one to one.
type Server struct {
	Name, Role, Zone, Type string
	Network, Image         string // IDs
	Disk                   int    // in GiB, or 0. It is only recorded, as Zone and Type are
	PublicKey              string // the only key that gets in, as admin

	ID, PublicAddress, PrivateAddress, HostKey string

	Host *Host `json:"-"`
}

type cloudServer struct {
	Server
	network *cloudNetwork
	// Until it has booted, a server holds its name and its addresses, and is not listed.
	booted bool
	// destroy runs only once, since the addresses and the disk's path then go to another server.
	destroy func() error
}

var hostname = regexp.MustCompile(`^[a-z0-9][a-z0-9.-]{0,62}$`)

// Servers returns the servers that have booted, by name.
func (c *Cloud) Servers() map[string]Server {
	c.mu.Lock()
	defer c.mu.Unlock()
	servers := map[string]Server{}
	for _, s := range c.servers {
		if s.booted {
			servers[s.Name] = s.Server
		}
	}
	return servers
}

// ServersCreated counts the servers that have booted, deleted ones included.
func (c *Cloud) ServersCreated() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.created
}

// DeleteServer deletes a server behind OpenTofu's back, and the hook's.
func (c *Cloud) DeleteServer(name string) error {
	s, err := c.server(func(s Server) bool { return s.Name == name })
	if err != nil {
		return fmt.Errorf("server %s: %w", name, err)
	}
	return c.whileOpen(s.destroy)
}

func (c *Cloud) createServer(want Server) (Server, error) {
	if !hostname.MatchString(want.Name) {
		return Server{}, fmt.Errorf("%q is not a hostname", want.Name)
	}
	if _, _, _, _, err := ssh.ParseAuthorizedKey([]byte(want.PublicKey)); err != nil {
		return Server{}, fmt.Errorf("the public key of %s: %w", want.Name, err)
	}
	setUp, err := c.imageScript(want.Image)
	if err != nil {
		return Server{}, err
	}
	var created Server
	err = c.change(Call{Create, KindServer, want.Name}, func() error {
		s, err := c.reserve(want)
		if err != nil {
			return err
		}
		if err := c.boot(s, setUp); err != nil {
			return errors.Join(err, s.destroy())
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		s.HostKey, s.booted = s.Host.HostKey, true
		c.created++
		created = s.Server
		return nil
	})
	return created, err
}

// reserve takes a name and addresses for a server.
func (c *Cloud) reserve(want Server) (*cloudServer, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if slices.ContainsFunc(c.servers, func(s *cloudServer) bool { return s.Name == want.Name }) {
		return nil, fmt.Errorf("a server named %s exists already", want.Name)
	}
	n := c.network(want.Network)
	if n == nil {
		return nil, fmt.Errorf("there is no network %q", want.Network)
	}
	public := c.lab.public()
	number, err := public.lowestFree(func(number byte) bool {
		return slices.ContainsFunc(c.servers, func(s *cloudServer) bool { return s.PublicAddress == public.address(number) })
	})
	if err != nil {
		return nil, err
	}
	h, err := n.private.add(want.Name)
	if err != nil {
		return nil, err
	}
	h.PublicAddress, h.authorizedKey, h.homes = public.address(number), strings.TrimSpace(want.PublicKey), "/home/admin"

	s := &cloudServer{Server: want, network: n}
	s.ID, s.PublicAddress, s.PrivateAddress, s.Host = c.newID(KindServer), h.PublicAddress, h.Address, h
	s.destroy = sync.OnceValue(func() error { return c.release(s) })
	c.servers = append(c.servers, s)
	return s, nil
}

func (c *Cloud) boot(s *cloudServer, setUp string) error {
	if err := s.Host.powerOn(); err != nil {
		return err
	}
	if setUp != "" {
		if _, err := s.Host.Run(setUp); err != nil {
			return err
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.translate(s.network)
}

func (c *Cloud) release(s *cloudServer) error {
	// The slow part comes before the lock.
	if err := s.Host.powerOff(); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.servers = slices.DeleteFunc(c.servers, func(other *cloudServer) bool { return other == s })
	return errors.Join(s.network.private.remove(s.Host), c.translate(s.network), forgetConnections(s.PrivateAddress))
}

func (c *Cloud) readServer(id string) (Server, error) {
	s, err := c.server(func(s Server) bool { return s.ID == id })
	if err != nil {
		return Server{}, err
	}
	return s.Server, nil
}

func (c *Cloud) deleteServer(id string) (Server, error) {
	s, err := c.server(func(s Server) bool { return s.ID == id })
	if err != nil {
		return Server{}, err
	}
	return s.Server, c.change(Call{Delete, KindServer, s.Name}, s.destroy)
}

// server finds one that has booted, whose fields no longer change.
func (c *Cloud) server(match func(Server) bool) (*cloudServer, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, s := range c.servers {
		if s.booted && match(s.Server) {
			return s, nil
		}
	}
	return nil, errNotFound
}
