package kubeclient

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func kubeconfig(cluster, user string) string {
	return `{clusters: [{name: c, cluster: {server: "https://127.0.0.1:1", ` + cluster + `}}], users: [{name: u, user: {` + user + `}}], contexts: [{name: c, context: {cluster: c, user: u}}]}`
}

// Making a client sends no request.
func FuzzAKubeconfigFromTheRepoNamesNoFileAndNoCommand(f *testing.F) {
	for _, user := range []string{"token: t", "tokenFile: token", "client-key: key", "client-certificate: cert", "auth-provider: {name: oidc}", "exec: {command: plugin}", "client-key-data: eA=="} {
		f.Add(kubeconfig("", user))
	}
	for _, seed := range []string{kubeconfig("certificate-authority: ca", ""), "contexts: [{name: c}]", "contexts: [null]", "current-context: c", "["} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if c, err := FromKubeconfig(text, nil); err == nil {
			require.Empty(t, c.config.CAFile+c.config.CertFile+c.config.KeyFile+c.config.BearerTokenFile)
			require.Nil(t, c.config.ExecProvider)
			require.Nil(t, c.config.AuthProvider)
		} else {
			require.NotErrorIs(t, err, os.ErrNotExist)
		}
	})
}

func TestAClientIsOutdatedOnlyByAChangeOfItsOwnContext(t *testing.T) {
	file, first := filepath.Join(t.TempDir(), "config"), kubeconfig("", "token: first")
	t.Setenv("KUBECONFIG", file)
	require.NoError(t, os.WriteFile(file, []byte(first), 0o600))
	c, err := FromContext("c")
	require.NoError(t, err)

	for text, outdated := range map[string]bool{
		first: false, "": false, first[:50]: false,
		strings.Replace(first, "contexts: [", "current-context: other, contexts: [{name: other, context: {cluster: c}}, ", 1): false,
		kubeconfig("", "token: second"):                         true,
		strings.Replace(first, "127.0.0.1:1", "127.0.0.1:2", 1): true,
	} {
		require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
		assert.Equal(t, outdated, c.Outdated(), text)
	}
}
