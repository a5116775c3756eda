package machines

import (
	"github.com/windvane-dev/windvane/apply"
	"github.com/windvane-dev/windvane/apply/machines/internal/pools"
)

// Sketch lists what a definition adds, where some of its values are yet to come from a stack. It asks no host and no cloud.
func Sketch(cluster Cluster) ([]apply.Step, error) {
	p, err := open(cluster)
	if err != nil {
		return nil, err
	}
	p.rental.Sketch()
	for name, m := range p.rental.List() {
		if m.Stage == pools.Ordered {
			p.steps = append(p.steps, apply.Step{Address: address(name), Action: apply.Create, Diff: describeOrder("+", m)})
		}
	}
	for _, m := range p.machines() {
		if p.record.Machines[m.Name] == nil {
			p.steps = append(p.steps, apply.Step{Address: address(m.Name), Action: apply.Create, Diff: signed("+", "pool: "+m.Pool, "role: "+string(m.Role))})
		}
	}
	sortSteps(p.steps)
	return p.Steps(), nil
}
