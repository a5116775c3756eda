package machines

import (
	"encoding/base64"
	"net/url"
	"slices"
	"strings"

	"github.com/windvane-dev/windvane/render/spec"
	"github.com/windvane-dev/windvane/secrets"
)

// newMask has the definition's secrets, and those that it does not list: the keys that hosts are
// given, the password within a URL, and what the record has from an earlier definition.
func (p *Plan) newMask() *secrets.Mask {
	keys := p.record.Keys
	hidden := []string{keys.CA.Key, keys.FrontProxy.Key, keys.Etcd.Key, keys.ServiceAccount, base64.StdEncoding.EncodeToString(keys.Encryption)}
	if desired := p.cluster.Desired; desired != nil {
		for _, address := range []spec.URL{desired.Proxy.URL, desired.Mirror.Binaries} {
			if parsed, err := url.Parse(string(address)); err == nil {
				password, _ := parsed.User.Password()
				hidden = append(hidden, password)
			}
		}
	}
	for _, machines := range []map[string]*machine{p.record.Machines, p.record.Gone} {
		for _, m := range machines {
			hidden = append(hidden, m.Secrets...)
		}
	}
	return secrets.NewMask(p.cluster.Secrets, hidden)
}

// takeSecrets notes those that are in what is shown of a machine. It is shown for longer than it is defined.
func (m *machine) takeSecrets(all []string) {
	shown := strings.Join([]string{m.Target.Login.User, m.Target.Endpoint(), m.Address, m.Front, m.Public}, "\n")
	m.Secrets = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(all))), func(secret string) bool { return !strings.Contains(shown, strings.TrimSpace(secret)) })
}
