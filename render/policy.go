package render

import (
	"slices"
	"strings"

	"github.com/windvane-dev/windvane/render/internal/node"
	"github.com/windvane-dev/windvane/render/spec"
)

// checkPolicy judges what only a Cluster with its Profiles merged in can tell.
func (s *scope) checkPolicy(policy spec.Policy, resolved *node.Node) {
	if follow := resolved.Get("follow"); policy.Follow != nil && (len(follow.Names()) != 1 || *policy.Follow == spec.Follow{} && !s.failed()) {
		s.problemf(resolved.Where("follow"), "follow needs exactly one of tag, branch and semver. Set an inherited one to null")
	}
	for _, window := range resolved.Get("windows").Elements() {
		if window.Get("cron").String() == "" || window.Get("duration").Absent() {
			s.problemf(window.At, `a window needs a cron and a duration, such as {cron: "0 9 * * 1-4", duration: 8h}`)
		}
	}
	if policy.After != nil {
		s.checkAfter(*policy.After, resolved.Where("after"))
	}
}

func (s *scope) checkAfter(after spec.After, at spec.Position) {
	if len(after.Clusters) == 0 {
		s.problemf(at, "after needs clusters, such as {clusters: [staging], soak: 10m}")
	}
	var apps []string
	for _, name := range after.Clusters {
		upstream := s.pass.clusters[name]
		if upstream == nil {
			s.problemf(at, "unknown Cluster %q%s", name, s.pass.suggest("Cluster", name))
			continue
		}
		if circle := s.pass.pathByAfter(upstream, s.cluster, map[*cluster]bool{}); circle != nil {
			s.problemf(at, "these clusters come after each other in a circle: %s. Remove one link", s.cluster.Name+" -> "+strings.Join(circle, " -> "))
		}
		for app := range upstream.apps {
			apps = append(apps, app)
		}
		if len(after.Apps) > 0 && !slices.ContainsFunc(after.Apps, func(app string) bool { return upstream.apps[app] != nil }) {
			s.problemf(at, "cluster %s has none of the apps to wait on. Correct after.apps, or take it out of after.clusters", name)
		}
	}
	for _, app := range after.Apps {
		if !slices.Contains(apps, app) {
			s.problemf(at, "none of after.clusters has an app %q%s", app, spec.Suggest(app, apps))
		}
	}
}

// pathByAfter returns the names along which one cluster comes after another, or nil.
func (p *pass) pathByAfter(from, to *cluster, seen map[*cluster]bool) []string {
	if from == to {
		return []string{to.Name}
	}
	if from == nil || seen[from] {
		return nil
	}
	seen[from] = true
	trial := &scope{pass: p, cluster: from, unit: &spec.Unit{}}
	for name := range trial.substitute(from.spec.Get("after", "clusters")).Scalars() {
		if found := p.pathByAfter(p.clusters[name.Text], to, seen); found != nil {
			return append([]string{from.Name}, found...)
		}
	}
	return nil
}
