package stacks

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"
	"time"

	"github.com/google/renameio/v2"
	"github.com/hashicorp/terraform-exec/tfexec"

	"github.com/windvane-dev/windvane/secrets"
)

// inheritedLock is the descriptor on which the applier holds the stack's lock.
const inheritedLock = 3

// request is all that the applier is told. It comes on stdin, as it has secrets.
type request struct {
	Program, Home, Dir, Module, Plan string
	Env                              map[string]string
	Secrets                          []string
	// Relay is nil without replicas.
	Relay *relay
}

// lockHome waits until no apply of the stack runs. The lock belongs to the open
// file, so a child that inherits it holds it after this process has gone.
func lockHome(ctx context.Context, home string) (*os.File, error) {
	file, err := os.OpenFile(filepath.Join(home, "lock"), os.O_CREATE|os.O_RDWR, 0o600)
	for err == nil {
		if err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err == nil {
			return file, nil
		} else if errors.Is(err, syscall.EWOULDBLOCK) {
			time.Sleep(100 * time.Millisecond)
			err = ctx.Err()
		}
	}
	return nil, errors.Join(err, file.Close())
}

func (p *Plan) runDetached(ctx context.Context, relay *relay) error {
	w := p.work
	input, _ := json.Marshal(request{
		Program: w.ExecPath(), Home: w.home, Dir: w.WorkingDir(), Module: w.desired.Module, Plan: w.planFile(), Env: w.env,
		Secrets: slices.Concat(p.runner.ownSecrets(), p.record.Secrets, sensitiveValues(p.planned)), Relay: relay,
	})
	applier := p.runner.options.Applier
	command := exec.CommandContext(ctx, applier[0], applier[1:]...)
	command.Env = []string{}
	for name, value := range p.runner.passedEnv() {
		command.Env = append(command.Env, name+"="+value) // for the way to the store
	}
	command.Stdin, command.ExtraFiles = bytes.NewReader(input), []*os.File{p.lock}
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	command.Cancel = func() error { return command.Process.Signal(os.Interrupt) }
	stop := follow(w.home, p.stack.Progress)
	err := command.Run()
	stop()

	switch run := readJournal(w.home); {
	case run.succeeded():
		return nil
	case len(run.problems) > 0:
		return joinProblems(run.problems)
	case run.died():
		return errors.New("OpenTofu died during the apply")
	}
	return fmt.Errorf("the apply did not start: %w", err)
}

// ServeApply runs the one apply that a [Runner] describes on its input. It writes
// only to the stack's journal, so it does not notice if the daemon dies.
func ServeApply(input io.Reader) error {
	ctx, interrupt := context.WithCancel(untilInterrupted())
	defer interrupt()
	syscall.CloseOnExec(inheritedLock)
	// terraform-exec has OpenTofu killed when the thread that started it ends.
	runtime.LockOSThread()
	var r request
	if err := json.NewDecoder(input).Decode(&r); err != nil {
		return err
	}
	defer os.Remove(r.Plan)
	defer os.Remove(filepath.Join(r.Dir, varsFile))
	tf, err := newTerraform(r.Dir, r.Program, r.Env, interruptGrace)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(journalFile(r.Home), os.O_CREATE|os.O_WRONLY|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	log, mask := &journalWriter{file: file}, secrets.NewMask(r.Secrets)
	start := event{Started: time.Now(), Who: whoAmI()}
	if r.Relay != nil {
		if err := r.Relay.send(append(encode(start), '\n'), nil); err != nil {
			return errors.Join(err, log.write(start), log.write(event{Problem: "the apply did not start: " + err.Error()}), log.write(event{Ended: true}))
		}
	}
	if err := log.write(start); err != nil {
		return err
	}
	if r.Relay != nil {
		defer r.Relay.keepUp(r, interrupt)()
	}

	explained, unsaved := false, json.RawMessage(nil)
	err = tf.ApplyJSON(ctx, messageWriter(func(m message) {
		e, address := event{Problem: mask.Text(m.problem(r.Module))}, mask.Text(m.Hook.Resource.Address)
		if m.State != nil {
			unsaved = m.State
		}
		switch m.Type {
		case "apply_start":
			e.Begun = address
		case "apply_complete":
			if e.Done, e.Said = address, mask.Text(m.Text); m.Hook.Action == "create" {
				e.Created = address + "=" + mask.Text(m.Hook.ID)
			}
		}
		if explained = explained || e.Problem != ""; e != (event{}) {
			_ = log.write(e) // the apply matters more than its journal
		}
	}), tfexec.DirOrPlan(r.Plan))

	if err != nil && !explained {
		_ = log.write(event{Problem: mask.Text(commandError("apply", err).Error())})
	}
	if unsaved != nil {
		if err := whenThereIsRoom(func() error { return renameio.WriteFile(filepath.Join(r.Dir, erroredFile), unsaved, 0o600) }); err != nil {
			return err
		}
	}
	if !wasKilled(err) {
		_ = log.write(event{Ended: true}) // it is tried again below
	}
	return whenThereIsRoom(log.flush)
}

// wasKilled reports whether a command has ended other than by itself. OpenTofu exits
// with 1 after an error that it has handled.
func wasKilled(err error) bool {
	exit, exited := errors.AsType[*exec.ExitError](err)
	return exited && exit.ExitCode() != 1
}

// untilInterrupted ends when the daemon asks for a stop. A service manager sends
// SIGTERM to OpenTofu as well, and a second signal would make that quit without
// saving, so an interrupt is passed on only if no SIGTERM comes with it.
func untilInterrupted() context.Context {
	interrupt, terminate := make(chan os.Signal, 1), make(chan os.Signal, 1)
	signal.Notify(interrupt, os.Interrupt)
	signal.Notify(terminate, syscall.SIGTERM, syscall.SIGHUP)
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		<-interrupt
		select {
		case <-terminate:
		case <-time.After(time.Second):
			cancel()
		}
	}()
	return ctx
}
