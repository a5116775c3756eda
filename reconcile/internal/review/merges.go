package review

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/windvane-dev/windvane/apply/store"
	"github.com/windvane-dev/windvane/gitsource/forge"
)

const (
	// MergedPrefix leads the keys of the records that grants come from.
	MergedPrefix = "merged/"
	// A forge moves the branch a moment before it calls a pull request merged.
	mergeLooks, mergeLag, mergePatience = 4, 750 * time.Millisecond, 10 * time.Second
)

func mergedKey(number int) string { return fmt.Sprint(MergedPrefix, number) }

// merged is the record of a pull request whose change has yet to reach some cluster.
// Watch makes it, and from then on it is PostOutcomes' alone.
type merged struct {
	Number   int       `json:"number"`
	Base     string    `json:"base"`
	Revision string    `json:"revision"`
	Noticed  time.Time `json:"noticed"`
	// Units and Needs are as in its last plan.
	Units map[string][]string `json:"units"`
	Needs map[string][]string `json:"needs"`
	// Approvers may approve, and did. Reviewed has the holds of its last plan, each with
	// only the steps that an approver could see. Unseen names those that had more.
	Approvers []string `json:"approvers"`
	Unseen    []string `json:"unseen"`
	Reviewed  []hold   `json:"reviewed"`
	// Done has the last word on each cluster that has one.
	Done map[string]string `json:"done"`

	CommentID int64 `json:"commentId"`
	// Posted is the digest of what the comment says. It is empty before the first try, and else may be unanswered.
	Posted string `json:"posted"`
	// Alarms are the failures and holds that it has been told of.
	Alarms []string `json:"alarms"`
}

// Grant is leave for held steps of one unit, once a cluster has got a commit.
type Grant struct {
	ID       string
	Revision string
	Digests  []string
	// Number is that of the pull request.
	Number    int
	Approvers []string
}

// Grants are those of the merges that are still on their way. It never blocks.
func (r *Reviewer) Grants() []Grant { return *r.grants.Load() }

// LoadGrants reads them from the store.
func (r *Reviewer) LoadGrants() error {
	r.grantsMu.Lock()
	defer r.grantsMu.Unlock()
	all, err := records[merged](r.store, MergedPrefix)
	if err != nil {
		return err
	}
	var grants []Grant
	for _, m := range all {
		for _, held := range m.Reviewed {
			if m.Done[held.Cluster] == "" {
				grants = append(grants, Grant{ID: fmt.Sprint(m.Number, " ", held.ID), Revision: m.Revision, Digests: held.Digests, Number: m.Number, Approvers: m.Approvers})
			}
		}
	}
	r.grants.Store(&grants)
	r.options.Granted.Ring()
	return nil
}

// Watch lists the open pull requests, and finds out what has become of the others.
func (r *Reviewer) Watch(ctx context.Context) error {
	select {
	case r.watching <- struct{}{}:
		defer func() { <-r.watching }()
	case <-ctx.Done():
		return ctx.Err()
	}
	open, err := r.forge.PullRequests(ctx)
	if r.options.Metrics.CountForge("list", err); err != nil {
		return err
	}
	r.open.Store(&open)
	r.Changed.Ring()
	if now := r.underWay.Load(); now != nil && !slices.ContainsFunc(open, func(pr forge.PullRequest) bool { return pr.Number == now.pr.Number && pr.Head == now.pr.Head }) {
		now.cancel(errOvertaken)
	}

	var stillOpen []string
	for _, pr := range open {
		stillOpen = append(stillOpen, pullKey(pr.Number))
	}
	ended, err := records[pull](r.store, pullPrefix, stillOpen...)
	failed := failures{err}
	for _, p := range ended {
		failed.add(p.Number, r.conclude(ctx, p))
	}
	return failed.first
}

