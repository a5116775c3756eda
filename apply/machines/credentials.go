package machines

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/windvane-dev/windvane/apply/hosts"
	"github.com/windvane-dev/windvane/render/spec"
)

func (s situation) needsCertificates(name string) bool {
	renew := s.wanted[name].facts.Certificates.Renew
	return !renew.IsZero() && !s.now.Before(renew)
}

// renewCertificates goes from one control plane to the next. It needs no API server, which they may have cost.
func (p *Plan) renewCertificates(ctx context.Context) error {
	for _, m := range p.members {
		if at := p.sites[m.Name]; p.situation().needsCertificates(m.Name) {
			expired := at.facts.Certificates.Expire.Before(time.Now())
			err := p.timed(m.Name, "renews its certificates", "renewed its certificates", func() error { return at.host.RenewCertificates(ctx, p.owner()) })
			if facts, failure := at.host.Inspect(ctx); failure == nil {
				p.locked(func() { at.facts.Certificates = facts.Certificates })
			}
			if err != nil {
				err = fmt.Errorf("renew its certificates: %w", err)
			}
			// Once they have expired, none comes up until most are renewed.
			if p.conclude(m.Name, err); err != nil && !expired {
				break
			}
		}
	}
	return nil
}

// findFormerKeys tries the key that a host last took, where it does not take the definition's.
func (p *Plan) findFormerKeys(ctx context.Context) {
	tries := map[string]*sighting{}
	var all []*sighting
	for _, m := range p.machines() {
		known, seen := p.record.Machines[m.Name], p.seen.wanted[m.Name]
		if known != nil && seen.err != nil && known.Target.Endpoint() == seen.target.Endpoint() && hosts.PublicHalf(known.Target.Login.SSHKey) != hosts.PublicHalf(m.Login.SSHKey) {
			target := seen.target
			target.Login.SSHKey, target.SpareKey = known.Target.Login.SSHKey, known.Target.Login.SSHKey
			tries[m.Name] = p.sight(target)
			all = append(all, tries[m.Name])
		}
	}
	p.inspect(ctx, all)
	for name, seen := range tries {
		if p.record.holds(seen, name) {
			p.seen.wanted[name] = seen
		}
	}
}

// retiringKey is the one that is to be taken off a host, or empty.
func (s situation) retiringKey(m spec.Machine) spec.PublicKey {
	if used := hosts.PublicHalf(s.wanted[m.Name].target.Login.SSHKey); used != hosts.PublicHalf(m.Login.SSHKey) {
		return used
	} else if known := s.record.Machines[m.Name]; known != nil && known.Retiring != used {
		return known.Retiring
	}
	return ""
}

// rotateKeys takes a key off a host only after the new one has let Windvane in.
func (p *Plan) rotateKeys(ctx context.Context) error {
	due := map[string]spec.PublicKey{}
	var names []string
	for _, m := range p.members {
		if due[m.Name] = p.situation().retiringKey(m); due[m.Name] != "" {
			names = append(names, m.Name)
		}
	}
	p.each(names, func(name string) error {
		at, known := p.sites[name], p.record.Machines[name]
		return p.timed(name, "gets its new SSH key", "got its new SSH key", func() error {
			if err := p.update(func() { known.Retiring = due[name] }); err != nil {
				return err
			}
			target := at.target
			target.Login.SSHKey, target.SpareKey = at.machine.Login.SSHKey, ""
			if err := at.host.Authorize(ctx, p.owner(), due[name], hosts.PublicHalf(target.Login.SSHKey)); err != nil {
				return err
			}
			// A connection of its own shows that the bastion takes the definition's key too.
			fresh := &hosts.Pool{}
			defer fresh.Close()
			if _, err := fresh.Host(target).Inspect(ctx); err != nil {
				return errors.Join(errors.New("the new SSH key does not work, so the former one stays"), err)
			}
			if err := p.update(func() { known.Target, at.target, at.host = target, target, p.pool.Host(target) }); err != nil {
				return err
			}
			if err := at.host.Revoke(ctx, p.owner(), due[name]); err != nil {
				return err
			}
			return p.update(func() { known.Retiring = "" })
		})
	})
	return nil
}
