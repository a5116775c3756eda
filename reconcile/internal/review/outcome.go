package review

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/windvane-dev/windvane/apply/store"
	"github.com/windvane-dev/windvane/gitsource/forge"
	"github.com/windvane-dev/windvane/reconcile/api"
	"github.com/windvane-dev/windvane/reconcile/internal/markdown"
)

// ApprovalLife is how long an approval waits for its commit to reach a cluster.
const ApprovalLife = 90 * 24 * time.Hour

// unanswered stands for the digest of a comment that may or may not have been written.
const unanswered = "unanswered"

// outcome is how a merge stands on one cluster.
type outcome struct {
	cluster, summary string
	done, underWay   bool
	details          []string
	// alarms name what someone has to see to.
	alarms []string
}

// PostOutcomes tells each merged pull request how its change has fared.
func (r *Reviewer) PostOutcomes(ctx context.Context) error {
	all, err := records[merged](r.store, MergedPrefix)
	failed, view := failures{err}, r.view.Load()
	for _, m := range all {
		failed.add(m.Number, r.postOutcome(ctx, m, view))
	}
	return failed.first
}

func (r *Reviewer) postOutcome(ctx context.Context, m *merged, view *View) error {
	if time.Since(m.Noticed) > ApprovalLife {
		return errors.Join(r.store.Delete(mergedKey(m.Number)), r.LoadGrants())
	}
	if base := view.Bases[m.Base]; base == nil || m.Posted == "" && !base.Contains(m.Revision) {
		return nil
	}
	if m.Units == nil {
		m.Units = map[string][]string{}
		for _, c := range view.Status.Clusters {
			m.Units[c.Name] = nil
		}
	}

	var alarms []string
	outcomes, finished := r.outcomes(m, view), len(m.Done)
	for _, o := range outcomes {
		if alarms = append(alarms, o.alarms...); o.done {
			m.Done[o.cluster] = o.summary
		}
	}
	// What is left of an approval ends here, even if the forge is down.
	if len(m.Done) > finished {
		if err := errors.Join(store.Put(r.store, mergedKey(m.Number), m), r.LoadGrants()); err != nil {
			return err
		}
	}
	alarms = slices.DeleteFunc(alarms, func(alarm string) bool { return slices.Contains(m.Alarms, alarm) })
	early := m.Posted == "" && len(alarms) == 0 && slices.ContainsFunc(outcomes, func(o outcome) bool { return o.underWay })
	if len(outcomes) > 0 && !early {
		if err := r.tell(ctx, m, outcomes, alarms); err != nil {
			return err
		}
	}
	if len(m.Done) == len(m.Units) {
		return r.store.Delete(mergedKey(m.Number))
	}
	return nil
}

// tell edits the last outcome. For an alarm it adds one, since an edit notifies nobody.
func (r *Reviewer) tell(ctx context.Context, m *merged, outcomes []outcome, alarms []string) error {
	kind := fmt.Sprint("outcome ", len(m.Alarms)+len(alarms))
	page := page{limit: r.forge.CommentLimit()}
	page.add(fmt.Sprintf("%s### Windvane: the outcome of `%.8s`\n\n| Cluster | Outcome |\n| --- | --- |\n", r.marker(kind), m.Revision))
	for _, o := range outcomes {
		page.add(fmt.Sprintf("| %s | %s |\n", code(o.cluster), markdown.Cell(o.summary)))
	}
	for _, o := range outcomes {
		for _, detail := range o.details {
			page.add(detail)
		}
	}
	body := page.end("`windvane status` has the rest.")
	digest := r.digest(body)
	if digest == m.Posted {
		return nil
	}
	// The comment may be written though no answer comes, and the outcome may change before the next try.
	if len(alarms) > 0 {
		m.CommentID, m.Alarms = 0, append(m.Alarms, alarms...)
	}
	m.Posted = unanswered
	if err := store.Put(r.store, mergedKey(m.Number), m); err != nil {
		return err
	}
	if m.CommentID == 0 {
		comments, err := r.forge.Comments(ctx, m.Number)
		if err != nil && !errors.Is(err, forge.ErrNotFound) {
			return err
		}
		m.CommentID = r.ownComment(comments, kind).ID
	}
	comment, err := r.comment(ctx, m.Number, m.CommentID, body)
	if errors.Is(err, forge.ErrNotFound) || errors.Is(err, forge.ErrRejected) {
		r.options.Log.Warn("a pull request takes no comment", "pull", m.Number, "error", err)
	} else if err != nil {
		return err
	}
	m.CommentID, m.Posted = comment.ID, digest
	return store.Put(r.store, mergedKey(m.Number), m)
}

