//go:build slow

package test

import (
	"encoding/base64"
	"regexp"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// noteArguments has each host write down the arguments of its processes, and any token that it joins with.
func (r *rack) noteArguments() {
	for host := range r.hosts {
		r.run(host, `cat >/root/note.sh <<'END'
while sleep 0.2; do
  cat /proc/[0-9]*/cmdline >>/root/arguments
  cat /run/*/discovery.yaml >>/root/tokens
done 2>/dev/null
END
systemd-run --quiet --unit noter bash /root/note.sh`)
	}
}

// requireKeysHidden looks for a cluster's keys and tokens, and for more, in all that Windvane has shown
// or stored, and in what the hosts have logged and noted.
func (r *rack) requireKeysHidden(controlPlane string, keys []string, values ...string) {
	r.Helper()
	for _, name := range []string{"ca", "front-proxy-ca", "etcd/ca", "sa"} {
		keys = append(keys, r.run(controlPlane, "cat /etc/kubernetes/pki/"+name+".key"))
	}
	for _, key := range keys {
		// These are the first line after the header, and as much of the form in which a script has the file.
		values = append(values, strings.Split(key, "\n")[1], base64.StdEncoding.EncodeToString([]byte(key))[48:112])
	}
	find := func(host, pattern, file string) (found []string) {
		for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(r.run(host, "sort --unique "+file), -1) {
			found = append(found, match[1])
		}
		return found
	}
	encryption := find(controlPlane, `secret: "(.+?)"`, "/etc/windvane-node/encryption/config.yaml")
	var tokens []string
	for host := range r.hosts {
		r.run(host, "systemctl stop noter")
		tokens = append(tokens, find(host, `token: "\w+\.(\w+)"`, "/root/tokens")...)
	}
	require.Len(r, encryption, 1)
	require.NotEmpty(r, tokens)
	values = append(append(values, encryption...), tokens...)

	r.windvane(0, "logs", r.name, "--machines")
	r.windvane(0, "history", r.name)
	r.windvane(0, "status", r.name)
	r.requireHidden(values...)
	for host := range r.hosts {
		for place, script := range map[string]string{
			"the arguments of a process": "cat /root/arguments", "the journal": "journalctl --all --output cat --no-pager", "a log": "find /var/log -type f -name '*.log' -exec cat {} + || true",
		} {
			text := r.run(host, script)
			for _, value := range values {
				assert.False(r, strings.Contains(text, value), "%s is in %s on %s", value, place, host)
			}
		}
	}
}
