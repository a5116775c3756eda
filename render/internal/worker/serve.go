package worker

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"net/http"
	"os"
	"runtime/debug"

	"github.com/windvane-dev/windvane/render/internal/limit"
)

// processName is what a worker is started as, and what ps shows.
const processName = "windvane-worker"

// longestError keeps a template from filling status through fail.
const longestError = 64 << 10

type kind int

const (
	kindReply kind = iota
	kindJob
	kindQuestion
	kindNote
)

// message is all that passes between the two processes.
type message struct {
	Kind     kind
	Words    []string
	Data     []byte
	Err      string
	Exceeded bool
}

func reply(data []byte, err error) message {
	if err == nil {
		return message{Data: data}
	}
	if text := err.Error(); len(text) <= longestError {
		return message{Err: text, Exceeded: limit.Is(err)}
	}
	// Cut short, it could end in half of a secret, which no mask knows.
	return message{Err: "it fails with an error that is too long to show"}
}

func (m message) err() error {
	if m.Err == "" {
		return nil
	}
	return errors.New(m.Err)
}

// ask puts a question of a job to the process that has asked for the job.
type ask func(question ...string) ([]byte, error)

// parent is that process, as a job sees it.
type parent struct {
	send     *gob.Encoder
	received chan message
}

func (p parent) ask(question ...string) ([]byte, error) {
	for _, word := range question {
		if err := limit.Check(limit.Name, len(word)); err != nil {
			return nil, err
		}
	}
	p.tell(message{Kind: kindQuestion, Words: question})
	answer := <-p.received
	return answer.Data, answer.err()
}

// note says which part of its input the job is at.
func (p parent) note(at string) {
	p.tell(message{Kind: kindNote, Words: []string{at[:min(len(at), int(limit.Name.Max))]}})
}

func (p parent) tell(m message) {
	if p.send.Encode(m) != nil {
		os.Exit(1)
	}
}

// jobs has each job as a worker does it.
var jobs = map[string]func(input []byte, p parent) ([]byte, error){}

// define returns a function that has a worker do a job.
func define[In, Out any](name string, do func(In, parent) (Out, error)) func(In, ask) (Out, error) {
	jobs[name] = func(encoded []byte, p parent) (output []byte, err error) {
		defer func() {
			if cause := recover(); cause != nil {
				err = fmt.Errorf("it crashed on this input: %v", cause)
			}
		}()
		in, err := decode[In](encoded)
		if err != nil {
			return nil, err
		}
		out, err := do(in, p)
		if err != nil {
			return nil, err
		}
		if output, err = encode(out); err != nil {
			return nil, err
		}
		return output, limit.Check(limit.Text, len(output))
	}
	return func(in In, answer ask) (out Out, err error) {
		encoded, err := encode(in)
		if err != nil {
			return out, err
		}
		if encoded, err = run(name, encoded, answer); err != nil {
			return out, err
		}
		return decode[Out](encoded)
	}
}

func encode[T any](value T) ([]byte, error) {
	var encoded bytes.Buffer
	err := gob.NewEncoder(&encoded).Encode(value)
	return encoded.Bytes(), err
}

func decode[T any](encoded []byte) (value T, err error) {
	err = gob.NewDecoder(bytes.NewReader(encoded)).Decode(&value)
	return value, err
}

func init() {
	if len(os.Args) == 1 && os.Args[0] == processName {
		serve()
	}
}

// serve exits once the parent has gone, even in the middle of a job.
func serve() {
	// Garbage must not count against the limit, and a stack may not use it up.
	debug.SetMemoryLimit(limit.Memory.Max * 2 / 3)
	debug.SetMaxStack(int(limit.Memory.Max / 4))
	// kustomize would download what a plugin names.
	http.DefaultTransport = offline{}
	p := parent{gob.NewEncoder(os.Stdout), make(chan message)}
	os.Stdout = os.Stderr
	go func() {
		for job := range p.received {
			p.tell(reply(jobs[job.Words[0]](job.Data, p)))
		}
	}()
	for receive := gob.NewDecoder(os.Stdin); ; {
		var m message
		if receive.Decode(&m) != nil {
			os.Exit(0)
		}
		p.received <- m
	}
}

type offline struct{}

func (offline) RoundTrip(*http.Request) (*http.Response, error) {
	return nil, errors.New("only a kustomization itself can name a URL. Commit a copy of the file")
}
