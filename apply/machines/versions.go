package machines

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/windvane-dev/windvane/apply"
	"github.com/windvane-dev/windvane/render/spec"
)

func newest(versions ...spec.Version) spec.Version {
	return slices.MaxFunc(versions, spec.Version.Compare)
}

// takeVersions keeps a store that is older than an upgrade from undoing it.
func (s situation) takeVersions() {
	r := s.record
	for name, m := range r.Machines {
		seen := s.holder(r, name)
		if !r.holds(seen, name) {
			continue
		}
		if m.Version = newest(m.Version, s.kubeletOf(name)); m.isControlPlane() {
			r.Fixed.Version = newest(r.Fixed.Version, m.Version, seen.facts.Plane)
		}
	}
}

func (s situation) kubeletOf(name string) spec.Version {
	if node := s.nodes[name]; node != nil {
		return spec.Version(strings.TrimPrefix(node.Status.NodeInfo.KubeletVersion, "v"))
	}
	return ""
}

// versionOf is the one that a machine's parts are for. One that joins gets the cluster's.
func (s situation) versionOf(name string) spec.Version {
	if !s.founded(s.record) {
		return s.desired.Version
	}
	return cmp.Or(cmp.Or(s.record.Machines[name], &machine{}).Version, s.kubeletOf(name), s.record.Fixed.Version)
}

// planeOf is the version of a control plane's pods, which are upgraded before any kubelet.
func (s situation) planeOf(name string) spec.Version {
	if seen := s.holder(s.record, name); s.record.holds(seen, name) {
		return newest(s.versionOf(name), seen.facts.Plane)
	}
	return s.versionOf(name)
}

// serverOf is ahead of planeOf where an upgrade has got half way.
func (s situation) serverOf(name string) spec.Version {
	if seen := s.holder(s.record, name); s.record.holds(seen, name) {
		return newest(s.planeOf(name), seen.facts.APIServer)
	}
	return s.planeOf(name)
}

// lags reports whether a machine has some of an upgrade ahead of it.
func (s situation) lags(name string) bool {
	m := s.record.Machines[name]
	return m != nil && m.Joined && m.Role.IsNode() && (m.Upgrading || s.versionOf(name).Compare(s.desired.Version) < 0)
}

// checkVersion refuses what kubeadm does not support.
func (s situation) checkVersion() error {
	is, wanted := s.record.Fixed.Version, s.desired.Version
	behind := slices.IndexFunc(s.record.names(), func(name string) bool { return s.lags(name) && s.versionOf(name).Compare(is) < 0 })
	running := is
	for _, name := range s.record.controlPlanes() {
		running = newest(running, s.serverOf(name))
	}
	switch {
	case wanted.Compare(running) < 0:
		return fmt.Errorf("spec.build.version is %s, and the cluster has %s, which cannot be downgraded. Put it back, or also set etcd.restoreFrom to a snapshot from before the upgrade", wanted, running)
	case wanted.Minor() > is.Minor()+1:
		return fmt.Errorf("spec.build.version is %s, and the cluster has %s. No minor version can be skipped: upgrade to 1.%d first", wanted, is, is.Minor()+1)
	case wanted.Minor() > is.Minor() && behind >= 0:
		return fmt.Errorf("spec.build.version is %s, and %s has yet to be upgraded to %s. Put that back until it is done", wanted, s.record.names()[behind], is)
	}
	return nil
}

func (s situation) upgradeStep() (step apply.Step, needed bool) {
	is, wanted := s.record.Fixed.Version, s.desired.Version
	step = apply.Step{Address: "kubernetes", Action: apply.Update, Identity: string(wanted), Reason: "the control planes, CoreDNS and kube-proxy are upgraded"}
	if is != wanted {
		step.Diff = fmt.Sprintf("-version: %s\n+version: %s\n", is, wanted)
	}
	if !s.record.Fixed.ExternalEtcd {
		step.Reason = "a snapshot of etcd is taken. Then etcd, " + step.Reason
	}
	return step, is.Compare(wanted) < 0 || s.record.Addons != wanted
}

// nextUpgrades names the nodes whose kubelets may be upgraded now, side by side, or else what they wait for.
// A control plane goes alone. One that is out of service already costs nothing more.
func (s situation) nextUpgrades(isSound func(name string) bool) (names []string, wait string) {
	isOut := func(name string) bool {
		m, node := s.record.Machines[name], s.nodes[name]
		return m.Upgrading || node == nil || !isReady(node) && !s.awaitsNetwork(node)
	}
	for _, role := range []spec.Role{spec.RoleControlPlane, spec.RoleWorker} {
		all := slices.DeleteFunc(s.record.names(), func(name string) bool {
			m := s.record.Machines[name]
			return m.Role != role || !m.Joined || m.Leaving
		})
		room, out := 1, slices.DeleteFunc(slices.Clone(all), func(name string) bool { return !isOut(name) })
		if role == spec.RoleWorker {
			room = max(1, int(s.desired.Rollout.MaxUnavailable))
		}
		due := slices.DeleteFunc(all, func(name string) bool { return !s.lags(name) })
		for _, name := range slices.DeleteFunc(slices.Clone(due), func(name string) bool { return !isSound(name) }) {
			if isOut(name) && len(names) < room {
				names = append(names, name)
			} else if !isOut(name) && len(out) < room {
				names, out = append(names, name), append(out, name)
			}
		}
		if len(due) > 0 && len(names) == 0 {
			return nil, append(out, due...)[0]
		} else if len(due) > 0 {
			return names, ""
		}
	}
	return nil, ""
}
