package review

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"reflect"
	"slices"

	"github.com/windvane-dev/windvane/apply/store"
	"github.com/windvane-dev/windvane/gitsource/forge"
	"github.com/windvane-dev/windvane/reconcile/api"
)

const (
	marksKey = "statuses"
	// keptMarks bounds the commits of a cluster whose statuses may yet change.
	keptMarks = 20
)

// mark is a status that a commit has, or is owed.
type mark struct {
	Revision string       `json:"revision"`
	Status   forge.Status `json:"status"`
	// Owed is recorded before the status is sent, since that may be set though no answer comes.
	Owed bool `json:"owed,omitempty"`
}

// SetStatuses gives commits a status for each cluster. None that the forge has confirmed is set twice.
func (r *Reviewer) SetStatuses(ctx context.Context) error {
	view := r.view.Load()
	before, err := store.Get[map[string][]mark](r.store, marksKey)
	if err != nil || view.Status.Revision == "" {
		return err
	}
	marks := map[string][]mark{}
	for _, c := range view.Status.Clusters {
		marks[c.Name] = r.nextMarks(c, before[c.Name], view)
	}
	if !reflect.DeepEqual(before, marks) {
		if err := store.Put(r.store, marksKey, marks); err != nil {
			return err
		}
	}
	sent, err := r.sendOwed(ctx, marks)
	if sent == 0 {
		return err
	}
	return errors.Join(err, store.Put(r.store, marksKey, marks))
}

// nextMarks has the newest commit last.
func (r *Reviewer) nextMarks(c api.Cluster, before []mark, view *View) []mark {
	marks := slices.Clone(before[max(0, len(before)-keptMarks):])
	wanted := wantedMarks(c, marks, view)
	for _, revision := range slices.Sorted(maps.Keys(wanted)) {
		next := mark{Revision: revision, Status: wanted[revision], Owed: true}
		next.Status.Name = path.Join("windvane/apply", r.options.Path, c.Name)
		if i := slices.IndexFunc(marks, func(m mark) bool { return m.Revision == revision }); i < 0 {
			marks = append(marks, next)
		} else if marks[i].Status != next.Status {
			marks[i] = next
		}
	}
	return marks
}

// sendOwed starts with each cluster's newest, so that an old one that always fails holds up none of those.
func (r *Reviewer) sendOwed(ctx context.Context, marks map[string][]mark) (sent int, err error) {
	for age, more := 1, true; more; age++ {
		more = false
		for _, cluster := range slices.Sorted(maps.Keys(marks)) {
			i := len(marks[cluster]) - age
			if more = more || i > 0; i < 0 || !marks[cluster][i].Owed {
				continue
			}
			m := &marks[cluster][i]
			if err := r.setStatus(ctx, m.Revision, m.Status); err != nil {
				return sent, err
			}
			m.Owed, sent = false, sent+1
		}
	}
	return sent, nil
}

// wantedMarks gives statuses by revision.
func wantedMarks(c api.Cluster, marks []mark, view *View) map[string]forge.Status {
	wanted := map[string]forge.Status{}
	for _, m := range marks {
		// A commit that was overtaken would else look pending for good.
		if m.Status.State == forge.Pending && c.Settled() && view.reached(c.Name, m.Revision) {
			wanted[m.Revision] = forge.Status{State: forge.Success, Description: fmt.Sprintf("Applied as part of %.8s", c.Revision)}
		}
	}
	if c.Waiting != nil && c.Waiting.Revision != "" && c.Phase == api.Waiting {
		wanted[c.Waiting.Revision] = forge.Status{State: forge.Pending, Description: firstLine(c.Message)}
	}
	switch applied := c.AppliedRevision == c.Revision; {
	case c.Revision == "" || c.Phase == api.Orphaned:
	case c.Phase == api.Failed && (hasFailedUnit(c) || !applied):
		wanted[c.Revision] = forge.Status{State: forge.Failure, Description: firstLine(c.Message)}
	case c.Settled() || applied && !slices.ContainsFunc(marks, func(m mark) bool { return m.Revision == c.Revision }):
		wanted[c.Revision] = forge.Status{State: forge.Success, Description: "Applied"}
	case applied:
	case c.Phase == api.Progressing:
		wanted[c.Revision] = forge.Status{State: forge.Pending, Description: "Not applied yet"} // GitLab keeps this while it stays pending
	default:
		wanted[c.Revision] = forge.Status{State: forge.Pending, Description: cmp.Or(firstLine(c.Message), string(c.Phase))}
	}
	return wanted
}
