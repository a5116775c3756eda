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

// mark is a status that a commit has.
type mark struct {
	Revision string       `json:"revision"`
	Status   forge.Status `json:"status"`
}

// SetStatuses gives commits a status for each cluster. None is set twice.
func (r *Reviewer) SetStatuses(ctx context.Context) error {
	view := r.view.Load()
	before, err := store.Get[map[string][]mark](r.store, marksKey)
	if err != nil || view.Status.Revision == "" {
		return err
	}
	after := map[string][]mark{}
	for _, c := range view.Status.Clusters {
		marks, wanted := slices.Clone(before[c.Name]), wantedMarks(c, before[c.Name], view)
		for _, revision := range slices.Sorted(maps.Keys(wanted)) {
			next := mark{revision, wanted[revision]}
			if next.Status.Name = path.Join("windvane/apply", r.options.Path, c.Name); err != nil || slices.Contains(marks, next) {
				continue
			}
			if err = r.setStatus(ctx, revision, next.Status); err == nil {
				marks = append(slices.DeleteFunc(marks, func(m mark) bool { return m.Revision == revision }), next)
			}
		}
		after[c.Name] = marks[max(0, len(marks)-keptMarks):]
	}
	if reflect.DeepEqual(before, after) {
		return err
	}
	return errors.Join(err, store.Put(r.store, marksKey, after))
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
