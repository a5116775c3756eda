// Package worker runs Helm, kustomize and the parsers of modules and indexes in a
// second process of this same program. Their input can loop, recurse or grow
// without end, and nothing inside a Go process can stop that or survive it.
//
// Importing the package is enough: its init makes a process that was started as a
// worker serve, and never reach main.
package worker

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"

	"github.com/prometheus/procfs"

	"github.com/windvane-dev/windvane/render/internal/limit"
)

const (
	// parallel is how many jobs compute at a time.
	parallel = 2
	// patience is how long a job keeps its turn while it waits for an answer, which may be from a cluster that hangs.
	patience = 500 * time.Millisecond
	// glance is the time between two looks at what a job has used.
	glance = 10 * time.Millisecond
)

var (
	turns = make(chan struct{}, parallel)
	idle  = make(chan *process, parallel)
)

// Stopped is a job that was ended for what its input asked. It reads as the end of a sentence about that.
type Stopped struct {
	// At is the part of the input that the job was last at, if it has said.
	At  string
	Err error
}

func (s *Stopped) Error() string { return s.Err.Error() }
func (s *Stopped) Unwrap() error { return s.Err }

const errOverflow = limit.Exceeded("recurses without end. Look for a template that calls itself, a value that contains itself, or very deep nesting")

// process is a worker. It does one job at a time, and ends when its input is closed.
type process struct {
	command *exec.Cmd
	proc    procfs.Proc
	started time.Time
	send    *gob.Encoder
	receive *gob.Decoder
	exited  chan struct{}
	crash   *crashReader
}

// crashReader is a worker's standard error, of which nothing is kept: it can have secrets in it.
type crashReader struct{ cause error }

func (c *crashReader) Write(text []byte) (int, error) {
	switch {
	case bytes.Contains(text, []byte("runtime: goroutine stack exceeds")):
		c.cause = errOverflow
	case bytes.Contains(text, []byte("runtime: out of memory")):
		c.cause = limit.Check(limit.Memory, limit.Memory.Max+1)
	}
	return len(text), nil
}

func start() (*process, error) {
	// This name leads to the running program, even once an upgrade has replaced its file.
	self, err := "/proc/self/exe", error(nil)
	if runtime.GOOS != "linux" {
		if self, err = os.Executable(); err != nil {
			return nil, err
		}
	}
	// It gets no keys and no PATH, and none of a terminal's signals.
	command := &exec.Cmd{Path: self, Args: []string{processName}, Env: []string{"GOMAXPROCS=2"}, SysProcAttr: &syscall.SysProcAttr{Setpgid: true}}
	if zone, set := os.LookupEnv("TZ"); set {
		command.Env = append(command.Env, "TZ="+zone)
	}
	crash := &crashReader{}
	command.Stderr = crash
	input, inputErr := command.StdinPipe()
	output, outputErr := command.StdoutPipe()
	if err := errors.Join(inputErr, outputErr); err != nil {
		return nil, err
	}
	if err := command.Start(); err != nil {
		return nil, err
	}
	p := &process{command: command, crash: crash, started: time.Now(), send: gob.NewEncoder(input), receive: gob.NewDecoder(output), exited: make(chan struct{})}
	p.proc, _ = procfs.NewProc(command.Process.Pid) // usage does without it
	go func() {
		_ = command.Wait() // ProcessState has the rest
		close(p.exited)
	}()
	return p, nil
}

func take() (*process, error) {
	for {
		select {
		case p := <-idle:
			select {
			case <-p.exited:
			default:
				return p, nil
			}
		default:
			return start()
		}
	}
}

// release keeps a worker for the next job, unless this one has left it large.
func (p *process) release() {
	if _, memory := p.usage(); memory < limit.Memory.Max/2 {
		select {
		case idle <- p:
			return
		default:
		}
	}
	p.kill()
}

func (p *process) kill() {
	_ = p.command.Process.Kill() // it may have ended
	<-p.exited
}

// usage goes by the clock, and sees no memory, on a system with no /proc. It is zero once the worker has ended.
func (p *process) usage() (cpu time.Duration, memory int64) {
	if runtime.GOOS != "linux" {
		return time.Since(p.started), 0
	}
	stat, _ := p.proc.Stat()
	return time.Duration(stat.CPUTime() * float64(time.Second)), int64(stat.ResidentMemory())
}

// watch kills the worker once it passes a limit. Stop ends the watch, and returns that limit.
func (p *process) watch() (stop func() error) {
	done, verdict := make(chan struct{}), make(chan error, 1)
	before, _ := p.usage()
	go func() {
		defer close(verdict)
		ticker := time.NewTicker(glance)
		defer ticker.Stop()
		for {
			select {
			case <-done:
				return
			case <-p.exited:
				return
			case <-ticker.C:
			}
			cpu, memory := p.usage()
			for _, err := range []error{limit.Check(limit.Memory, memory), limit.Check(limit.Time, cpu-before)} {
				if err != nil {
					p.kill()
					verdict <- err
					return
				}
			}
		}
	}()
	return func() error {
		close(done)
		return <-verdict
	}
}

// run has a worker do a job, and answers its questions meanwhile.
func run(job string, input []byte, answer ask) ([]byte, error) {
	turns <- struct{}{}
	defer func() { <-turns }()
	p, err := take()
	if err != nil {
		return nil, fmt.Errorf("start a worker process: %w", err)
	}
	stop := p.watch()
	result, at, err := p.converse(message{Kind: kindJob, Words: []string{job}, Data: input}, answer)
	if verdict := stop(); verdict != nil {
		return nil, &Stopped{at, verdict}
	}
	if err != nil {
		if p.kill(); p.crash.cause != nil {
			return nil, &Stopped{at, p.crash.cause}
		}
		return nil, fmt.Errorf("the worker process ended (%v). Check that the machine has memory to spare", p.command.ProcessState)
	}
	p.release()
	if result.Exceeded {
		return nil, &Stopped{at, limit.Exceeded(result.Err)}
	}
	return result.Data, result.err()
}

func (p *process) converse(job message, answer ask) (result message, at string, err error) {
	for err = p.send.Encode(job); err == nil; {
		var m message
		switch err = p.receive.Decode(&m); {
		case err != nil:
		case m.Kind == kindNote:
			at = m.Words[0]
		case m.Kind == kindQuestion:
			err = p.send.Encode(outOfTurn(answer, m.Words))
		default:
			return m, at, nil
		}
	}
	return message{}, at, err
}

// outOfTurn lets other jobs go on while an answer takes long.
func outOfTurn(answer ask, question []string) message {
	yield := time.AfterFunc(patience, func() { <-turns })
	defer func() {
		if !yield.Stop() {
			turns <- struct{}{}
		}
	}()
	return reply(answer(question...))
}
