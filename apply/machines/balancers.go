package machines

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/windvane-dev/windvane/apply"
	"github.com/windvane-dev/windvane/apply/machines/internal/pools"
	"github.com/windvane-dev/windvane/render/spec"
)

// longestHold is how long a run waits for DNS caches. Beyond it, a later run goes on.
const longestHold = 5 * time.Minute

// entrance is a load balancer's port that leads to the API.
type entrance struct {
	Pools []string  `json:"pools"`
	Port  spec.Port `json:"port"`
	// Name is empty until it is in DNS.
	Name string `json:"name,omitempty"`
}

// serves reports whether a machine has been through all of its setup, and is to get traffic.
func (m *machine) serves() bool { return m.Joined && m.Asked != "" && !m.Leaving }

// balancersIn names the machines of some pools that clients may be sent to.
func (r *record) balancersIn(pools []string) []string {
	return slices.DeleteFunc(r.names(), func(name string) bool {
		m := r.Machines[name]
		return m.Role.IsNode() || !m.serves() || !slices.Contains(pools, m.Pool)
	})
}

func (r *record) publicAddresses(pools []string) (addresses []string) {
	for _, name := range r.balancersIn(pools) {
		addresses = append(addresses, r.Machines[name].Public)
	}
	return addresses
}

// enrol is to a load balancer what joining is to a node.
func (p *Plan) enrol(ctx context.Context, name string) error {
	if err := p.awaitMesh(ctx, name); err != nil {
		return err
	}
	if err := p.sites[name].host.Enrol(ctx, p.owner(), p.nodeOf(name)); err != nil {
		return err
	}
	return p.noteJoined(name)
}

// publish brings DNS up to date, and what a kubeconfig leads to.
func (p *Plan) publish(ctx context.Context) error {
	// The plan's problems have it.
	if err := p.rental.Publish(ctx, p.record.publicAddresses); err != nil && !errors.Is(err, pools.ErrStillPublished) {
		return err
	}
	var way *entrance
	for _, balancer := range p.cluster.Desired.Balancers {
		at := slices.IndexFunc(balancer.Ports, spec.Forward.IsAPI)
		if at < 0 || way != nil && way.Name != "" {
			continue
		}
		way = &entrance{Pools: balancer.Pools, Port: balancer.Ports[at].Port}
		if dns := balancer.DNS; dns != nil && !strings.HasPrefix(dns.Hostname, "*") && p.rental.Published(dns.Name()) {
			way.Name = dns.Name()
		}
	}
	return p.update(func() { p.record.Entrance = way })
}

// withdraw takes a load balancer out of DNS, and lets it serve those that still have its address.
func (p *Plan) withdraw(ctx context.Context, r removal) error {
	p.say(r.name, "is being taken out of DNS")
	if err := p.rental.Publish(ctx, p.record.publicAddresses); err != nil || !r.alive {
		return err
	}
	until := p.rental.CachedUntil()
	if time.Until(until) > longestHold {
		return apply.Waiting("it leaves after " + until.UTC().Format(time.RFC3339) + ", when no DNS cache has its address any more")
	}
	p.say(r.name, "serves those that still have its address from DNS")
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(time.Until(until)):
		return nil
	}
}
