// Package apply holds the step: the one way in which every kind of unit says
// what it would change. Its sub-packages plan and do the steps.
package apply

// Action is what a step does to the thing at its address.
type Action string

// The actions. To forget is to stop managing something and leave it in place.
const (
	Create  Action = "create"
	Update  Action = "update"
	Replace Action = "replace"
	Delete  Action = "delete"
	Forget  Action = "forget"
)

// Step is one change to one thing. All but Identity is masked and may be shown.
type Step struct {
	Address     string `json:"address" yaml:"address"`
	Action      Action `json:"action" yaml:"action"`
	Destructive bool   `json:"destructive" yaml:"destructive"`
	// Reason says why the step is needed, where the diff does not.
	Reason string `json:"reason,omitempty" yaml:"reason,omitempty"`
	// Diff has one line for each line of the thing, led by "+", "-" or " ".
	Diff string `json:"diff,omitempty" yaml:"-"`

	// Repair marks a step that restores what was already applied once. No gate
	// holds it.
	Repair bool `json:"repair,omitempty" yaml:"-"`
	// Unsure marks a step taken when Windvane cannot tell what exists. Every
	// gate holds it, even "none".
	Unsure bool `json:"unsure,omitempty" yaml:"-"`
	// Identity is what an approval of the step is an approval of: the values
	// that force it, and the ID of what it destroys. It may hold secrets.
	Identity string `json:"-" yaml:"-"`
}
