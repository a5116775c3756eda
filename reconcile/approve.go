package reconcile

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/windvane-dev/windvane/reconcile/api"
	"github.com/windvane-dev/windvane/reconcile/internal/review"
)

// The ways to approve.
const (
	byReview  = "review"
	byAPI     = "api"
	byTrailer = "trailer"
)

// keptReleased bounds the approved steps that a unit remembers.
const keptReleased = 1000

func (r *Reconciler) approvesBy(way string) bool { return slices.Contains(r.options.ApproveBy, way) }

// matchReviews releases each hold whose steps are those that merged pull requests
// were approved for. A cluster that is promoted later may get several of these at
// once, or one whose plan also had the steps of another, which are done by now.
func (r *Reconciler) matchReviews() {
	if r.outside.reviews == nil || r.fleet.desired == nil {
		return
	}
	grants := r.outside.reviews.Grants()
	for _, c := range r.fleet.clusters {
		if !c.owned() {
			continue
		}
		c.Spent = slices.DeleteFunc(c.Spent, func(id string) bool {
			return !slices.ContainsFunc(grants, func(g review.Grant) bool { return g.ID == id })
		})
		for _, u := range c.Units {
			if len(grants) == 0 {
				u.Released = nil
			} else if u.Hold != nil && r.approvesBy(byReview) {
				r.matchGrants(u, grants)
			}
		}
	}
}

func (r *Reconciler) matchGrants(u *unit, grants []review.Grant) {
	var ids, digests, pulls, approvers []string
	c, known := u.cluster, slices.Concat(u.Hold.Digests, u.Released)
	for _, g := range grants {
		if u.Hold.overlaps(g.Digests) && includes(known, g.Digests) && !slices.Contains(c.Spent, g.ID) && r.fleet.commits.contains(c.Pin, g.Revision) {
			ids, digests = append(ids, g.ID), append(digests, g.Digests...)
			pulls, approvers = append(pulls, fmt.Sprint("pull request ", g.Number)), append(approvers, g.Approvers...)
		}
	}
	if includes(digests, u.Hold.Digests) {
		c.Spent = append(c.Spent, ids...)
		r.approve(u, byReview, strings.Join(slices.Compact(slices.Sorted(slices.Values(approvers))), ", "), "by a review of "+strings.Join(pulls, " and "))
	}
}

func (r *Reconciler) approve(u *unit, way, by, how string) {
	r.log.Info("approved", "cluster", u.cluster.Name, "unit", u.id().Local(), "id", u.Hold.ID, "way", way, "by", by, "how", how)
	u.cluster.remember(u, api.HistoryEntry{Event: api.HistoryApproved, HoldID: u.Hold.ID, Steps: u.Hold.Steps, Way: way, By: by, Message: how})
	if r.outside.reviews != nil {
		u.Released = slices.Concat(u.Released[max(0, len(u.Released)-keptReleased):], u.Hold.Digests)
	}
	u.Approval, u.poked = &approval{ID: u.Hold.ID, Digests: u.Hold.Digests}, true
	u.Outcome, u.Hold = api.Unit{Phase: api.Progressing}, nil
}

// Approve releases the steps of a cluster that are held under an ID. The unit is
// planned again, and that plan is done if it has the same ID.
func (r *Reconciler) Approve(ctx context.Context, cluster string, approval api.Approval) (api.Hold, error) {
	answer, err := r.submit(ctx, cluster, order{Approval: &approval})
	return answer.Hold, err
}

func (r *Reconciler) approveHeld(name string, approval api.Approval) (approved api.Hold, err error) {
	if !r.ApprovesByAPI() {
		return approved, fmt.Errorf("%w: the daemon's --approve-by does not list %s", ErrNotAllowed, byAPI)
	}
	err = r.withOwned(name, func(c *cluster) error {
		for _, u := range c.Units {
			if u.Hold != nil && u.Hold.ID == approval.ID {
				approved = u.held()
				r.approve(u, byAPI, approval.By, "with the API token")
				return r.recordNow(c)
			}
		}
		return fmt.Errorf("%w: nothing in cluster %s is held under %q. The steps may have changed; `windvane status` shows the current IDs", ErrNotFound, name, approval.ID)
	})
	return approved, err
}

// ApprovesByAPI reports whether [Reconciler.Approve] may be used.
func (r *Reconciler) ApprovesByAPI() bool { return r.approvesBy(byAPI) }
