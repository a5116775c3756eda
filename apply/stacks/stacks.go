// Package stacks plans and applies OpenTofu root modules. An apply runs in a
// process of its own, which outlives the daemon.
package stacks

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/windvane-dev/windvane/apply"
	"github.com/windvane-dev/windvane/apply/store"
	"github.com/windvane-dev/windvane/render/spec"
)

// Options configure a [Runner].
type Options struct {
	Store    *store.Store
	StateDir string
	// Program is tofu or terraform, by name or path. The default is the first
	// of them on PATH.
	Program string
	// PassEnv names the variables that OpenTofu gets beyond the usual ones.
	PassEnv []string
	// Applier is the command line of a process that calls [ServeApply].
	Applier []string
	// Silence is how long an apply on another replica may give no sign of life.
	Silence time.Duration
}

// Runner runs the stacks of one state dir. It is safe for concurrent use.
type Runner struct {
	options Options
	// planning bounds the plans under way, and previewing the previews, which so take
	// no turn from them. Applies, which mostly wait, are not bound.
	planning, previewing turns
	// shared is nil if states are kept in the state dir.
	shared *kubeStates
	lookup *lookup
}

type lookup struct {
	sync.Mutex
	found *program
}

type program struct {
	path       string
	isOpenTofu bool
}

// NewRunner does not look for the program: a repo without stacks needs none.
func NewRunner(options Options) (*Runner, error) {
	for _, name := range options.PassEnv {
		if err := spec.CheckEnv(name); err != nil {
			return nil, fmt.Errorf("--pass-env: %w", err)
		}
	}
	r := &Runner{options: options, planning: make(turns, max(4, runtime.NumCPU())), previewing: make(turns, max(2, runtime.NumCPU()/2)), lookup: &lookup{}}
	var err error
	if r.options.StateDir, err = filepath.Abs(options.StateDir); err == nil && options.Store.Home() != nil {
		r.shared, err = newKubeStates(*options.Store.Home())
	}
	return r, err
}

// On returns the same runner on a guarded view of its store.
func (r *Runner) On(s *store.Store) *Runner {
	guarded := *r
	guarded.options.Store = s
	return &guarded
}

func (r *Runner) program(ctx context.Context) (program, error) {
	r.lookup.Lock()
	defer r.lookup.Unlock()
	if r.lookup.found != nil {
		return *r.lookup.found, nil
	}
	names := []string{"tofu", "terraform"}
	if r.options.Program != "" {
		names = []string{r.options.Program}
	}
	for _, name := range names {
		path, err := exec.LookPath(name)
		if err != nil {
			continue
		}
		if path, err = filepath.Abs(path); err != nil {
			return program{}, err
		}
		command := exec.CommandContext(ctx, path, "version")
		command.Env = []string{"CHECKPOINT_DISABLE=1", "PATH=" + os.Getenv("PATH"), "HOME=" + os.Getenv("HOME")}
		version, err := command.Output()
		if err != nil {
			return program{}, fmt.Errorf("run %s version: %w", path, err)
		}
		r.lookup.found = &program{path: path, isOpenTofu: strings.HasPrefix(string(version), "OpenTofu")}
		return *r.lookup.found, nil
	}
	return program{}, errors.New("cannot find " + strings.Join(names, " or ") + ". Install OpenTofu on PATH, or name the program with --tofu")
}

// Stack is one stack to plan.
type Stack struct {
	// ID names the stack's record and folder. It outlasts renames.
	ID      string
	Desired *spec.DesiredStack
	Secrets []string
	// Remove destroys the stack as it was last applied. Of Desired, which may
	// then be nil, only Env is used.
	Remove bool
	// Scope, if set, picks the changes to make. The others are left undone.
	Scope func(address string, action apply.Action) bool
	// Resources is how many the stack is said to have, should it have no record.
	Resources int
	// CaughtUp is set if its cluster has applied the newest commit that it follows.
	CaughtUp bool
	// PlanEnv, unless it is nil, goes before the stack's own in a preview.
	PlanEnv map[string]string
	// Log takes what an apply has done, and Progress how far it has come. A preview needs neither.
	Log, Progress func(text string)
}

// Summary is what a stack's state held when it was last read.
type Summary struct {
	Resources int                    `json:"resources"`
	Outputs   map[string]spec.Output `json:"outputs"`
}

type record struct {
	Summary
	// Desired is what was last applied or tried. It says where the state is.
	Desired *spec.DesiredStack `json:"desired"`
	Secrets []string           `json:"secrets"`
	// Applying is set before an apply starts, and cleared once its end is known.
	Applying bool `json:"applying"`
	// Crash is the last apply that died or did not save, until one succeeds.
	Crash *crash `json:"crash"`
	// Restored is the time of the backup that the state is from, until its cluster has caught
	// up. Edited is set before an operator changes the state, until a plan is done.
	Restored time.Time `json:"restored,omitzero"`
	Edited   bool      `json:"edited,omitempty"`
}

type crash struct {
	Started time.Time `json:"started"`
	Noticed time.Time `json:"noticed"`
	// Beat is the last that another replica's apply gave.
	Beat int `json:"beat,omitempty"`
	// Who is the user and the machine that it ran as, as a lock names them.
	Who      string   `json:"who"`
	Created  []string `json:"created"`
	Underway []string `json:"underway"`
	// Accepted is set once someone has approved going on.
	Accepted bool `json:"accepted"`
}

func recordKey(id string) string { return "stack/" + id }

// backupKey holds the state as it was before the last apply.
func backupKey(id string) string { return "stack-backup/" + id }

// Summary returns nil for a stack that was never applied.
func (r *Runner) Summary(id string) (*Summary, error) {
	rec, err := store.Get[record](r.options.Store, recordKey(id))
	if err != nil || rec.Desired == nil {
		return nil, err
	}
	return &rec.Summary, nil
}

func (r *Runner) home(id string) string { return filepath.Join(r.options.StateDir, "stacks", id) }
