package machines

import (
	"context"
	"time"

	"github.com/windvane-dev/windvane/apply/machines/internal/pools"
)

const (
	tendInterval = 10 * time.Second
	// snapshotPause follows one that has failed.
	snapshotPause = 5 * time.Minute
)

// Tend takes a built cluster's snapshots when they are due, whatever becomes of its plans. It calls changed
// after each, and when an autoscaler has given another replica a new size. It returns when ctx ends.
func Tend(ctx context.Context, cluster Cluster, changed func()) {
	var sizes string
	var failed time.Time
	for {
		if scales, err := pools.Scales(cluster.Store, cluster.ID); err == nil {
			was := sizes
			if sizes = asJSON(scales); was != "" && was != sizes {
				changed()
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(tendInterval):
		}
		p, err := open(cluster)
		if due := p.snapshotDue(); err == nil && !due.IsZero() && time.Now().After(due) && time.Since(failed) > snapshotPause {
			p.surveyControlPlanes(ctx)
			if err = p.takeSnapshot(ctx, p.nextSnapshot()); err == nil {
				changed()
			} else if ctx.Err() == nil {
				failed = time.Now()
				p.logf("%v", err)
			}
		}
		p.Discard()
	}
}

// surveyControlPlanes goes by the record alone.
func (p *Plan) surveyControlPlanes(ctx context.Context) {
	p.seen.former = map[string]*sighting{}
	var all []*sighting
	for _, name := range p.record.controlPlanes() {
		p.seen.former[name] = p.sightFormer(p.record.Machines[name])
		all = append(all, p.seen.former[name])
	}
	p.inspect(ctx, all)
}
