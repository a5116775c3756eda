package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/windvane-dev/windvane/cmd/windvane/internal/terminal"
	"github.com/windvane-dev/windvane/reconcile/api"
)

// machinesDetail is for a cluster that has machines.
func machinesDetail(cluster api.Cluster) string {
	ready := 0
	for _, node := range cluster.Nodes {
		if node.Phase == api.Ready {
			ready++
		}
	}
	detail := fmt.Sprintf("%d of %s ready", ready, count(len(cluster.Nodes), "node"))
	if cluster.Machines.Version != "" {
		detail = cluster.Machines.Version + ", " + detail
	}
	return cmp.Or(cluster.Machines.Progress, detail)
}

func printNodes(p *terminal.Printer, nodes map[string]api.Node) {
	var nameWidth, poolWidth, roleWidth, addressWidth int
	for name, node := range nodes {
		nameWidth, poolWidth = max(nameWidth, len(name)), max(poolWidth, len(node.Pool))
		roleWidth, addressWidth = max(roleWidth, len(node.Role)), max(addressWidth, len(node.Address))
	}
	for _, name := range slices.Sorted(maps.Keys(nodes)) {
		node := nodes[name]
		facts := fmt.Sprintf("%-*s  %-*s  %-*s  %s", poolWidth, node.Pool, roleWidth, node.Role, addressWidth, node.Address, cmp.Or(node.Version, "-"))
		if node.Pending != "" {
			facts += "  to " + node.Pending
		}
		p.Line(p.Paint(terminal.Plain, fmt.Sprintf("      %-*s  ", nameWidth, name)), paintPhase(p, node.Phase), "  ", p.Paint(terminal.Faint, facts))
		p.Lines("          ", terminal.Plain, node.Message)
	}
}
