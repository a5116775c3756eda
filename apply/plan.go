package apply

import (
	"context"
	"errors"
	"fmt"
)

// Plan is what one unit would change. Making it changes nothing.
type Plan interface {
	Steps() []Step
	// Do does exactly the steps, at most once.
	Do(ctx context.Context) error
	// Discard releases what the plan holds, whether or not it was done.
	Discard()
}

// ErrPlanAgain is from a [Plan.Do] that cleared the way for a new plan.
var ErrPlanAgain = errors.New("the unit needs a new plan")

// ErrNextWave is an [ErrPlanAgain] from a plan that has got some of its steps done, so any number may follow.
var ErrNextWave = fmt.Errorf("%w", ErrPlanAgain)

// Waiting is from a [Plan.Do] that did all it can for now. It says what for.
type Waiting string

func (w Waiting) Error() string { return string(w) }
