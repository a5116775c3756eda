//go:build linux

package lab

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"

	"github.com/stretchr/testify/require"
)

// Cloud is an API for networks, servers and DNS records, which OpenTofu drives with the provider
// of [TofuConfig]. Its methods are safe for concurrent use, and never fail the test.
type Cloud struct {
	URL string // for LAB_CLOUD_URL

	lab *Lab
	api *http.Server
	// changes counts the calls that are past the hook. One that the hook holds must not hold up the end of the test.
	changes sync.WaitGroup

	mu       sync.Mutex
	closed   bool
	token    string
	hook     func(Call) error
	lastID   int
	created  int
	images   map[string]int // how often each was published
	networks []*cloudNetwork
	servers  []*cloudServer
	records  []record
}

// Call is a change that the cloud is asked for.
type Call struct {
	Verb Verb
	Kind Kind
	Name string // of the network, server or record
}

// Verb is what a [Call] does.
type Verb string

// Only a network's rules and a record's TTL can be updated.
const (
	Create Verb = "create"
	Update Verb = "update"
	Delete Verb = "delete"
)

// Kind is what a [Call] is about.
type Kind string

// The kinds of things in a cloud.
const (
	KindNetwork Kind = "network"
	KindServer  Kind = "server"
	KindRecord  Kind = "record"
)

// Cloud returns the lab's one cloud, which starts empty.
func (l *Lab) Cloud() *Cloud {
	l.t.Helper()
	c, err := l.cloud()
	require.NoError(l.t, err)
	return c
}

func (l *Lab) openCloud() (*Cloud, error) {
	if err := l.internet(); err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	c := &Cloud{URL: "http://" + listener.Addr().String(), lab: l, token: rand.Text(), images: map[string]int{}}
	c.api = &http.Server{Handler: c.handler()}
	go func() { _ = c.api.Serve(listener) }()
	l.onClose(c.close)
	return c, nil
}

// Token is for LAB_CLOUD_TOKEN.
func (c *Cloud) Token() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.token
}

// RotateToken returns a new token, and the old one stops working.
func (c *Cloud) RotateToken() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.token = rand.Text()
	return c.token
}

// Intercept has hook called before each change that comes through the API, in place of any earlier
// hook. Nil removes it. It runs on the call's goroutine with no lock held. It may block,
// or return an error, which refuses the change and which OpenTofu shows.
func (c *Cloud) Intercept(hook func(Call) error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.hook = hook
}

// change does what a call asks for, if the hook lets it.
func (c *Cloud) change(call Call, do func() error) error {
	c.mu.Lock()
	hook := c.hook
	c.mu.Unlock()
	if hook != nil {
		if err := hook(call); err != nil {
			return err
		}
	}
	return c.whileOpen(do)
}

func (c *Cloud) whileOpen(do func() error) error {
	c.mu.Lock()
	if c.closed {
		c.mu.Unlock()
		return errors.New("the test has ended")
	}
	c.changes.Add(1)
	c.mu.Unlock()
	defer c.changes.Done()
	return do()
}

// newID needs c.mu. Unlike addresses, IDs are never used again.
func (c *Cloud) newID(kind Kind) string {
	c.lastID++
	return fmt.Sprintf("%s-%d", kind, c.lastID)
}

func (c *Cloud) close() error {
	c.mu.Lock()
	c.closed = true
	c.mu.Unlock()
	errs := []error{c.api.Close()}
	c.changes.Wait()
	for _, n := range c.networks {
		errs = append(errs, n.private.close())
	}
	return errors.Join(errs...)
}
