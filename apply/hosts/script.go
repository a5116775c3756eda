package hosts

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
)

//go:embed scripts files
var embedded embed.FS

const (
	// reconnectWindow is long enough for a server to reboot.
	reconnectWindow, reconnectPause = 5 * time.Minute, 2 * time.Second
	// scriptTimeout is above every wait inside a script.
	scriptTimeout = 45 * time.Minute
	shownLines    = 20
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
	// preamble names a script whose functions it calls.
	preamble  string
	variables variables
}

const (
	frameLook    = "look"
	frameChange  = "change"
	frameRelease = "release"
)

func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// source is one command, so bash runs none of it unless all has arrived.
func (s script) source() string {
	read := func(name string) []byte {
		text, _ := embedded.ReadFile("scripts/" + name + ".sh") // a part that this version does not know has none
		return text
	}
	var source strings.Builder
	source.WriteString("{\n")
	for _, name := range slices.Sorted(maps.Keys(s.variables)) {
		source.WriteString(name + "=(")
		for _, value := range s.variables[name] {
			source.WriteString(" " + quote(value))
		}
		source.WriteString(")\n")
	}
	fmt.Fprintf(&source, "%s\n%s\nbody() {\n%s\n}\n%s\n}\n", read("frame"), read(s.preamble), read(s.name), s.frame)
	return source.String()
}

func (h *Host) asRoot(command string) string {
	if h.server.pinned().User == "root" {
		return command
	}
	return "sudo -n " + command
}

// run sends a script on standard input, so that nothing in it shows in a process list or in sudo's log.
func (h *Host) run(ctx context.Context, s script) (string, error) {
	client, err := h.server.connect(ctx)
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, scriptTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() { h.server.drop(client) })()
	session, err := client.NewSession()
	if err != nil {
		h.server.drop(client)
		return "", errLost{fmt.Errorf("open an SSH session: %w", err)}
	}
	defer session.Close()

	command, user := h.asRoot(fmt.Sprintf(`bash -s -- windvane-%s %s "$SSH_CONNECTION"`, s.frame, s.name)), h.server.pinned().User
	var stdout, stderr bytes.Buffer
	session.Stdin, session.Stdout, session.Stderr = strings.NewReader(s.source()), &stdout, &stderr
	err = session.Run(command)
	exit, exited := errors.AsType[*ssh.ExitError](err)
	switch {
	case err == nil:
		return stdout.String(), nil
	case ctx.Err() != nil:
		return "", ctx.Err()
	case exited && exit.ExitStatus() == exitScript:
		return "", errors.New(tail(stderr.String()))
	case exited && exit.Signal() == "" && exit.ExitStatus() < 128:
		return "", fmt.Errorf("%s cannot run bash as root: %s. Give that user sudo with no password", user, tail(stderr.String()+stdout.String()))
	}
	h.server.drop(client)
	return "", errLost{fmt.Errorf("the SSH connection was lost: %w", err)}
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

// tail is the end of what a script printed, which is where its reason is.
func tail(output string) string {
	lines := strings.Split(strings.TrimSpace(strings.ToValidUTF8(strings.ReplaceAll(output, "\r", ""), "?")), "\n")
	return strings.Join(lines[max(0, len(lines)-shownLines):], "\n")
}
