package hosts

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/BurntSushi/toml"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/windvane-dev/windvane/render/spec"
)

func TestKubeadmIsGivenNoCheckToIgnoreBesideAll(t *testing.T) {
	ignoring := func(checks string) []string {
		return kubeadmArguments([]byte(`{"nodeRegistration": {"ignorePreflightErrors": [`+checks+`]}}`), "join")
	}
	assert.Equal(t, []string{"join", "--ignore-preflight-errors", "DirAvailable--var-lib-etcd"}, ignoring(`"Mem"`))
	assert.Equal(t, []string{"join"}, ignoring(`"All"`))
}

func TestTwoTargetsNeverHaveOneID(t *testing.T) {
	var port forward
	// These two have the same CRC-32.
	port.add(Peer{Name: "plumless"})
	port.add(Peer{Name: "buckeroo"})
	assert.Equal(t, port.Targets[0].ID+1, port.Targets[1].ID)
}

func FuzzAPatchLeavesKubeadmItsThreeDocuments(f *testing.F) {
	for _, seed := range []string{
		`{}`, `null`, `{"apiServer": {"extraArgs": [{"name": "a", "value": "one\n---\nkind: Other"}], "certSANs": "no list"}}`, `{"apiServer": null, "networking": []}`,
		`{"etcd": {"local": {"extraArgs": [{"name": "snapshot-count", "value": "x"}]}}}`, `{"networking": {"dnsDomain": "a'b"}}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, patch []byte) {
		if json.Unmarshal(patch, new(map[string]json.RawMessage)) != nil {
			return
		}
		cluster := &spec.DesiredMachines{}
		cluster.Hardening.EncryptSecrets, cluster.Patches.Kubeadm = new(true), spec.KubeadmPatches{Cluster: patch, Init: patch, KubeProxy: patch}
		documents := strings.Split(Node{Cluster: cluster}.initConfig(nil), "\n---\n")
		require.Len(t, documents, 3)
		for _, text := range documents {
			require.True(t, json.Valid([]byte(text)), text)
		}
		require.NoError(t, spec.Address(DNSDomain(cluster)).Check())
	})
}

func FuzzAPatchLeavesContainerdAFileThatItCanRead(f *testing.F) {
	for _, seed := range []string{
		"", "version = 3", "plugins = 1", "[plugins.'io.containerd.grpc.v1.cri']\ncni.conf_dir = \"a\\nb\"", "[[extraArgs]]\na = 1979-05-27", "a = [1, 'two', {b = []}]",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, patch string) {
		if spec.TOML(patch).Check() != nil {
			return
		}
		var config document
		_, err := toml.Decode(containerdConfig([]spec.TOML{spec.TOML(patch)}), &config)
		require.NoError(t, err)
		require.Contains(t, config, "plugins")
	})
}
