package hosts

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/crypto/ssh"
)

const (
	// mostOutput has room for the addresses of a host with 100,000 Services in IPVS.
	mostOutput              = 4 << 20
	shownLines, longestLine = 20, 4096
)

var errFlood = fmt.Errorf("it has printed more than %d MiB. Use a user whose login prints less", mostOutput>>20)

// exitStatus is that of a command which has failed by itself.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprint("exit status ", int(s)) }

// output is one stream of a command's. A server could send it without end.
type output struct {
	text    strings.Builder
	flooded bool
	stop    func()
}

func (o *output) Write(piece []byte) (int, error) {
	if o.text.Len()+len(piece) > mostOutput {
		o.flooded = true
		o.stop()
		return 0, errFlood
	}
	return o.text.Write(piece)
}

// execute runs a command. Only dropping the connection is sure to end the wait for it.
func (s *server) execute(ctx context.Context, command string, stdin io.Reader) (stdout, stderr string, err error) {
	client, err := s.connect(ctx)
	if err != nil {
		return "", "", err
	}
	drop := func() { s.drop(client) }
	defer context.AfterFunc(ctx, drop)()
	printed, complained := &output{stop: drop}, &output{stop: drop}
	session, err := client.NewSession()
	if err == nil {
		defer session.Close()
		session.Stdin, session.Stdout, session.Stderr = stdin, printed, complained
		err = session.Run(command)
	}
	switch exit, exited := errors.AsType[*ssh.ExitError](err); {
	case err == nil:
	case ctx.Err() != nil:
		err = ctx.Err()
	case printed.flooded || complained.flooded:
		err = errFlood
	case exited && exit.Signal() == "" && exit.ExitStatus() < 128:
		err = exitStatus(exit.ExitStatus())
	default:
		drop()
		err = errLost{fmt.Errorf("the SSH session broke off: %w", err)}
	}
	return printed.text.String(), complained.text.String(), err
}

// tail is the end of what a script printed, which is where its reason is. It cuts no line, since no mask knows half a secret.
func tail(output string) string {
	lines := strings.Split(strings.TrimSpace(strings.ToValidUTF8(strings.ReplaceAll(output, "\r", ""), "?")), "\n")
	lines = lines[max(0, len(lines)-shownLines):]
	for i, line := range lines {
		if len(line) > longestLine {
			lines[i] = fmt.Sprintf("(a line of %d bytes)", len(line))
		}
	}
	return strings.Join(lines, "\n")
}
