package bed

import (
	"errors"
	"os"
	"os/exec"
	"regexp"
	"syscall"
	"time"
)

// Daemon is a `windvane run`.
type Daemon struct {
	// URL is where it listens.
	URL     string
	LogFile string
	Process *os.Process
	exited  chan struct{}
	err     error
}

var listening = regexp.MustCompile(`listening.*address"?[=:]"?([0-9.:]+)`)

// StartDaemon returns once it listens, on a port of the system's choosing.
func StartDaemon(binary, dir, logFile string, env []string, args ...string) (*Daemon, error) {
	log, err := os.Create(logFile)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	command := exec.Command(binary, append([]string{"run", "--listen", "127.0.0.1:0"}, args...)...)
	command.Dir, command.Env, command.Stdout, command.Stderr = dir, env, log, log
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := command.Start(); err != nil {
		return nil, err
	}
	d := &Daemon{LogFile: logFile, Process: command.Process, exited: make(chan struct{})}
	go func() {
		d.err = command.Wait()
		close(d.exited)
	}()
	for {
		if match := listening.FindStringSubmatch(d.Log()); match != nil {
			d.URL = "http://" + match[1]
			return d, nil
		}
		select {
		case <-d.exited:
			return nil, errors.New("the daemon exited: " + d.Log())
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// Log is all that it has logged.
func (d *Daemon) Log() string {
	text, _ := os.ReadFile(d.LogFile)
	return string(text)
}

// Exited reports whether it has ended.
func (d *Daemon) Exited() bool {
	select {
	case <-d.exited:
		return true
	default:
		return false
	}
}

// Stop sends a signal, and returns how the daemon exited.
func (d *Daemon) Stop(signal os.Signal) error {
	_ = d.Process.Signal(signal) // it may have exited already
	<-d.exited
	return d.err
}