// LookForMerge asks the forge at once, if the plan of a pull request that was open
// has a hold that matches.
func (r *Reviewer) LookForMerge(ctx context.Context, matches func(digests []string) bool) {
	ctx, cancel := context.WithTimeout(ctx, mergePatience)
	defer cancel()
	for look := 0; look < mergeLooks && r.options.Approves; look++ {
		// Whatever fails here is tried again, and reported, at the next poll.
		pulls, _ := records[pull](r.store, pullPrefix)
		if !slices.ContainsFunc(pulls, func(p *pull) bool {
			return slices.ContainsFunc(p.Last.Holds, func(held hold) bool { return matches(held.Digests) })
		}) {
			return
		}
		elsewhere := r.options.AskLeader()
		if look > 0 || elsewhere {
			select {
			case <-time.After(mergeLag):
			case <-ctx.Done():
			}
		}
		if elsewhere && r.LoadGrants() != nil || !elsewhere && r.Watch(ctx) != nil {
			return
		}
	}
}

// conclude turns the record of a pull request that was merged into one of a merge.
func (r *Reviewer) conclude(ctx context.Context, p *pull) error {
	pr, err := r.forge.PullRequest(ctx, p.Number)
	if err != nil && !errors.Is(err, forge.ErrNotFound) || pr.Open {
		return err
	}
	known, err := store.Get[*merged](r.store, mergedKey(p.Number))
	if err == nil && known == nil && pr.Merged != "" {
		err = r.recordMerge(ctx, pr, p)
	}
	if err != nil {
		return err
	}
	return r.store.Delete(pullKey(p.Number))
}

func (r *Reviewer) recordMerge(ctx context.Context, pr forge.PullRequest, p *pull) error {
	m := merged{Number: pr.Number, Base: pr.Base, Revision: pr.Merged, Noticed: time.Now(), Done: map[string]string{}}
	if m.Needs = p.Last.Needs; p.Last.Head == pr.Head {
		m.Units = p.Last.Units
	}
	if p.Posted == "" && len(p.Last.Holds) > 0 {
		comments, err := r.forge.Comments(ctx, pr.Number)
		if err != nil {
			return err
		}
		r.findPlan(p, comments)
	}
	approvals, err := r.forge.Approvals(ctx, pr.Number)
	if err != nil {
		return err
	}
	var seen []string
	var doubt error
	for _, approval := range approvals {
		// Where a repository is public, anyone can approve.
		may, err := r.forge.CanWrite(ctx, approval.By)
		if doubt = cmp.Or(doubt, err); may && approval.By.ID != pr.Author.ID {
			m.Approvers, seen = append(m.Approvers, approval.By.Name), append(seen, p.seenBy(approval)...)
		}
	}
	for _, held := range p.Last.Holds {
		all := held.Digests
		if held.Digests = slices.DeleteFunc(slices.Clone(all), func(digest string) bool { return !slices.Contains(seen, digest) }); len(held.Digests) > 0 {
			m.Reviewed = append(m.Reviewed, held)
		}
		if len(held.Digests) < len(all) {
			m.Unseen = append(m.Unseen, held.ID)
		}
	}
	if doubt != nil && len(m.Unseen) > 0 {
		return doubt
	}
	r.options.Log.Info("merged", "pull", pr.Number, "revision", pr.Merged, "approvers", strings.Join(m.Approvers, ","))
	if err := store.Put(r.store, mergedKey(pr.Number), m); err != nil {
		return err
	}
	r.Ended.Ring()
	return r.LoadGrants()
}

// seenBy returns the held steps that the comment showed when an approval was given.
// A review that was begun on an earlier commit goes by the plan of that.
func (p *pull) seenBy(approval forge.Approval) (digests []string) {
	ofItsCommit := false
	for _, plan := range p.Shown {
		if !plan.Since.After(approval.At) && (plan.Head == approval.Head || !ofItsCommit) {
			digests, ofItsCommit = plan.Digests, plan.Head == approval.Head
		}
	}
	return digests
}
