package reconcile

import (
	"reflect"

	"github.com/windvane-dev/windvane/render/spec"
)

// rules are the parts of a policy that no commit can loosen for itself.
type rules struct {
	// Accepted are the last accepted ones. They count beside looser ones, until the
	// commit that brought those is wholly applied.
	Accepted spec.Policy `json:"accepted"`
	// Latest are the head's. They came with the commit Since, while the cluster was at From.
	Latest spec.Policy `json:"latest"`
	Since  string      `json:"since"`
	From   string      `json:"from"`
}

func rulesOf(policy spec.Policy) spec.Policy {
	return spec.Policy{Gate: policy.Gate, After: policy.After, Windows: policy.Windows}
}

// tighten takes on what is stricter in a policy.
func (r *rules) tighten(policy spec.Policy) {
	r.Accepted.Gate = r.Accepted.Gate.Stricter(policy.Gate)
	if r.Accepted.After == nil {
		r.Accepted.After = policy.After
	}
	if len(r.Accepted.Windows) == 0 {
		r.Accepted.Windows = policy.Windows
	}
}

// noteRules comes before the cluster moves to another commit.
func (f *fleet) noteRules(c *cluster) {
	head, latest := f.commits.head, rulesOf(c.desired.Policy)
	pending := !reflect.DeepEqual(latest, c.Accepted)
	if !reflect.DeepEqual(latest, c.Latest) || pending && !head.Contains(c.Since) {
		c.Latest, c.Since, c.From = latest, head.Revision(), c.Pin
	}
}

// loosen is for a cluster that is wholly applied. One that is behind has yet to be
// judged for the commit that changed its rules. Another branch may never get that
// very commit, so there it is a later one with the same rules.
func (f *fleet) loosen(c *cluster) {
	if reflect.DeepEqual(c.Latest, c.Accepted) {
		return
	}
	onBranch := c.desired.Follow != nil && c.desired.Follow.Branch != ""
	if f.commits.contains(c.Pin, c.Since) || onBranch && c.Pin != c.From && reflect.DeepEqual(rulesOf(c.desired.OwnPolicy), c.Latest) {
		c.Accepted = c.Latest
	}
}

// conditions are what a commit has to meet under a policy. The policy's own is first.
func (r *rules) conditions(policy spec.Policy) (all []spec.After) {
	if policy.After != nil {
		all = append(all, *policy.After)
	}
	if former := r.Accepted.After; former != nil && !reflect.DeepEqual(former, policy.After) {
		all = append(all, *former)
	}
	return all
}
