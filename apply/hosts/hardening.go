package hosts

import (
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/windvane-dev/windvane/render/spec"
)

func (n Node) hardening() (parts []Part) {
	hardening := n.Cluster.Hardening
	if rules := n.allowLists(); len(rules) > 0 {
		parts = append(parts, newPart("firewall", rules, file{"/etc/windvane-node/firewall.nft", 0o644, fill("firewall.nft", rules)}, unit("windvane-firewall.service")))
	}
	if servers := hardening.TimeServers; len(servers) > 0 {
		parts = append(parts, newPart("time", servers,
			file{"/etc/systemd/timesyncd.conf.d/windvane.conf", 0o644, fill("timesyncd.conf", servers)}, file{"/etc/chrony/sources.d/windvane.sources", 0o644, fill("chrony.sources", servers)}))
	}
	if hardening.Syslog != nil {
		parts = append(parts, newPart("syslog", hardening.Syslog, file{"/etc/rsyslog.d/90-windvane.conf", 0o644, fill("rsyslog.conf", hardening.Syslog)}))
	}
	if len(hardening.Accounts) > 0 {
		parts = append(parts, accounts(hardening.Accounts))
	}
	if hardening.DisableIPv6 {
		parts = append(parts, newPart("ipv6", true, verbatim("/etc/sysctl.d/99-windvane-ipv6.conf", "ipv6.conf"), unit("windvane-ipv6.service")))
	}
	if hardening.DisableSnap {
		parts = append(parts, newPart("snap", true))
	}
	return parts
}

type allowList struct {
	Port int            `json:"port"`
	From []netip.Prefix `json:"from"`
}

func (n Node) allowLists() (lists []allowList) {
	add := func(port int, ranges []spec.Range) {
		list := allowList{Port: port}
		for _, r := range ranges {
			list.From = append(list.From, r.Prefix())
		}
		lists = append(lists, list)
	}
	if ranges := n.Cluster.Hardening.AllowSSH; ranges != nil {
		add(n.SSHPort, ranges)
	}
	if ranges := n.Cluster.Hardening.AllowAPI; ranges != nil {
		ranges = append(slices.Clone(ranges), n.Cluster.Network.Pods)
		for _, peer := range n.Peers {
			ranges = append(ranges, spec.Range(peer.Address))
		}
		if n.Machine.Role.IsNode() {
			add(spec.APIPort, ranges)
		}
		for _, port := range slices.DeleteFunc(n.Cluster.PortsOf(n.Machine.Pool), func(port spec.Forward) bool { return !port.IsAPI() }) {
			add(int(port.Port), ranges)
		}
	}
	return lists
}

func accounts(accounts map[string]spec.Account) Part {
	files := []file{{"/etc/windvane-node/sudoers", 0o644, ""}, {"/etc/sudoers.d/windvane", 0o440, fill("sudoers", struct{}{})}}
	for _, name := range slices.Sorted(maps.Keys(accounts)) {
		keys := file{"/etc/windvane-node/accounts/" + name, 0o644, ""}
		for _, key := range accounts[name].SSHKeys {
			keys.content += strings.TrimSpace(string(key)) + "\n"
		}
		if files = append(files, keys); accounts[name].Sudo {
			files[0].content += name + "\n"
		}
	}
	return newPart("accounts", accounts, files...)
}
