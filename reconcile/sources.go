package reconcile

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/windvane-dev/windvane/render/spec"
	"github.com/windvane-dev/windvane/secrets"
)

// sourceLife is how long the cache keeps a source that no commit or plan uses.
const sourceLife = 24 * time.Hour

// sourceFetches is the state of fetching charts and other repos, beside the loop.
type sourceFetches struct {
	underWay map[spec.Source]bool
	// changed is set after a render, and polled after a poll.
	changed, polled bool
	swept           time.Time
}

// fetchSources gets the sources that are newly wanted and, after a poll, again
// those that float or have failed.
func (r *Reconciler) fetchSources(ctx context.Context) {
	s, f := &r.sources, r.fleet
	if f.desired == nil || !s.changed && !s.polled {
		return
	}
	maps.DeleteFunc(f.sources, func(source spec.Source, _ spec.Fetched) bool { return !slices.Contains(f.desired.Sources, source) })
	for _, source := range f.desired.Sources {
		previous, known := f.sources[source]
		if s.underWay[source] || known && (!s.polled || !previous.Floating && previous.Err == nil) {
			continue
		}
		s.underWay[source] = true
		r.running++
		go func() {
			fetched := r.planner.fetcher.Fetch(ctx, source, previous)
			r.events <- func() {
				r.running--
				if delete(s.underWay, source); ctx.Err() == nil {
					r.fetchedSource(source, fetched)
				}
			}
		}()
	}
	// A source that is only known once another is at hand must not be swept before.
	if time.Since(s.swept) > time.Hour && len(f.sources) == len(f.desired.Sources) && len(f.desired.Problems()) == 0 {
		r.planner.fetcher.Sweep(f.sources, sourceLife)
		s.swept = time.Now()
	}
	s.changed, s.polled = false, false
}

func (r *Reconciler) fetchedSource(source spec.Source, fetched spec.Fetched) {
	previous, known := r.fleet.sources[source]
	r.fleet.sources[source] = fetched
	r.metrics.CountSource(string(source.Kind), fetched.Err)
	r.stale = r.stale || !known || previous.Revision != fetched.Revision || fetched.Revision == ""
	if fetched.Err != nil && fetched.Revision != "" && previous.Err == nil {
		var values [][]string
		for u := range r.fleet.units() {
			if u.desired != nil {
				values = append(values, u.desired.Secrets)
			}
		}
		r.log.Warn("a source cannot be fetched; its apps stay at the last revision", "revision", fetched.Revision, "error", secrets.NewMask(values...).Error(fetched.Err))
	}
}
