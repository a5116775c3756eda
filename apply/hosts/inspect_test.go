package hosts

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/windvane-dev/windvane/render/spec"
)

const inspection = `Last login: never
fact os debian 12
fact arch x86_64
fact cpus 2
fact memory-kib 2097152
fact clock 1000
fact connection 198.51.100.7 40000 ::ffff:192.0.2.2 22
fact address 192.0.2.2 1500
fact mesh-key AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=
fact owner ID prod
fact joined web-1 worker 192.0.2.2
fact part kubelet drifted 1a2b
fact part kubelet copy sound 3c4d
fact part kubelet.old sound 3c4d
fact part mesh begun
fact end
`

func TestAHostsAnswerIsRead(t *testing.T) {
	facts, err := parseFacts(inspection, time.Unix(900, 0), time.Unix(901, 0))
	require.NoError(t, err)
	own := netip.MustParseAddr("192.0.2.2")
	assert.Equal(t, Facts{
		OS: "debian 12", Arch: "x86_64", CPUs: 2, MemoryMiB: 2048, Skew: 99 * time.Second, From: netip.MustParseAddr("198.51.100.7"), At: netip.AddrPortFrom(own, 22),
		Addresses: []netip.Addr{own}, MTUs: map[netip.Addr]int{own: 1500}, MeshKey: strings.Repeat("A", 43) + "=",
		Owner: Owner{"ID", "prod"}, Membership: Membership{"web-1", spec.RoleWorker, "192.0.2.2"}, Parts: map[string]PartState{"kubelet": {"1a2b", true}, "mesh": {}},
	}, facts)
}

func TestAnAnswerThatIsCutShortOrHugeIsNotTakenForAFreeHost(t *testing.T) {
	var parts strings.Builder
	for i := range 2 * mostParts {
		fmt.Fprintf(&parts, "fact part p%d begun\n", i)
	}
	for _, output := range []string{strings.TrimSuffix(inspection, "fact end\n"), "fact owner " + strings.Repeat("x", longestFact) + "\nfact end\n", parts.String() + "fact end\n"} {
		_, err := parseFacts(output, time.Time{}, time.Time{})
		assert.Error(t, err)
	}
}

func FuzzWhatOneHostSaysIsOneWordInTheFilesOfAnother(f *testing.F) {
	for _, seed := range []string{
		inspection, "fact mesh-key AAAAAAAAAAAAAAAAAAAA\rAAAAAAAAAAAAAAAAAAAAAAA=", "fact connection ::1%a 1 2001:db8::1%$(x) 99999",
		"fact part", "fact part ../.. sound x", "fact clock 99999999999999999999", "fact certificate LS0tLS1CRUdJTg==", "fact os \xff",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, output string) {
		facts, err := parseFacts(output+"\nfact end\n", time.Unix(0, 0), time.Unix(1, 0))
		if err != nil {
			return
		}
		require.Regexp(t, `^([A-Za-z0-9+/]{43}=)?$`, facts.MeshKey)
		require.Empty(t, facts.At.Addr().Zone()+facts.From.Zone())
		require.GreaterOrEqual(t, facts.Skew, time.Duration(0))
		for name := range facts.Parts {
			require.Regexp(t, `^[-a-z0-9]+$`, name)
		}
	})
}
