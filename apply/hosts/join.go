package hosts

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/windvane-dev/windvane/render/spec"
	"github.com/windvane-dev/windvane/secrets"
)

// ignoredChecks are the checks of kubeadm's that a patch for init or join turns off.
func ignoredChecks(patch json.RawMessage) []string {
	var config struct {
		NodeRegistration struct {
			IgnorePreflightErrors []string `json:"ignorePreflightErrors"`
		} `json:"nodeRegistration"`
	}
	_ = json.Unmarshal(patch, &config) // kubeadm reports what is wrong with it
	return config.NodeRegistration.IgnorePreflightErrors
}

// kubeadmArguments turn off the check that etcd's folder is empty: it may be a disk of its own, or
// have a restored snapshot. kubeadm refuses that beside "all".
func kubeadmArguments(patch json.RawMessage, command ...string) []string {
	if slices.ContainsFunc(ignoredChecks(patch), func(check string) bool { return strings.EqualFold(check, "all") }) {
		return command
	}
	return append(command, "--ignore-preflight-errors", "DirAvailable--var-lib-etcd")
}

// Init makes a cluster on a host that has its parts. If it is seeded, that has what [Host.Seed] has left.
func (h *Host) Init(ctx context.Context, owner Owner, n Node, seeded bool) error {
	return h.kubeadm(ctx, owner, n, seeded, kubeadmArguments(n.Cluster.Patches.Kubeadm.Init, "init", "--skip-token-print"), n.initConfig(n.Machine.Taints))
}

// Join adds a host that has its parts. After a failure it needs [Host.Leave].
func (h *Host) Join(ctx context.Context, owner Owner, n Node, token string) error {
	discovery := fill("discovery.yaml", struct {
		CA        []byte
		Token     string
		ProxyPort int
	}{[]byte(n.Keys.CA.Certificate), token, ProxyPort})
	err := h.kubeadm(ctx, owner, n, false, kubeadmArguments(n.Cluster.Patches.Kubeadm.Join, "join"), n.joinConfig(), file{"/run/windvane-kubeadm/discovery.yaml", 0o600, discovery})
	_, secret, _ := strings.Cut(token, ".")
	return secrets.NewMask([]string{token, secret}).Error(err)
}

func (h *Host) kubeadm(ctx context.Context, owner Owner, n Node, seeded bool, arguments []string, config string, files ...file) error {
	isControlPlane := n.Machine.Role == spec.RoleControlPlane
	if files = append(files, file{"/run/windvane-kubeadm/config.yaml", 0o600, "---\n" + config}); isControlPlane {
		files = append(files, n.Keys.files()...)
	}
	return h.change(ctx, owner, script{frame: frameChange, name: "kubeadm", uses: []string{"etcdutl"}, variables: withFiles(variables{
		"arguments": arguments, "seeded": {strconv.FormatBool(seeded)}, "membership": n.Membership().words(),
		"stacked": {strconv.FormatBool(isControlPlane && n.Cluster.Etcd.External == nil)},
	}, files)})
}

// Leave undoes an init or a join, whole or half done. The host's etcd member must be gone first.
func (h *Host) Leave(ctx context.Context, owner Owner) error {
	return h.change(ctx, owner, script{frame: frameRelease, name: "leave"})
}

// UploadSettings gives the cluster the settings that a control plane has.
func (h *Host) UploadSettings(ctx context.Context, owner Owner) error {
	return h.change(ctx, owner, script{frame: frameChange, name: "settings"})
}
