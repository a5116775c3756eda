package hosts

import (
	"context"
	"encoding/json"
	"strconv"
	"strings"

	"github.com/windvane-dev/windvane/render/spec"
)

// ignoredInUpgrade are the checks that the user has turned off for a node. An upgrade reads no patch.
func (n Node) ignoredInUpgrade() string {
	patch := n.Cluster.Patches.Kubeadm.Join
	if n.Machine.Role == spec.RoleControlPlane {
		patch = n.Cluster.Patches.Kubeadm.Init
	}
	return strings.Join(ignoredChecks(patch), ",")
}

// UpgradePlane takes a control plane's pods to the node's version, and leaves its kubelet. The first
// upgrades the cluster. An attempt that has failed is not made twice, unless again is set.
func (h *Host) UpgradePlane(ctx context.Context, owner Owner, n Node, attempt string, first, again bool) error {
	return h.change(ctx, owner, script{frame: frameChange, name: "upgrade-plane", uses: []string{"parts/binaries"}, variables: variables{
		"release": {releaseURL(n.Cluster)}, "version": {string(n.Cluster.Version)}, "ignored": {n.ignoredInUpgrade()},
		"attempt": {attempt}, "first": {strconv.FormatBool(first)}, "again": {strconv.FormatBool(again)},
	}})
}

// SnapshotCount is after how many entries etcd writes a snapshot of its log.
func SnapshotCount(c *spec.DesiredMachines) int {
	var etcd struct {
		Local struct {
			ExtraArgs []struct{ Name, Value string } `json:"extraArgs"`
		} `json:"local"`
	}
	_ = json.Unmarshal(clusterPatchOf(c).Etcd, &etcd) // kubeadm has reported what is wrong with it
	count := 10000                                    // kubeadm's
	for _, argument := range etcd.Local.ExtraArgs {
		if set, err := strconv.Atoi(argument.Value); err == nil && argument.Name == "snapshot-count" {
			count = set
		}
	}
	return count
}

// UpgradeKubelet starts the kubelet that the host's binaries have.
func (h *Host) UpgradeKubelet(ctx context.Context, owner Owner, n Node) error {
	return h.change(ctx, owner, script{frame: frameChange, name: "upgrade-kubelet", variables: variables{"role": {string(n.Machine.Role)}, "ignored": {n.ignoredInUpgrade()}}})
}
