package reconcile

import (
	"context"
	"time"

	"github.com/windvane-dev/windvane/gitsource"
	"github.com/windvane-dev/windvane/reconcile/api"
	"github.com/windvane-dev/windvane/render/spec"
)

// poll hands the loop the head of the tracked branch, until ctx ends.
func (r *Reconciler) poll(ctx context.Context) {
	first, failures := true, 0
	for {
		commit, err := r.source.Fetch(ctx)
		if err == nil && commit.Branch() == r.options.StatusBranch {
			commit, err = nil, errSameBranch
		}
		var provisioned map[spec.UnitID]int
		if first && err == nil && r.branch != nil {
			if provisioned, err = r.branch.provisioned(ctx); err != nil {
				commit = nil
			}
		}
		if ctx.Err() != nil {
			return
		}
		r.metrics.CountGit("fetch", err)
		pause := r.options.Interval
		if failures++; err == nil {
			first, failures = false, 0
		} else {
			pause = backoff(failures, pause)
		}
		var last *gitsource.Commit
		if first && failures == 1 && !r.options.Once {
			last, _ = r.source.Last() // there is none on a first run
		}
		if r.inLoop(func() { r.fetched(commit, last, provisioned, err) }) != nil || r.options.Once {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

// fetched takes in one poll. If Git is down at the start, the daemon goes on from
// the commit that it was last at, provided that the store has seen it.
func (r *Reconciler) fetched(commit, last *gitsource.Commit, provisioned map[spec.UnitID]int, err error) {
	r.noteGit(&r.fetchErr, err, "the repo cannot be fetched; clusters stay at the last commit", "the repo can be fetched again")
	r.sources.polled = true
	if provisioned != nil {
		r.fleet.provisioned = provisioned
	}
	if last != nil && last.Revision() == r.fleet.history.Revision {
		commit = last
	}
	if commit == nil || commit == r.commit {
		// A key service that was down may be back.
		r.stale = r.stale || r.commit != nil && len(r.fleet.desired.Problems()) > 0
		return
	}
	r.log.Info("commit", "revision", commit.Revision())
	r.commit, r.stale = commit, true
	r.readTrailers(commit)
	r.render()
	for u := range r.fleet.units() {
		if u.Outcome.Phase == api.Failed {
			u.poked, u.failures = true, 0
		}
	}
}

// noteGit logs an outage when it starts, changes and ends.
func (r *Reconciler) noteGit(state *error, err error, down, up string) {
	if err != nil && errorText(*state) != err.Error() {
		r.log.Error(down, "error", err)
	} else if err == nil && *state != nil {
		r.log.Info(up)
	}
	*state = err
}

func errorText(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}
