package stacks

import (
	"context"
	"fmt"
	"os"
	"os/user"
	"regexp"
	"slices"
	"strings"
	"time"
)

// loggedLines bounds what one apply adds to its stack's log.
const loggedLines = 200

// recover takes in how the last apply ended, whether this process started it or
// an earlier one did.
func (p *Plan) recover(ctx context.Context) error {
	w, run := p.work, readJournal(p.work.home)
	if c := p.record.Crash; c != nil && !c.Accepted && run.started.Equal(c.Started) && (run.ended || p.beat > c.Beat) {
		p.record.Crash = nil // its replica was only silent
	} else if !p.record.Applying {
		return nil
	}
	mourn := func() {
		p.record.Crash = &crash{Started: run.started, Noticed: time.Now(), Beat: p.beat, Who: run.who, Created: run.created, Underway: run.underway}
	}
	if run.died() {
		mourn()
	}
	for _, file := range erroredFiles(w.home, p.record.Desired) {
		if err := p.rescue(ctx, file); err != nil {
			return err
		}
	}
	var err error
	if p.state, err = w.pull(ctx); err != nil {
		return err
	}
	// OpenTofu can end by itself and not have saved, and does not always say so.
	saved := run.isIn(p.state)
	if !saved {
		mourn()
	}
	// An empty state is believed only if the apply ended well.
	if len(p.state.addresses()) > 0 || run.succeeded() && saved {
		p.record.Summary = p.summarize(p.state)
	}
	p.record.Applying = false
	if err := p.save(); err != nil {
		return err
	}
	if lines := slices.Concat(run.said, run.problems); len(lines) > 0 {
		p.stack.Log(strings.Join(lines[max(0, len(lines)-loggedLines):], "\n"))
	}
	if run.died() {
		return nil
	}
	return p.dropJournal()
}

// dropJournal also calls off an apply that was taken for dead, should it wake.
func (p *Plan) dropJournal() error {
	if p.runner.shared != nil {
		if err := p.runner.options.Store.Delete(relayKey(p.stack.ID)); err != nil {
			return err
		}
	}
	return os.RemoveAll(journalFile(p.work.home))
}

// unlock frees the state that replicas keep, which none but they ever lock, once a lock has lasted for a time.
func (p *Plan) unlock(ctx context.Context, patience time.Duration) error {
	if p.runner.shared == nil {
		return nil
	}
	return p.runner.shared.unlock(ctx, p.stack.ID, patience, p.runner.options.Store.Allowed)
}

var lockInfo = regexp.MustCompile(`(?s)Lock Info:\s+ID:\s+(\S+).*?Who:\s+(\S+).*?Created:\s+([^\n]+)`)

// releaseOwnLock returns nil if a command has failed on the lock of an apply that died, which is now free.
func (p *Plan) releaseOwnLock(ctx context.Context, failure error) error {
	c, lock := p.record.Crash, lockInfo.FindStringSubmatch(failure.Error())
	if lock == nil {
		return failure
	}
	id, who := lock[1], lock[2]
	created, _ := time.Parse("2006-01-02 15:04:05.999999999 -0700 MST", lock[3])
	if c == nil || who != c.Who || created.Before(c.Started) || created.After(c.Noticed) || created.After(c.Started.Add(time.Minute)) {
		return fmt.Errorf("the state is locked by %s since %s. If that run is dead, release it with `tofu force-unlock %s`", who, lock[3], id)
	}
	// The user and the machine of the apply that died took it, just as that began.
	return commandError("releasing the lock "+id, p.work.ForceUnlock(ctx, id))
}

func whoAmI() string {
	host, _ := os.Hostname()
	name := ""
	if current, err := user.Current(); err == nil {
		name = current.Username
	}
	return name + "@" + host
}
