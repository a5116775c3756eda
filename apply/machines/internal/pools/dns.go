package pools

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/windvane-dev/windvane/apply"
	"github.com/windvane-dev/windvane/render/spec"
)

func nameKey(b spec.Balancer) string { return "dns-" + short(b.DNS.Provider, b.DNS.Name()) }

// named are the load balancers that have a name, and a machine for it. Any other name would lead to addresses that were given back.
func (p *Plan) named() []spec.Balancer {
	return slices.DeleteFunc(slices.Clone(p.desired.Balancers), func(b spec.Balancer) bool {
		return b.Module == nil || !slices.ContainsFunc(p.desired.Machines, func(m spec.Machine) bool { return slices.Contains(b.Pools, m.Pool) }) &&
			!slices.ContainsFunc(p.desired.CloudPools, func(pool spec.CloudPool) bool { return pool.Count > 0 && slices.Contains(b.Pools, pool.Like.Pool) })
	})
}

func (p *Plan) definitionOf(b spec.Balancer) string {
	return p.digest(b.Module.Sum, string(asJSON(b.DNS)))
}

func (p *Plan) isRedefined(n *dnsName, b spec.Balancer) bool {
	return n != nil && n.Definition != "" && n.Definition != p.definitionOf(b)
}

func (p *Plan) nameJob(b spec.Balancer, addresses []string) job {
	n := cmp.Or(p.Names[nameKey(b)], &dnsName{state: state{Key: nameKey(b)}, Name: b.DNS.Name()})
	n.take(b.Module, p.secrets)
	p.Names[n.Key] = n
	return p.newJob(&n.state, n.label(), map[string]json.RawMessage{
		"record": asJSON(recordVariable{b.DNS.Zone, b.DNS.Hostname, n.Name, int(b.DNS.TTL.Seconds()), addresses}),
	})
}

// planNames has one step for a name. Its addresses follow from the machines' steps, so no approval goes by them.
func (p *Plan) planNames(ctx context.Context, addressesOf func(pools []string) []string) {
	for _, b := range p.named() {
		addresses := union(addressesOf(b.Pools))
		if n := p.Names[nameKey(b)]; p.isRedefined(n, b) {
			// With the addresses that it has, the plan shows what the definition alone does.
			addresses = n.Addresses
		}
		j := p.nameJob(b, addresses)
		step := apply.Step{Address: j.label, Action: apply.Update, Identity: p.definitionOf(b)}
		var steps []apply.Step
		if len(addresses) > 0 && (p.isDue(j) || p.isRedefined(p.Names[j.Key], b)) {
			steps, _ = p.look(ctx, j) // a failure is among the problems
		}
		switch n := p.Names[j.Key]; {
		case n.Definition == "":
			step.Action, step.Reason = apply.Create, "it gets the addresses of the machines in "+strings.Join(b.Pools, ", ")
		case n.Definition != step.Identity:
			step.Reason = "its settings or its template have changed"
			step.Destructive = slices.ContainsFunc(steps, func(step apply.Step) bool { return step.Destructive })
		case len(steps) > 0:
			step.Repair, step.Reason = true, "it does not have the addresses of its machines"
		default:
			continue
		}
		step.Diff = diffOf(steps)
		p.steps = append(p.steps, step)
	}
	for _, key := range keys(p.Names) {
		if n := p.Names[key]; !slices.ContainsFunc(p.named(), func(b spec.Balancer) bool { return nameKey(b) == key }) {
			p.planLeaving(ctx, &n.state, n.label(), "no load balancer has this name, and a machine for it, any more")
		}
	}
}

// Publish brings the names up to date. A failure is among the problems. It is
// also returned if it leaves an address in DNS that was to be taken out.
func (p *Plan) Publish(ctx context.Context, addressesOf func(pools []string) []string) error {
	var errs []error
	run := func(j job, addresses, goal []string, done func(*dnsName)) (ok bool) {
		n := p.Names[j.Key]
		p.locked(func() { n.Addresses = union(n.Addresses, addresses) })
		_, err := p.run(ctx, j, nil)
		if ok = err == nil; p.isFailure(err) {
			p.locked(func() { p.problems[j.label] = err })
			if err = nil; len(n.Addresses) > len(goal) {
				err = fmt.Errorf("%w: %s", ErrStillPublished, j.label)
			}
		} else if ok {
			err = p.update(func() {
				if until := time.Now().Add(n.TTL); len(n.Addresses) > len(addresses) && until.After(p.Cached) {
					p.Cached = until
				}
				delete(p.problems, j.label)
				n.Addresses = addresses
				done(n)
			})
		}
		errs = append(errs, err)
		return ok
	}
	// Two Providers may be the same zone, so a name that moves is deleted first.
	for _, key := range keys(p.Names) {
		if n := p.Names[key]; p.leaving[key] {
			run(p.newJob(&n.state, n.label(), nil), nil, nil, func(*dnsName) { delete(p.Names, key) })
		}
	}
	for _, b := range p.named() {
		addresses := union(addressesOf(b.Pools))
		moving := slices.ContainsFunc(keys(p.Names), func(key string) bool { return p.leaving[key] && p.Names[key].Name == b.DNS.Name() })
		// Resolvers remember for long that a name has no address. So it is never given none, and gains before it loses.
		if len(addresses) == 0 || moving {
			continue
		}
		n, stages := p.Names[nameKey(b)], [][]string{addresses}
		if p.isRedefined(n, b) && p.problems[n.label()] != nil {
			// No gate has seen what the new definition does.
			if len(union(n.Addresses, addresses)) > len(addresses) {
				errs = append(errs, fmt.Errorf("%w: %s", ErrStillPublished, n.label()))
			}
			continue
		}
		if len(union(n.Addresses, addresses)) > max(len(n.Addresses), len(addresses)) {
			stages = slices.Insert(stages, 0, union(n.Addresses, addresses))
		}
		for _, now := range stages {
			var j job
			if p.locked(func() { j = p.nameJob(b, now) }); j.Applied == j.digest && p.prepared[j.Key].Plan == nil && n.Definition == p.definitionOf(b) {
				continue
			}
			if !run(j, now, addresses, func(n *dnsName) { n.Definition, n.TTL = p.definitionOf(b), b.DNS.TTL }) {
				break
			}
		}
	}
	return errors.Join(errs...)
}

// ErrStillPublished is from [Plan.Publish].
var ErrStillPublished = errors.New("an address could not be taken out of DNS")

// CachedUntil is when no resolver has an address any more that was taken out.
func (p *Plan) CachedUntil() time.Time { return p.Cached }

// Published reports whether a name has addresses.
func (p *Plan) Published(name string) bool {
	return slices.ContainsFunc(keys(p.Names), func(key string) bool { return p.Names[key].Name == name && p.Names[key].Definition != "" })
}
