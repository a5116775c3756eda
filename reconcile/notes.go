package reconcile

import (
	"slices"
	"time"

	"github.com/windvane-dev/windvane/apply/store"
	"github.com/windvane-dev/windvane/reconcile/api"
)

// keptNotes bounds the log of each app.
const keptNotes = 100

func notesKey(id string) string { return "log/" + id }

// note adds to the log of a unit, by its ID. It may be called from any goroutine.
func (r *Reconciler) note(id, text string) {
	r.notesMu.Lock()
	defer r.notesMu.Unlock()
	entries, err := store.Get[[]api.LogEntry](r.planner.store, notesKey(id))
	if err == nil {
		entries = append(entries[max(0, len(entries)+1-keptNotes):], api.LogEntry{Time: time.Now().UTC(), Message: text})
		err = store.Put(r.planner.store, notesKey(id), entries)
	}
	if err != nil {
		r.log.Warn("an entry for `windvane logs` was lost", "error", err)
	}
}

func (r *Reconciler) forgetNotes(id string) {
	_ = r.planner.store.Delete(notesKey(id)) // nothing refers to a log that stays
}

// Logs returns what has happened to an app or, with no name, to all of a
// cluster's. The oldest is first.
func (r *Reconciler) Logs(cluster, app string) (all []api.LogEntry, err error) {
	names := map[string]string{}
	stopping := r.inLoop(func() {
		c, only, unknown := r.fleet.find(cluster, app)
		if err = unknown; err != nil {
			return
		}
		for name, u := range c.Units {
			if only == nil || u == only {
				names[u.ID] = name
			}
		}
	})
	if stopping != nil {
		return nil, stopping
	}
	all = []api.LogEntry{}
	for id, name := range names {
		entries, err := store.Get[[]api.LogEntry](r.planner.store, notesKey(id))
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			all = append(all, api.LogEntry{Time: entry.Time, Unit: name, Message: entry.Message})
		}
	}
	slices.SortStableFunc(all, func(a, b api.LogEntry) int { return a.Time.Compare(b.Time) })
	return all, err
}
