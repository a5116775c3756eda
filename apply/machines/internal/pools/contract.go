package pools

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/windvane-dev/windvane/render/spec"
)

// This file has the variables and the output of docs/templates.md. Users' templates are written against them.

type siteVariable struct {
	ID     string   `json:"id"`
	Region string   `json:"region"`
	Zones  []string `json:"zones"`
}

type rule struct {
	Role     spec.Role     `json:"role"`
	Protocol spec.Protocol `json:"protocol"`
	Port     spec.Port     `json:"port"`
	From     []string      `json:"from"`
}

type poolVariable struct {
	Name      string    `json:"name"`
	ID        string    `json:"id"`
	Role      spec.Role `json:"role"`
	Region    string    `json:"region"`
	PublicKey string    `json:"public_key"`
}

// machineVariable has null for what the definition leaves open.
type machineVariable struct {
	Zone     *string     `json:"zone"`
	Type     string      `json:"type"`
	Image    string      `json:"image"`
	Disk     *spec.Count `json:"disk"`
	DataDisk *spec.Count `json:"data_disk"`
}

type recordVariable struct {
	Zone      spec.Domain `json:"zone"`
	Hostname  string      `json:"hostname"`
	Name      string      `json:"name"`
	TTL       int         `json:"ttl"`
	Addresses []string    `json:"addresses"`
}

type login struct {
	Address spec.Address   `json:"address"`
	Port    spec.Port      `json:"port,omitempty"`
	User    string         `json:"user,omitempty"`
	HostKey spec.PublicKey `json:"host_key,omitempty"`
}

// host is what a pool's module says of a machine.
type host struct {
	login
	PrivateAddress spec.IPv4 `json:"private_address,omitempty"`
	PublicAddress  spec.IPv4 `json:"public_address,omitempty"`
	BehindNAT      *bool     `json:"behind_nat,omitempty"`
	NeedsProxy     bool      `json:"needs_proxy,omitempty"`
	Bastion        *login    `json:"bastion,omitempty"`
}

func orNull[T comparable](value T) *T {
	if value == *new(T) {
		return nil
	}
	return &value
}

func (r *record) machinesVariable(g *generation, names []string) map[string]machineVariable {
	machines := map[string]machineVariable{}
	for _, name := range names {
		machines[name] = machineVariable{orNull(r.Machines[name].Zone), g.Hardware.Type, g.Hardware.Image, orNull(g.Hardware.Disk), orNull(g.Hardware.DataDisk)}
	}
	return machines
}

// belongsTo reports whether a resource is one machine's own: its key is the machine's name, or starts with that and a slash.
func belongsTo(address, name string) bool {
	return strings.Contains(address, `["`+name+`"]`) || strings.Contains(address, `["`+name+`/`)
}

// siteVariables also cover the machines that are about to leave.
func (a *arrangement) siteVariables(s *site) (siteVariable, []rule) {
	ports := map[spec.Role][]spec.Forward{}
	var zones []string
	for _, name := range keys(a.Machines) {
		if m := a.Machines[name]; a.Generations[m.Generation].Site == s.Key {
			g := a.Generations[m.Generation]
			ports[g.Like.Role], zones = append(ports[g.Like.Role], g.Ports...), append(zones, m.Zone)
		}
	}
	for _, pool := range a.desired.CloudPools {
		if role := pool.Like.Role; siteKey(&pool) == s.Key {
			ports[role], zones = append(ports[role], a.desired.PortsOf(pool.Like.Pool)...), append(zones, pool.Zones...)
		}
	}
	zones = slices.DeleteFunc(union(zones), func(zone string) bool { return zone == "" })
	return siteVariable{short(a.Cluster.ID, s.Key), s.Region, zones}, firewall(a.desired, ports)
}

