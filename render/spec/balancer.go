package spec

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
)

// APIPort is that of the API servers, and of each worker's proxy to them.
const APIPort = 6443

// LoadBalancer is a set of ports that some pools forward to others.
type LoadBalancer struct {
	Pools []string  `json:"pools" jsonschema_description:"The pools that run it, of the role load-balancer."`
	Ports []Forward `json:"ports" jsonschema_description:"What it forwards."`
	DNS   *DNS      `json:"dns" jsonschema_description:"A name with the addresses of its machines."`
}

// Protocol is a port's.
type Protocol string

// The protocols.
const (
	TCP Protocol = "tcp"
	UDP Protocol = "udp"
)

// Check validates the protocol.
func (p Protocol) Check() error { return oneOf(p, TCP, UDP) }

// Forward is one port of a load balancer.
type Forward struct {
	Port          Port        `json:"port" jsonschema_description:"The port that it listens on."`
	TargetPort    Port        `json:"targetPort" jsonschema_description:"The port on the nodes. The default is port."`
	Protocol      Protocol    `json:"protocol" jsonschema:"enum=tcp,enum=udp" jsonschema_description:"The port's protocol. The default is tcp."`
	TargetPools   []string    `json:"targetPools" jsonschema_description:"The pools that get the traffic. The default is the control planes for TCP 6443, and else the workers."`
	ProxyProtocol bool        `json:"proxyProtocol" jsonschema_description:"Tell the target the client's address, by version 2 of the PROXY protocol. For TCP."`
	Sticky        bool        `json:"sticky" jsonschema_description:"Send all that comes from one address to the same target."`
	HealthCheck   TargetCheck `json:"healthCheck" jsonschema_description:"When a target gets traffic."`
}

// IsAPI reports whether it leads to the Kubernetes API.
func (f Forward) IsAPI() bool { return f.Protocol == TCP && f.TargetPort == APIPort }

// TargetCheck says when a target gets traffic.
type TargetCheck struct {
	Port Port    `json:"port" jsonschema_description:"A TCP port of the target. The default is targetPort, or for UDP that of the kubelet."`
	Path URLPath `json:"path" jsonschema_description:"Ask for this by HTTP. The default is only to connect."`
}

// URLPath is a path and a query.
type URLPath string

var urlPath = regexp.MustCompile(`^/[-\w.~/?=&%:@+,]*$`)

// Check validates the path.
func (p URLPath) Check() error {
	if !urlPath.MatchString(string(p)) {
		return fmt.Errorf("%q is no path. Write it as /healthz, with %%-escapes for spaces and quotes", p)
	}
	return nil
}

// DNS is a name that a Provider's template keeps.
type DNS struct {
	Provider string                     `json:"provider" jsonschema_description:"The Provider whose template keeps the name."`
	Zone     Domain                     `json:"zone" jsonschema_description:"A zone that exists, such as example.com."`
	Hostname string                     `json:"hostname" jsonschema_description:"The name within the zone. It may start with *., or be @ for the zone itself. The default is LOADBALANCER.CLUSTER."`
	TTL      time.Duration              `json:"ttl" jsonschema_description:"How long the name may be cached. The default is 60s."`
	Inputs   map[string]json.RawMessage `json:"inputs" jsonschema_description:"The template's own settings, over the Provider's."`
}

// Check validates the hostname and the TTL.
func (d DNS) Check() error {
	name := strings.ToLower(d.Hostname)
	switch zone := d.Zone.Bare(); {
	case d.TTL%time.Second != 0:
		return fmt.Errorf("a ttl of %s is not in whole seconds", d.TTL)
	case name == "" || name == "@" || name == "*":
	case len(validation.IsDNS1123Subdomain(strings.TrimPrefix(name, "*."))) > 0:
		return fmt.Errorf("%q is no name within a zone. Write it as api, *.apps or @", d.Hostname)
	case zone != "" && strings.HasSuffix("."+name, "."+zone):
		return fmt.Errorf("the hostname %s ends with its zone, which would be in the name twice. Leave that out, or write @", d.Hostname)
	}
	return nil
}

// Name is the whole name.
func (d DNS) Name() string { return strings.TrimPrefix(d.Hostname+"."+string(d.Zone), "@.") }

// Domain is a DNS name, with or without its last dot.
type Domain string

// Bare is in lower case, with no last dot.
func (d Domain) Bare() string { return strings.ToLower(strings.TrimSuffix(string(d), ".")) }

// Check validates the name.
func (d Domain) Check() error {
	if len(validation.IsDNS1123Subdomain(d.Bare())) > 0 {
		return fmt.Errorf("%q is no DNS name. Write it as example.com", d)
	}
	return nil
}

// PortsOf lists those of all load balancers that a pool runs.
func (d *DesiredMachines) PortsOf(pool string) (ports []Forward) {
	for _, balancer := range d.Balancers {
		if slices.Contains(balancer.Pools, pool) {
			ports = append(ports, balancer.Ports...)
		}
	}
	return ports
}

// Balancer is a LoadBalancer with its defaults filled in.
type Balancer struct {
	Name string `json:"name"`
	LoadBalancer
	// Module is set with DNS.
	Module *Module `json:"module"`
}
