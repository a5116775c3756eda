package reconcile

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/windvane-dev/windvane/apply/store"
	"github.com/windvane-dev/windvane/gitsource"
	"github.com/windvane-dev/windvane/reconcile/api"
	"github.com/windvane-dev/windvane/render/spec"
)

const provisionedKey = "provisioned"

// provisioned is how many resources each stack had, and how many machines each cluster rented, that the store
// does not know of. It comes from the status branch, as a daemon whose store is lost has left it. The next
// push may replace that before a unit has taken its count over, so until then the store keeps it.
type provisioned map[spec.UnitID]int

type provision struct {
	Cluster string    `json:"cluster"`
	Kind    spec.Kind `json:"kind"`
	Name    string    `json:"name"`
	Count   int       `json:"count"`
}

func loadProvisioned(s *store.Store) (provisioned, error) {
	record, err := store.Get[[]provision](s, provisionedKey)
	counts := provisioned{}
	for _, p := range record {
		counts[spec.UnitID{Cluster: p.Cluster, Kind: p.Kind, Name: p.Name}] = p.Count
	}
	return counts, err
}

func (counts provisioned) record() (record []provision) {
	for _, id := range slices.SortedFunc(maps.Keys(counts), func(a, b spec.UnitID) int { return strings.Compare(a.String(), b.String()) }) {
		record = append(record, provision{id.Cluster, id.Kind, id.Name, counts[id]})
	}
	return record
}

// readProvisioned reads the store last, as another replica fills that before it pushes status.
func (r *Reconciler) readProvisioned(ctx context.Context) (provisioned, error) {
	clusters, err := r.branch.read(ctx)
	if err != nil {
		return nil, err
	}
	counts, err := loadProvisioned(r.planner.store)
	for _, cluster := range clusters {
		for name, stack := range cluster.Stacks {
			id := spec.UnitID{Cluster: cluster.Name, Kind: spec.KindStack, Name: name}
			counts[id] = max(counts[id], stack.Resources)
		}
		id, rented := spec.UnitID{Cluster: cluster.Name, Kind: spec.KindMachines}, 0
		for _, node := range cluster.Nodes {
			if node.Provider != "" {
				rented++
			}
		}
		counts[id] = max(counts[id], rented)
	}
	return counts, err
}

func (f *fleet) takeProvisioned(counts provisioned) {
	maps.DeleteFunc(counts, func(id spec.UnitID, count int) bool { return count == 0 || f.unit(id) != nil })
	f.provisioned = counts
}

// read returns the clusters as the branch has them.
func (b *statusBranch) read(ctx context.Context) (clusters []api.Cluster, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	commit, err := b.mirror.Fetch(ctx)
	if errors.Is(err, gitsource.ErrNoBranch) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	files, err := fs.ReadDir(commit, "status")
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, file := range files {
		if !strings.HasSuffix(file.Name(), ".yaml") || !file.Type().IsRegular() {
			continue
		}
		text, err := fs.ReadFile(commit, "status/"+file.Name())
		if err != nil {
			return nil, err
		}
		var cluster api.Cluster
		_ = yaml.Unmarshal(text, &cluster) // a file that is not a status tells nothing
		clusters = append(clusters, cluster)
	}
	return clusters, nil
}
