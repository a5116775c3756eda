package stacks

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/hashicorp/terraform-exec/tfexec"
	"github.com/zclconf/go-cty/cty"

	"github.com/windvane-dev/windvane/apply"
	"github.com/windvane-dev/windvane/apply/store"
	"github.com/windvane-dev/windvane/render/spec"
)

// secretLimit leaves a margin under the 1 MiB of a Kubernetes Secret.
const secretLimit = 900 << 10

// state is an OpenTofu state. The zero value is none.
type state struct {
	text      string
	Lineage   string                 `json:"lineage"`
	Serial    int                    `json:"serial"`
	Outputs   map[string]spec.Output `json:"outputs"`
	Resources []struct {
		Module, Mode, Type, Name string
		Instances                []struct {
			Key json.RawMessage `json:"index_key"`
		}
	} `json:"resources"`
}

func (s state) addresses() []string { return s.addressesOf("managed") }

func (s state) addressesOf(modes ...string) []string {
	addresses := []string{}
	for _, r := range s.Resources {
		address := r.Type + "." + r.Name
		if r.Mode == "data" {
			address = "data." + address
		}
		for _, instance := range r.Instances {
			index, key := "", ""
			if json.Unmarshal(instance.Key, &key) == nil {
				index = "[" + string(hclwrite.TokensForValue(cty.StringVal(key)).Bytes()) + "]"
			} else if instance.Key != nil {
				index = "[" + string(instance.Key) + "]"
			}
			if slices.Contains(modes, r.Mode) {
				addresses = append(addresses, strings.TrimPrefix(r.Module+"."+address, ".")+index)
			}
		}
	}
	slices.Sort(addresses)
	return addresses
}

func (w *workdir) pull(ctx context.Context) (state, error) {
	var s state
	if w.noWorkspace || w.localState() != "" && !fileExists(w.localState()) {
		return s, nil
	}
	var err error
	if s.text, err = w.StatePull(ctx); err != nil || strings.TrimSpace(s.text) == "" {
		return state{}, commandError("reading the state", err)
	}
	if json.Unmarshal([]byte(s.text), &s) != nil {
		return s, errors.New("reading the state failed: it is not in a format that Windvane knows")
	}
	return s, nil
}

// push hands the state over through a named pipe, so that it is not on disk.
func (w *workdir) push(ctx context.Context, s state, options ...tfexec.StatePushCmdOption) error {
	name := filepath.Join(w.dir, "state.pipe")
	_ = os.Remove(name)
	if err := syscall.Mkfifo(name, 0o600); err != nil {
		return err
	}
	defer os.Remove(name)
	written := make(chan struct{})
	go func() {
		defer close(written)
		_ = os.WriteFile(name, []byte(s.text), 0o600) // OpenTofu rejects a part
	}()
	err := w.StatePush(ctx, name, append([]tfexec.StatePushCmdOption{tfexec.Lock(true)}, options...)...)
	// If OpenTofu never opened the pipe, the writer is still waiting for a reader.
	for waiting := true; waiting; {
		if reader, err := os.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0); err == nil {
			_ = reader.Close()
		}
		select {
		case <-written:
			waiting = false
		case <-time.After(10 * time.Millisecond):
		}
	}
	return commandError("writing the state", err)
}

// moveState copies the state to the new backend, and leaves the old one as it is.
func (p *Plan) moveState(ctx context.Context) error {
	p.former.clean()
	if err := p.runner.open(ctx, p.work); err != nil {
		return err
	}
	there, err := p.work.pull(ctx)
	switch {
	case err != nil:
	case p.state.text == "":
	case len(there.addresses()) == 0, there.Lineage == p.state.Lineage && there.Serial < p.state.Serial:
		err = p.work.push(ctx, p.state)
	case there.Lineage != p.state.Lineage && !slices.Equal(there.addresses(), p.state.addresses()):
		err = fmt.Errorf("%s already holds another state, with %d resources. Point the stack at an empty one", p.work.describe(), len(there.addresses()))
	}
	// If it was a state that the former backend did not take, that one has now been saved.
	for _, file := range erroredFiles(p.work.home, p.record.Desired) {
		if err == nil {
			err = p.shelve(file)
		}
	}
	if err != nil {
		return err
	}
	p.record.Desired, p.record.Secrets = p.work.desired, p.allSecrets()
	if err := p.save(); err != nil {
		return err
	}
	return apply.ErrPlanAgain
}

// prepare checks that the new state can be written, and copies the old one.
func (p *Plan) prepare() error {
	planned, _ := json.Marshal(p.planned.PlannedValues)
	if backend := p.work.desired.Backend; p.work.shared != nil || backend != nil && backend.Type == "kubernetes" {
		if size := max(p.storedSize([]byte(p.state.text)), p.storedSize(planned)); size > secretLimit && !p.stack.Remove {
			return fmt.Errorf("the state would take about %d KiB, and the kubernetes backend holds at most 1,024. Split the module, or give it another backend", size>>10)
		}
	}
	free, err := freeSpace(p.work.home)
	if err != nil {
		return err
	}
	// OpenTofu and Windvane each keep a copy, and sealing makes them larger.
	if need := uint64(8*(len(p.state.text)+len(planned)) + spareDisk); free < need {
		return fmt.Errorf("the state dir has %d MiB free, and an apply needs %d to be sure of saving its state. Free some space", free>>20, need>>20)
	}

	if err := p.work.copyState(); err != nil {
		return err
	}
	return store.Put(p.runner.options.Store, backupKey(p.stack.ID), p.state.text)
}

// storedSize is that of content in a backend that compresses, which it cannot
// do once it is encrypted.
func (p *Plan) storedSize(content []byte) int {
	if p.work.desired.OwnEncryption || p.work.desired.Backend == nil {
		return len(content)
	}
	return len(compress(content))
}
