package hosts

import (
	"bytes"
	"context"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/windvane-dev/windvane/render/spec"
)

func (n Node) binariesURL() string {
	return string(n.Cluster.Mirror.Binaries) + "/v" + string(n.Cluster.Version)
}

// ignoredChecks are the checks of kubeadm's that the user has turned off.
func (n Node) ignoredChecks() string {
	var patch struct {
		NodeRegistration struct {
			IgnorePreflightErrors []string `json:"ignorePreflightErrors"`
		} `json:"nodeRegistration"`
	}
	text := n.Cluster.Patches.Kubeadm.Join
	if n.Machine.Role == spec.RoleControlPlane {
		text = n.Cluster.Patches.Kubeadm.Init
	}
	_ = json.Unmarshal(text, &patch) // kubeadm has reported what is wrong with it
	return strings.Join(patch.NodeRegistration.IgnorePreflightErrors, ",")
}

// UpgradePlane takes a control plane's pods to the node's version, and leaves its kubelet. The first
// upgrades the cluster. An attempt that has failed is not made twice, unless again is set.
func (h *Host) UpgradePlane(ctx context.Context, owner Owner, n Node, attempt string, first, again bool) error {
	return h.change(ctx, owner, script{frame: frameChange, name: "upgrade-plane", preamble: "parts/binaries", variables: variables{
		"release": {n.binariesURL()}, "version": {string(n.Cluster.Version)}, "ignored": {n.ignoredChecks()},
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
	return h.change(ctx, owner, script{frame: frameChange, name: "upgrade-kubelet", variables: variables{"role": {string(n.Machine.Role)}, "ignored": {n.ignoredChecks()}}})
}

// RenewCertificates gives a control plane new ones, and restarts what reads them only once.
func (h *Host) RenewCertificates(ctx context.Context, owner Owner) error {
	return h.change(ctx, owner, script{frame: frameChange, name: "renew", preamble: "parts/control-plane"})
}

// Certificates are the times of a control plane's first to expire. They are zero on any other host.
type Certificates struct{ Expire, Renew time.Time }

const longestMargin = 120 * 24 * time.Hour

// take passes over a file that cannot be read, which the program that needs it reports.
func (c *Certificates) take(encoded string) {
	text, _ := base64.StdEncoding.DecodeString(encoded)
	block, _ := pem.Decode(text)
	if block == nil {
		return
	}
	certificate, err := x509.ParseCertificate(block.Bytes)
	if err != nil {
		return
	}
	end := certificate.NotAfter
	if c.Expire.IsZero() || end.Before(c.Expire) {
		c.Expire = end
	}
	if renew := end.Add(-min(end.Sub(certificate.NotBefore)/3, longestMargin)); !certificate.IsCA && (c.Renew.IsZero() || renew.Before(c.Renew)) {
		c.Renew = renew
	}
}

// Authorize lets a key in wherever the login's user lets in another.
func (h *Host) Authorize(ctx context.Context, owner Owner, like, key spec.PublicKey) error {
	return h.change(ctx, owner, script{frame: frameChange, name: "authorize", variables: variables{"user": {h.Target().Login.User}, "old": {string(like)}, "new": {string(key)}}})
}

// Revoke takes a key from the login's user.
func (h *Host) Revoke(ctx context.Context, owner Owner, key spec.PublicKey) error {
	return h.Authorize(ctx, owner, key, "")
}

// PublicHalf is empty for no key.
func PublicHalf(key spec.PrivateKey) spec.PublicKey {
	for _, signer := range signers(key) {
		return publicKey(signer.PublicKey())
	}
	return ""
}

// CanRestore has a control plane look for what restores a snapshot of a version.
func (h *Host) CanRestore(ctx context.Context, owner Owner, version spec.Version) error {
	return h.change(ctx, owner, script{frame: frameChange, name: "can-restore", preamble: "etcdutl", variables: variables{"version": {string(version)}}})
}

// Seed leaves a snapshot of etcd on a host that has its parts, for [Host.Init] to start from.
func (h *Host) Seed(ctx context.Context, snapshot io.Reader) error {
	client, err := h.server.connect(ctx)
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { h.server.drop(client) })()
	session, err := client.NewSession()
	if err != nil {
		return err
	}
	defer session.Close()
	var stderr bytes.Buffer
	session.Stdin, session.Stderr = snapshot, &stderr
	if err := session.Run(h.asRoot("sh -c 'cat >/var/lib/windvane-node/snapshot.db'")); err != nil {
		return fmt.Errorf("copy the snapshot: %w. %s", err, tail(stderr.String()))
	}
	return nil
}
