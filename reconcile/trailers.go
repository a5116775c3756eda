package reconcile

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/windvane-dev/windvane/reconcile/internal/review"
)

const (
	approveTrailer = "Windvane-Approve"
	// trailerLife bounds the wait of a trailer while the daemon is never idle.
	trailerLife = 24 * time.Hour
	// seenTrailers is how many are remembered, against a rewritten history.
	seenTrailers = 1000
)

// trailers is how far the tracked branch has been read.
type trailers struct {
	Branch   string `json:"branch"`
	Revision string `json:"revision"`
	// Pending are the trailers whose steps are yet to be planned: a commit may
	// bring both a change and its approval.
	Pending []trailer `json:"pending"`
	Seen    []string  `json:"seen"`
}

type trailer struct {
	ID       string    `json:"id"`
	Author   string    `json:"author"`
	Revision string    `json:"revision"`
	Read     time.Time `json:"read"`
	// Behind has the IDs of the clusters that it still waits for. It is nil for all.
	Behind []string `json:"behind,omitempty"`
}

func (t trailer) isFor(c *cluster) bool { return t.Behind == nil || slices.Contains(t.Behind, c.ID) }

func (t trailer) mark() string { return t.ID + " " + t.Revision }

// readTrailers leaves a head alone that may be older than the last leader's.
func (r *Reconciler) readTrailers() {
	h, commit := &r.fleet.trailers, r.fleet.commits.head
	if commit == nil || commit.Revision() == h.Revision || !r.leads() || r.replica != nil && !r.fetchedSince.After(r.replica.lead.since) {
		return
	}
	found, rewritten := commit.Trailers(approveTrailer, h.Revision)
	for _, t := range found {
		mark := fmt.Sprint(t.Value, " ", t.Authored.Unix())
		if rewritten && slices.Contains(h.Seen, mark) {
			continue
		}
		h.Seen = append(h.Seen[max(0, len(h.Seen)+1-seenTrailers):], mark)
		if !r.approvesBy(byTrailer) {
			r.log.Warn("a trailer is ignored: --approve-by does not list trailer", "revision", t.Revision)
			continue
		}
		if t.Untrusted {
			r.log.Warn("a trailer is ignored: no key in --trusted-keys has signed its commit", "revision", t.Revision)
			continue
		}
		for id := range strings.FieldsFuncSeq(t.Value, func(c rune) bool { return c == ',' || c == ' ' }) {
			h.Pending = append(h.Pending, trailer{ID: id, Author: t.Author, Revision: t.Revision, Read: time.Now()})
		}
	}
	h.Revision = commit.Revision()
}

// matchTrailers notes each use in the cluster's own record, as only the leader can strike a trailer off.
func (r *Reconciler) matchTrailers() {
	f := r.fleet
	for _, c := range f.clusters {
		c.Trailed = slices.DeleteFunc(c.Trailed, func(mark string) bool {
			return !slices.ContainsFunc(f.trailers.Pending, func(t trailer) bool { return t.mark() == mark })
		})
	}
	// Those that are struck off here were saved as used in an earlier turn.
	if r.leads() {
		f.trailers.Pending = slices.DeleteFunc(f.trailers.Pending, f.hasUsed)
	}
	for _, t := range f.trailers.Pending {
		if u := f.heldFor(t); u != nil && u.cluster.owned() && !slices.Contains(u.cluster.Trailed, t.mark()) {
			u.cluster.Trailed = append(u.cluster.Trailed, t.mark())
			r.approve(u, byTrailer, t.Author, fmt.Sprintf("by a trailer in %.8s", t.Revision))
		}
	}
}

func (f *fleet) hasUsed(t trailer) bool {
	return slices.ContainsFunc(f.sortedClusters(), func(c *cluster) bool { return slices.Contains(c.Trailed, t.mark()) })
}

func (f *fleet) heldFor(t trailer) *unit {
	for u := range f.units() {
		if u.Hold != nil && u.Hold.ID == t.ID && t.isFor(u.cluster) {
			return u
		}
	}
	return nil
}

// expireTrailers keeps an approval from lying in wait for a later change. Once the
// daemon has been idle, it is only for the clusters that have yet to get its commit.
func (r *Reconciler) expireTrailers(now time.Time, idle bool) {
	f := r.fleet
	var kept []trailer
	for _, t := range f.trailers.Pending {
		if (idle || t.Behind == nil && now.Sub(t.Read) >= trailerLife) && f.heldFor(t) == nil && !f.hasUsed(t) {
			var behind []string
			for _, c := range f.sortedClusters() {
				if c.desired != nil && t.isFor(c) && !f.commits.contains(c.Pin, t.Revision) && f.commits.head.Contains(t.Revision) {
					behind = append(behind, c.ID)
				}
			}
			if t.Behind = behind; behind == nil || now.Sub(t.Read) >= review.ApprovalLife {
				r.log.Warn("a trailer approves nothing that is held; `windvane status` shows the current IDs", "id", t.ID, "revision", t.Revision)
				continue
			}
		}
		kept = append(kept, t)
	}
	f.trailers.Pending = kept
}
