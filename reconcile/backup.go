package reconcile

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/windvane-dev/windvane/apply/machines"
	"github.com/windvane-dev/windvane/apply/stacks"
	"github.com/windvane-dev/windvane/apply/store"
	"github.com/windvane-dev/windvane/secrets"
)

// Backup returns one file with the store and the OpenTofu states that Windvane keeps,
// sealed to the daemon's age keys. It does not hold up the loop.
func (r *Reconciler) Backup(ctx context.Context) ([]byte, error) {
	return r.planner.backup(ctx, r.options.Keyring)
}

// Backup is like [Reconciler.Backup] where no daemon runs.
func Backup(ctx context.Context, environment Environment) ([]byte, error) {
	opened, err := environment.openReadOnly()
	if err != nil {
		return nil, err
	}
	p, err := newPlanner(opened, Options{Environment: environment})
	var file []byte
	if err == nil {
		file, err = p.backup(ctx, environment.Keyring)
	}
	return file, errors.Join(err, opened.Close())
}

// backup reads the records first. A state may be ahead of its record, as after any crash, but not behind.
func (p *planner) backup(ctx context.Context, ring *secrets.Keyring) ([]byte, error) {
	backup, err := p.store.Backup()
	if err == nil {
		backup.Files, err = p.stacks.Export(ctx)
	}
	if err != nil {
		return nil, err
	}
	return backup.Seal(ring)
}

// Restore loads a backup into an empty store of either kind, and returns when it was made.
func Restore(ctx context.Context, environment Environment, file []byte) (made time.Time, err error) {
	backup, err := store.OpenBackup(file, environment.Keyring)
	if err != nil {
		return made, err
	}
	return backup.Made, backup.Restore(environment.StateDir, environment.Home, environment.Keyring, func(s *store.Store) error {
		runner, err := stacks.NewRunner(stacks.Options{Store: s, StateDir: environment.StateDir})
		if err != nil {
			return err
		}
		return cmp.Or(runner.Import(ctx, backup.Files, backup.Made), machines.NoteRestore(s, backup.Made))
	})
}