func (r *Reviewer) outcomes(m *merged, view *View) (all []outcome) {
	for _, name := range slices.Sorted(maps.Keys(m.Units)) {
		all = append(all, r.outcomeOn(name, m, view))
	}
	// A cluster looks applied for as long as the outputs that it is to get have not come.
	for changed := true; changed; {
		changed = false
		for i, o := range all {
			j := slices.IndexFunc(all, func(other outcome) bool { return !other.done && slices.Contains(m.Needs[o.cluster], other.cluster) })
			if o.done && j >= 0 && m.Done[o.cluster] == "" {
				all[i], changed = outcome{cluster: o.cluster, summary: "⏳ Waits for " + code(all[j].cluster), underWay: all[j].underWay}, true
			}
		}
	}
	return all
}

func (r *Reviewer) outcomeOn(name string, m *merged, view *View) outcome {
	o := outcome{cluster: name}
	i := slices.IndexFunc(view.Status.Clusters, func(c api.Cluster) bool { return c.Name == name })
	if o.summary = m.Done[name]; o.summary != "" {
		o.done = true
		return o
	}
	if i < 0 || view.Status.Clusters[i].Phase == api.Orphaned {
		o.summary, o.done = "It has left the repo", true
		return o
	}
	c := view.Status.Clusters[i]
	if !view.reached(name, m.Revision) {
		if o.summary = "⏳ Waits to be promoted"; c.Waiting != nil && c.Phase == api.Waiting {
			o.summary += ": it " + code(firstLine(c.Message))
		} else if c.Ref != "" {
			o.summary += ": it is at " + code(c.Ref)
		}
		return o
	}

	// Of a cluster's troubles, only those of the units that the change touches count.
	phases := map[api.Phase]string{}
	for unit, state := range c.Units() {
		if len(m.Units[name]) > 0 && !slices.Contains(m.Units[name], unit) {
			continue
		}
		phases[state.Phase] = state.Message
		if state.Phase == api.Failed {
			o.details = append(o.details, fmt.Sprintf("\n%s has failed, and is tried again:\n\n%s", code(name+" "+unit), block("", state.Message, problemLines)))
		}
		for _, held := range c.Held {
			if held.Unit == unit {
				o.alarms, o.details = append(o.alarms, held.ID), append(o.details, r.heldDetail(name, held, state.Message, m))
			}
		}
	}
	if c.Phase == api.Failed && !hasFailedUnit(c) && c.AppliedRevision != c.Revision {
		phases[api.Failed], o.details = "", append(o.details, fmt.Sprintf("\n%s has failed:\n\n%s", code(name), block("", c.Message, problemLines)))
	}

	has := func(phase api.Phase) bool { _, found := phases[phase]; return found }
	switch {
	case has(api.Failed):
		o.summary, o.alarms = "❌ **Failed**", append(o.alarms, name)
	case has(api.AwaitingApproval):
		o.summary = "✋ **Held**"
	case has(api.Progressing):
		o.summary, o.underWay = "Being applied", true
	case has(api.Waiting):
		o.summary, o.underWay = "⏳ It "+code(firstLine(phases[api.Waiting])), c.Phase == api.Progressing
	case has(api.Paused) && c.AppliedRevision != c.Revision:
		o.summary = "⏳ Paused"
	default:
		if o.summary, o.done = fmt.Sprintf("✅ Applied at `%.8s`", c.Revision), true; c.Ref != "" {
			o.summary += ", from " + code(c.Ref)
		}
	}
	return o
}

func (r *Reviewer) heldDetail(cluster string, held api.Hold, message string, m *merged) string {
	why := "these steps differ from those that were reviewed"
	switch reviewed := slices.ContainsFunc(m.Reviewed, func(other hold) bool { return other.ID == held.ID }); {
	case !r.options.Approves:
		why = "this daemon takes no approval by review"
	case len(m.Approvers) == 0:
		why = "nobody with write access, other than its author, approved this pull request"
	case slices.Contains(m.Unseen, held.ID):
		why = "the plan showed these steps only after the approval was given"
	case reviewed:
		why = "the approval of this pull request has been used"
	}
	text := fmt.Sprintf("\n%s is held: %s.\n\n", code(cluster+" "+held.Unit), why)
	for _, step := range held.Steps[:min(len(held.Steps), problemLines)] {
		text += "- " + stepLine(step) + "\n"
	}
	if more := len(held.Steps) - problemLines; more > 0 {
		text += fmt.Sprintf("- and %d more\n", more)
	}
	return text + "\n" + block("", message, problemLines)
}
