package hosts

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

//go:embed scripts files
var embedded embed.FS

const (
	// reconnectWindow is long enough for a server to reboot.
	reconnectWindow, reconnectPause = 5 * time.Minute, 2 * time.Second
	// scriptTimeout is above every wait inside a script.
	scriptTimeout = 45 * time.Minute
	// exitScript is the status of any script that has run and failed. Another one is the login shell's, or sudo's.
	exitScript = 70
)

// Owner is the cluster that a host belongs to.
type Owner struct {
	// ID is random, so two clusters of one name are told apart.
	ID      string
	Cluster string
}

// variables are all that a script is told. Each is an array, so $name is its first item.
type variables map[string][]string

// A script is run by one of frame.sh's three functions.
type script struct {
	frame, name string
	// uses names the scripts whose functions it calls.
	uses      []string
	variables variables
}

const (
	frameLook    = "look"
	frameChange  = "change"
	frameRelease = "release"
)

func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

func (v variables) source() string {
	var source strings.Builder
	for _, name := range slices.Sorted(maps.Keys(v)) {
		source.WriteString(name + "=(")
		for _, value := range v[name] {
			source.WriteString(" " + quote(value))
		}
		source.WriteString(")\n")
	}
	return source.String()
}

// source is one command, so bash runs none of it unless all has arrived.
func (s script) source() string {
	read := func(names ...string) (all []byte) {
		for _, name := range names {
			text, _ := embedded.ReadFile("scripts/" + name + ".sh") // a part that this version does not know has none
			all = append(all, text...)
		}
		return all
	}
	return fmt.Sprintf("{\n%s%s\n%s\nbody() {\n%s\n}\n%s\n}\n", s.variables.source(), read("frame"), read(s.uses...), read(s.name), s.frame)
}

func (h *Host) asRoot(command string) string {
	if h.server.pinned().User == "root" {
		return command
	}
	return "sudo -n " + command
}

// run sends a script on standard input, so that nothing in it shows in a process list or in sudo's log.
func (h *Host) run(ctx context.Context, s script) (string, error) {
	limited, cancel := context.WithTimeout(ctx, scriptTimeout)
	defer cancel()
	command := h.asRoot(fmt.Sprintf(`bash -s -- windvane-%s %s "$SSH_CONNECTION"`, s.frame, s.name))
	stdout, stderr, err := h.server.execute(limited, command, strings.NewReader(s.source()))
	switch status, exited := errors.AsType[exitStatus](err); {
	case err == nil:
		return stdout, nil
	case status == exitScript:
		return "", errors.New(tail(stderr))
	case exited:
		return "", fmt.Errorf("%s cannot run bash as root: %s. Give that user sudo with no password", h.server.pinned().User, tail(stderr+stdout))
	case limited.Err() != nil && ctx.Err() == nil:
		return "", fmt.Errorf("the script %s has not ended in %s. See what it waits for with `ps -ef --forest` on the host", s.name, scriptTimeout)
	}
	return "", err
}

// change runs a script again if the connection is lost. On the host it runs on to its end, and the next waits for that.
func (h *Host) change(ctx context.Context, owner Owner, s script) error {
	s.variables = maps.Collect(maps.All(s.variables))
	s.variables["owner"] = []string{owner.ID, owner.Cluster}
	var firstLoss time.Time
	for {
		if h.pool.Guard != nil {
			if err := h.pool.Guard(); err != nil {
				return err
			}
		}
		_, err := h.run(ctx, s)
		if firstLoss.IsZero() {
			firstLoss = time.Now()
		}
		if _, lost := errors.AsType[errLost](err); !lost || time.Since(firstLoss) > reconnectWindow {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(reconnectPause):
		}
	}
}