// firewall is given each role of a site, with the ports that it forwards.
func firewall(desired *spec.DesiredMachines, roles map[spec.Role][]spec.Forward) []rule {
	rules := map[string]rule{}
	open := func(role spec.Role, protocol spec.Protocol, port spec.Port, from []spec.Range) {
		r := rule{role, protocol, port, []string{"0.0.0.0/0"}}
		if from != nil {
			r.From = nil
		}
		for _, allowed := range from {
			r.From = append(r.From, allowed.Prefix().String())
		}
		rules[fmt.Sprintf("%s %s %05d", role, protocol, port)] = r
	}
	balanced := slices.ContainsFunc(desired.Balancers, func(b spec.Balancer) bool { return slices.ContainsFunc(b.Ports, spec.Forward.IsAPI) })
	for role, ports := range roles {
		open(role, spec.TCP, 22, desired.Hardening.AllowSSH)
		if desired.Network.Mesh != "" {
			open(role, spec.UDP, desired.Network.MeshPort, nil)
		}
		// The control planes stay open for when a load balancer fails.
		if role == spec.RoleControlPlane || role == spec.RoleWorker && !balanced {
			open(role, spec.TCP, spec.APIPort, desired.Hardening.AllowAPI)
		}
		for _, port := range ports {
			open(role, port.Protocol, port.Port, map[bool][]spec.Range{true: desired.Hardening.AllowAPI}[port.IsAPI()])
		}
	}
	var sorted []rule
	for _, key := range keys(rules) {
		sorted = append(sorted, rules[key])
	}
	return sorted
}

// hostIn reads one machine from a pool's outputs.
func hostIn(outputs map[string]spec.Output, name string) (h host, err error) {
	var all map[string]json.RawMessage
	if json.Unmarshal(outputs["machines"].Value, &all) != nil || all[name] == nil {
		return h, fmt.Errorf("the template's output \"machines\" has no %s. Make it a map with the keys of var.machines", name)
	}
	decoder := json.NewDecoder(bytes.NewReader(all[name]))
	decoder.DisallowUnknownFields()
	if err = decoder.Decode(&h); err == nil {
		err = errors.Join(h.check(""), checkGiven("private_address", h.PrivateAddress), checkGiven("public_address", h.PublicAddress))
	}
	if err == nil && h.Bastion != nil {
		err = h.Bastion.check("bastion.")
	}
	if err != nil {
		return h, fmt.Errorf("the template's output \"machines\" is wrong for %s: %w. See docs/templates.md for its fields", name, err)
	}
	return h, nil
}

func (l login) check(prefix string) error {
	if l.Address == "" {
		return errors.New("it has no " + prefix + "address")
	}
	return errors.Join(checkGiven(prefix+"address", l.Address), checkGiven(prefix+"port", l.Port), checkGiven(prefix+"host_key", l.HostKey))
}

func checkGiven[T interface {
	comparable
	Check() error
}](field string, value T) error {
	if err := value.Check(); err != nil && orNull(value) != nil {
		return fmt.Errorf("%s: %w", field, err)
	}
	return nil
}

func (l login) with(key spec.PrivateKey) spec.Login {
	return spec.Login{Address: l.Address, Port: cmp.Or(l.Port, 22), User: cmp.Or(l.User, "root"), HostKey: l.HostKey, SSHKey: key}
}

// sketch is a machine as far as it is known before it is made.
func (g *generation) sketch(name, zone string) spec.Machine {
	m := g.Like
	m.Name, m.Login, m.Labels = name, spec.Login{}, map[string]string{spec.ZoneLabel: cmp.Or(zone, "default")}
	maps.Copy(m.Labels, g.Like.Labels)
	return m
}

// fill gives a sketch the way to its host.
func (g *generation) fill(m spec.Machine, h host, desired *spec.DesiredMachines) spec.Machine {
	m.Login, m.PublicAddress = h.with(g.Like.Login.SSHKey), string(h.PublicAddress)
	if h.Bastion != nil {
		m.Bastion = new(h.Bastion.with(m.Login.SSHKey))
	}
	m.Proxied = m.Proxied || h.NeedsProxy && desired.Proxy.Mode == spec.ProxyAuto
	if desired.Network.Mesh == "" {
		m.NodeAddress = string(h.PrivateAddress)
		return m
	}
	m.Reach = spec.Reach{Local: string(h.PrivateAddress), Remote: m.PublicAddress, BehindNAT: *cmp.Or(h.BehindNAT, new(h.Bastion != nil && m.PublicAddress == ""))}
	if m.Reach.Local != "" || m.Reach.BehindNAT {
		m.Reach.Site = strings.TrimSpace("at " + m.Provider + " " + g.Given.Region)
	}
	return m
}
