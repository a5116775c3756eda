package hosts

import (
	"crypto/ed25519"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"github.com/windvane-dev/windvane/render/spec"
)

// answering is a host that runs nothing. It gives each command's input to answer, which returns the exit status.
func answering(t *testing.T, answer func(input string, stdout, stderr io.Writer) uint32) *Host {
	signer, err := ssh.NewSignerFromKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
	require.NoError(t, err)
	config := &ssh.ServerConfig{NoClientAuth: true}
	config.AddHostKey(signer)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	go func() {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		_, sessions, requests, err := ssh.NewServerConn(conn, config)
		if err != nil {
			return
		}
		go ssh.DiscardRequests(requests)
		for offered := range sessions {
			session, commands, _ := offered.Accept()
			_ = (<-commands).Reply(true, nil)
			input, _ := io.ReadAll(session)
			_, _ = session.SendRequest("exit-status", false, ssh.Marshal(struct{ Status uint32 }{answer(string(input), session, session.Stderr())}))
			_ = session.Close()
		}
	}()
	pool := &Pool{}
	t.Cleanup(func() {
		pool.Close()
		_ = listener.Close()
	})
	return pool.Host(Target{Login: spec.Login{Address: "127.0.0.1", Port: spec.Port(listener.Addr().(*net.TCPAddr).Port), User: "admin"}})
}

func saying(t *testing.T, status uint32, printed, complained string) *Host {
	return answering(t, func(_ string, stdout, stderr io.Writer) uint32 {
		_, _ = io.WriteString(stdout, printed)
		_, _ = io.WriteString(stderr, complained)
		return status
	})
}

func TestAHostThatPrintsWithoutEndIsCutOff(t *testing.T) {
	for stream := range 2 {
		host := answering(t, func(_ string, stdout, stderr io.Writer) uint32 {
			for {
				if _, err := []io.Writer{stdout, stderr}[stream].Write(make([]byte, 1<<15)); err != nil {
					return 0
				}
			}
		})
		assert.ErrorContains(t, host.Leave(t.Context(), Owner{}), "it has printed more than 4 MiB")
	}
}

func TestEachWayThatAScriptEndsHasItsMessage(t *testing.T) {
	for want, host := range map[string]*Host{
		"no space left on device":                                     saying(t, exitScript, "", "no space left on device\n"),
		"(a line of 100000 bytes)\nthe reason":                        saying(t, exitScript, "", strings.Repeat("x", 100000)+"\nthe reason"),
		"admin cannot run bash as root: sudo: a password is required": saying(t, 1, "", "sudo: a password is required\n"),
		"the SSH session broke off":                                   saying(t, 137, "", ""),
		"the login ran something else than it was given: Goodbye":     saying(t, 0, "Goodbye\n", ""),
	} {
		_, err := host.Inspect(t.Context())
		assert.ErrorContains(t, err, want)
	}
	facts, err := saying(t, 0, "Welcome\nfact os debian 12\nfact end\n", "a warning").Inspect(t.Context())
	require.NoError(t, err)
	assert.Equal(t, "debian 12", facts.OS)
}

func TestASnapshotReachesAHostOrTheErrorSaysWhy(t *testing.T) {
	host := answering(t, func(input string, _, stderr io.Writer) uint32 {
		if input == "small" {
			return 0
		}
		_, _ = io.WriteString(stderr, "cat: write error: No space left on device")
		return 1
	})
	require.NoError(t, host.Seed(t.Context(), strings.NewReader("small")))
	assert.EqualError(t, host.Seed(t.Context(), strings.NewReader("large")), "copy the snapshot: exit status 1. cat: write error: No space left on device")
}

func TestARestoreIsCheckedWithTheVersionAndTheImageThatItWillHave(t *testing.T) {
	cluster := &spec.DesiredMachines{}
	cluster.Version, cluster.Mirror.Binaries, cluster.Hardening.EncryptSecrets = "1.34.1", "https://mirror", new(true)
	cluster.Patches.Kubeadm.Cluster = []byte(`{"etcd": {"local": {"imageTag": "3.6.5-0"}}}`)
	host := answering(t, func(input string, _, _ io.Writer) uint32 {
		for _, want := range []string{"release=( 'https://mirror/v1.34.1')", `"kubernetesVersion":"v1.34.1"`, `"imageTag":"3.6.5-0"`} {
			assert.Contains(t, input, want)
		}
		return 0
	})
	assert.NoError(t, host.CanRestore(t.Context(), Owner{}, cluster, Membership{"cp-1", spec.RoleControlPlane, "192.0.2.1"}))
}

func TestNoHalfOfAJoinsTokenIsInItsError(t *testing.T) {
	host := saying(t, exitScript, "", `token "abcdef.0123456789abcdef" with the secret 0123456789abcdef`)
	assert.EqualError(t, host.Join(t.Context(), Owner{}, Node{Cluster: &spec.DesiredMachines{}, Machine: worker}, "abcdef.0123456789abcdef"), `token "***" with the secret ***`)
}
