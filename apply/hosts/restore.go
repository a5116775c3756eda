package hosts

import (
	"context"
	"fmt"
	"io"

	"github.com/windvane-dev/windvane/render/spec"
)

// CanRestore has a control plane fetch what restores a snapshot. It goes by the cluster as that is to be, and not by the host's own settings.
func (h *Host) CanRestore(ctx context.Context, owner Owner, cluster *spec.DesiredMachines, as Membership) error {
	n := Node{Cluster: cluster, Machine: spec.Machine{Name: as.Name, Role: as.Role, NodeAddress: as.Address}}
	return h.change(ctx, owner, script{frame: frameChange, name: "can-restore", uses: []string{"etcdutl", "parts/binaries"}, variables: variables{
		"release": {releaseURL(cluster)}, "config": {"---\n" + n.initConfig(nil)},
	}})
}

// Seed leaves a snapshot of etcd on a host that has its parts, for [Host.Init] to start from.
func (h *Host) Seed(ctx context.Context, snapshot io.Reader) error {
	if _, stderr, err := h.server.execute(ctx, h.asRoot("sh -c 'cat >/var/lib/windvane-node/snapshot.db'"), snapshot); err != nil {
		return fmt.Errorf("copy the snapshot: %w. %s", err, tail(stderr))
	}
	return nil
}
