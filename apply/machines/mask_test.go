package machines

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/windvane-dev/windvane/render/spec"
)

func TestWhatAHostSaysOfItsKeysAndPasswordsIsMasked(t *testing.T) {
	w := newWorld(on(1, "c"))
	w.desired.Proxy.URL, w.desired.Mirror.Binaries = "http://rack:open%20sesame@proxy:3128", "https://rack:p@ssword@mirror/release"
	p, err := open(Cluster{Store: newSimulatedStore(t), ID: "prod", Desired: w.desired})
	require.NoError(t, err)
	w.desired.Etcd.Snapshots.Keep, p.first = new(spec.Size(8)), true
	require.NoError(t, p.noteMembers(t.Context()))

	keys, line := p.record.Keys, func(text string) string { return strings.Split(text, "\n")[2] }
	for _, secret := range []string{
		line(keys.CA.Key), line(keys.FrontProxy.Key), line(keys.Etcd.Key), line(keys.ServiceAccount), base64.StdEncoding.EncodeToString(keys.Encryption), "open sesame", "p@ssword",
	} {
		assert.Equal(t, "bad value: ***", p.mask.Text("bad value: "+secret))
	}
}

func TestAnAddressFromASecretStaysMaskedWhileItsMachineLeaves(t *testing.T) {
	w, s := newWorld(on(1, "c"), on(2, "w")), newSimulatedStore(t)
	p, err := open(Cluster{Store: s, ID: "prod", Desired: w.desired, Secrets: []string{at(2), "of no machine"}})
	require.NoError(t, err)
	p.seen = w.situation().survey
	require.NoError(t, p.update(func() { p.enlist(w.desired.Machines[1]) }))
	assert.Equal(t, []string{at(2)}, p.record.Machines["w"].Secrets)

	p, err = open(Cluster{Store: s, ID: "prod"})
	require.NoError(t, err)
	p.steps = destroySteps(p.record, w.situation().survey)
	assert.Contains(t, p.Steps()[0].Diff, "-ssh: root@***:22\n")
}
