package machines

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/windvane-dev/windvane/apply"
)

// say tells what is being done to a machine, until [Plan.conclude].
func (p *Plan) say(name, doing string) {
	p.locked(func() { p.doing[name] = doing })
	p.announce()
}

// conclude notes how some work on a machine has ended.
func (p *Plan) conclude(name string, err error) {
	waiting, waits := errors.AsType[apply.Waiting](err)
	p.locked(func() {
		delete(p.doing, name)
		if waits {
			p.waiting[name] = string(waiting)
		} else if err != nil && !errors.Is(err, context.Canceled) {
			p.failures[name] = cmp.Or(p.failures[name], err)
		}
	})
	p.announce()
}

func (p *Plan) announce() {
	p.report()
	p.locked(func() {
		var lines []string
		for _, name := range slices.Sorted(maps.Keys(p.doing)) {
			lines = append(lines, name+": "+p.doing[name])
		}
		const shown = 3
		if len(lines) > shown {
			lines = append(lines[:shown], fmt.Sprintf("and %d more", len(lines)-shown))
		}
		if p.cluster.Progress != nil {
			p.cluster.Progress(p.mask.Text(strings.Join(lines, "; ")))
		}
	})
}

func (p *Plan) logf(format string, args ...any) {
	if p.cluster.Log != nil {
		p.cluster.Log(p.mask.Text(fmt.Sprintf(format, args...)))
	}
}

// timed does one thing to a machine, and logs how long that took.
func (p *Plan) timed(name, doing, done string, do func() error) error {
	p.say(name, doing)
	began := time.Now()
	err := do()
	if err == nil {
		p.logf("%s: %s in %s", name, done, time.Since(began).Round(100*time.Millisecond))
	}
	return err
}
