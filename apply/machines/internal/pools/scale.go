package pools

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/windvane-dev/windvane/apply"
	"github.com/windvane-dev/windvane/apply/store"
	"github.com/windvane-dev/windvane/render/spec"
)

// Scale is how an autoscaled pool stands. It has a record of its own, since any replica may be asked to change it.
type Scale struct {
	Min  int `json:"min"`
	Max  int `json:"max"`
	Size int `json:"size"`
	// Deleted are the machines that the autoscaler has given up. Size does not count them.
	Deleted []string `json:"deleted,omitempty"`
	// Like and Capacity describe the next node. Capacity is empty if it is not known.
	Like     spec.Machine             `json:"like"`
	Capacity map[string]spec.Quantity `json:"capacity,omitempty"`
}

func scalesKey(id string) string { return "scales/" + id }

// Scales reads those of a cluster, by pool.
func Scales(s *store.Store, id string) (map[string]*Scale, error) {
	return store.Get[map[string]*Scale](s, scalesKey(id))
}

// Rescale changes them as one step.
func Rescale(s *store.Store, id string, change func(map[string]*Scale) error) error {
	return store.Update(s, scalesKey(id), func(was *map[string]*Scale) (*map[string]*Scale, error) {
		scales := filled(*cmp.Or(was, new(map[string]*Scale)))
		if err := change(scales); err != nil || len(scales) == 0 {
			return nil, err
		}
		return &scales, nil
	})
}

// scaleOf is nil for a pool that is not autoscaled, or not yet.
func (a *arrangement) scaleOf(wanted *spec.CloudPool) *Scale {
	if wanted == nil || wanted.Autoscale == nil {
		return nil
	}
	return cmp.Or(a.scales[wanted.Like.Pool], a.scales[wanted.RenamedFrom])
}

func (a *arrangement) limitsOf(wanted *spec.CloudPool) string {
	return a.digest(a.digestOf(wanted), fmt.Sprint(wanted.Autoscale.Min, wanted.Autoscale.Max))
}

// planLimits has a gate see what the autoscaler may rent, since none sees it do so.
func (p *Plan) planLimits() {
	for i := range p.desired.CloudPools {
		wanted := &p.desired.CloudPools[i]
		pool := p.Pools[wanted.Like.Pool]
		if wanted.Autoscale == nil {
			pool.Limits = ""
		} else if limits := p.limitsOf(wanted); pool.Limits != limits {
			pool.Limits, p.steps = limits, append(p.steps, apply.Step{
				Address: "pool/" + wanted.Like.Pool, Action: apply.Update, Identity: limits,
				Reason: fmt.Sprintf("the autoscaler may give it %d to %d machines of the type %s", wanted.Autoscale.Min, wanted.Autoscale.Max, wanted.Hardware.Type),
			})
		}
	}
}

// saveScales tells the autoscaler's server the limits. A pool in failed goes back to the size that it has.
func (p *Plan) saveScales(failed ...string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	change := func(scales map[string]*Scale) error {
		now := p.arrangement
		now.scales = maps.Clone(scales)
		clear(scales)
		for i := range p.desired.CloudPools {
			wanted := &p.desired.CloudPools[i]
			if wanted.Autoscale == nil {
				continue
			}
			name, pool := wanted.Like.Pool, p.Pools[wanted.Like.Pool]
			like := generation{Like: wanted.Like}
			scale := &Scale{
				Min: int(wanted.Autoscale.Min), Max: int(wanted.Autoscale.Max), Size: now.size(name),
				Like: like.sketch(name, cmp.Or(wanted.Zones...)), Capacity: filled(wanted.Autoscale.Capacity),
			}
			if pool != nil && pool.Measured == wanted.Hardware {
				maps.Copy(scale.Capacity, pool.Capacity)
			}
			if current, outdated := now.split(name); slices.Contains(failed, name) {
				scale.Size = max(scale.Min, min(scale.Size, len(current)+len(outdated)))
			}
			scale.Deleted = slices.DeleteFunc(slices.Clone(cmp.Or(now.scaleOf(wanted), &Scale{}).Deleted), func(name string) bool { return p.Machines[name] == nil })
			scales[name] = scale
		}
		return nil
	}
	expected := filled(p.scales)
	if _ = change(expected); string(asJSON(expected)) == string(asJSON(filled(p.scales))) {
		return nil
	}
	return Rescale(p.cluster.Store, p.cluster.ID, change)
}

// MayGrow says why a pool cannot get a machine now.
func (p *Plan) MayGrow(name string) error {
	if pool := p.Pools[name]; pool != nil && pool.Setback != nil && time.Now().Before(pool.Setback.Until) {
		return pool.Setback.err()
	}
	return nil
}
