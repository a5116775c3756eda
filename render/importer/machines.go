package importer

import (
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/windvane-dev/windvane/render/spec"
)

// testedVersion takes the place of a version that Windvane cannot build.
const testedVersion = "1.34.3"

var oldUbuntu = regexp.MustCompile(`(?i)ubuntu.*\b(18|20)[._]?04`)

// poolName leaves room for the number of a machine.
func poolName(written string, pools *value) string {
	name := label(written)
	return unique(strings.TrimRight(name[:min(len(name), 50)], "-"), pools.hasKey)
}

// version reads one such as v1.34 or v1.31.4+rke2r1.
func (j *job) version(written string, at spec.Position) *value {
	bare, _, _ := strings.Cut(strings.TrimPrefix(written, "v"), "+")
	if bare, _, _ = strings.Cut(bare, "-"); strings.Count(bare, ".") == 1 {
		bare += ".0"
	}
	switch err := spec.Version(bare).Check(); {
	case written == "":
		j.check(at, "no version of Kubernetes is given, so the cluster has %s", testedVersion)
	case err != nil:
		j.leftOut(at, "the version of Kubernetes: %v. The cluster has %s", err, testedVersion)
	default:
		return text(bare)
	}
	return text(testedVersion)
}

// freeRange returns the first of some ranges that overlaps none that are taken.
func freeRange(taken []netip.Prefix, candidates ...string) string {
	return candidates[max(0, slices.IndexFunc(candidates, func(candidate string) bool {
		return !slices.ContainsFunc(taken, spec.Range(candidate).Prefix().Overlaps)
	}))]
}

// clusterRanges moves the pods and the services, if the default ranges are taken.
func clusterRanges(network *value, taken []netip.Prefix) {
	for _, choice := range [][]string{{"pods", "10.244.0.0/16", "172.28.0.0/16", "100.80.0.0/16"}, {"services", "10.96.0.0/12", "172.29.0.0/16", "100.81.0.0/16"}} {
		if free := freeRange(taken, choice[1:]...); free != choice[1] {
			network.set(choice[0], text(free))
		}
	}
}

// validMarks returns those of a node's labels, or annotations, that Kubernetes takes.
func (j *job) validMarks(marks *value, at spec.Position, areLabels bool) *value {
	valid := newMap()
	for key, item := range marks.fields() {
		err := spec.Annotations{key: ""}.Check()
		if areLabels {
			err = spec.Labels{key: item.text}.Check()
		}
		if err != nil {
			j.leftOut(at, "%v", err)
		} else {
			valid.put(key, item)
		}
	}
	return valid.orNil()
}

func (j *job) addTaint(pool *value, taint spec.Taint, at spec.Position) {
	same := func(other *value) bool { return other.peek("key") == taint.Key && other.peek("effect") == taint.Effect }
	switch err := taint.Check(); {
	case taint.Key == "" || taint.Effect == "":
		j.leftOut(at, "a taint needs a key and an effect. Add it to the pool by hand")
	case err != nil:
		j.leftOut(at, "a taint: %v", err)
	case !slices.ContainsFunc(pool.list("taints"), same):
		pool.push("taints", newMap().set("key", text(taint.Key)).set("value", text(taint.Value)).set("effect", text(taint.Effect)))
	}
}

// keepControlPlaneTaint is for a pool with taints, since those replace the usual one.
func (j *job) keepControlPlaneTaint(pool *value) {
	if pool.peek("role") == string(spec.RoleControlPlane) && pool.get("taints") != nil {
		j.addTaint(pool, spec.Taint{Key: "node-role.kubernetes.io/control-plane", Effect: "NoSchedule"}, pool.at)
	}
}

func (j *job) catalogApp(name string, clusters []string, settings *value) {
	if len(clusters) > 0 {
		j.define("addons", "App", name, newMap().set("clusters", texts(clusters...)).set("catalog.name", text(name)).set("catalog.settings", settings.orNil()))
	}
}
