package render

import (
	"slices"
	"strings"

	"github.com/windvane-dev/windvane/render/internal/limit"
	"github.com/windvane-dev/windvane/render/spec"
	"github.com/windvane-dev/windvane/secrets"
)

// checkGraph reports what is wrong between units.
func (p *pass) checkGraph() {
	units := map[spec.UnitID]*scope{}
	for _, s := range p.scopes {
		units[s.unit.ID] = s
	}
	// The pod network comes first, so that what is only optional gives way to it.
	for _, optional := range []bool{false, true} {
		for _, s := range p.scopes {
			s.imply(units, optional)
		}
	}
	for _, s := range p.scopes {
		s.checkNeeds(units)
	}
	p.checkCycles(units)
	p.checkSharedState()
}

// makeProblemsFit makes those of each cluster and unit safe to show, and short enough.
func (p *pass) makeProblemsFit() {
	for _, cluster := range p.fleet.Clusters {
		cluster.Problems = abridge(cluster.Problems)
	}
	for _, s := range p.scopes {
		s.unit.Secrets = slices.Compact(slices.Sorted(slices.Values(s.unit.Secrets)))
		if s.failed() {
			mask := secrets.NewMask(s.unit.Secrets, s.fileSecrets)
			problems := s.unit.Problems.Sorted()
			problems = problems[:min(len(problems), limit.Problems+1)]
			for i, problem := range problems {
				problems[i] = conceal(problem, mask)
			}
			s.unit.Problems = abridge(problems)
		}
	}
}

// conceal masks the file too where its name starts with a source's address.
func conceal(problem spec.Problem, mask *secrets.Mask) spec.Problem {
	if problem.Message = mask.Text(problem.Message); remote.MatchString(problem.At.File) {
		problem.At.File = mask.Text(problem.At.File)
	}
	return problem
}

// warn is for a warning that may quote what the unit has resolved.
func (s *scope) warn(warning spec.Problem) {
	s.pass.warn(conceal(warning, secrets.NewMask(s.unit.Secrets)))
}

// imply adds the needs that nobody wrote, but for those that would close a circle.
func (s *scope) imply(units map[spec.UnitID]*scope, optional bool) {
	for _, use := range s.implied {
		if use.Optional != optional || slices.Contains(s.unit.Needs, use.id) || units[use.id].reaches(s, units, map[*scope]bool{}) {
			continue
		}
		if s.need(use.id, use.at); optional {
			s.unit.Optional = append(s.unit.Optional, use.id)
		}
	}
}

func (s *scope) reaches(goal *scope, units map[spec.UnitID]*scope, seen map[*scope]bool) bool {
	if s == nil || s == goal || seen[s] {
		return s == goal
	}
	seen[s] = true
	return slices.ContainsFunc(s.unit.Needs, func(id spec.UnitID) bool { return units[id].reaches(goal, units, seen) })
}

func (s *scope) checkNeeds(units map[spec.UnitID]*scope) {
	for _, need := range s.unit.Needs {
		cluster := s.pass.fleet.Cluster(need.Cluster)
		switch at := s.needAt[need]; {
		case cluster == nil:
			s.problemf(at, "unknown Cluster %q%s", need.Cluster, s.pass.suggest("Cluster", need.Cluster))
		case units[need] != nil || len(cluster.Problems) > 0 || cluster.Absent:
		case need.Kind == spec.KindConnect:
			s.problemf(at, "the Cluster %s has no API server for this App. Give it a connect or a build, or take it out of clusters", need.Cluster)
		default:
			var known []string
			for _, unit := range cluster.Units {
				if unit.ID.Kind == need.Kind {
					known = append(known, unit.ID.Name)
				}
			}
			s.problemf(at, "cluster %s has no %s %q%s", need.Cluster, need.Kind, need.Name, spec.Suggest(need.Name, known))
		}
	}
	for _, use := range s.outputs {
		if declared, read := s.pass.outputs[use.stack]; read && !slices.Contains(declared, use.output) {
			_, problems := use.fail("the stack's module has no output %q%s", use.output, spec.Suggest(use.output, declared))
			s.report(problems...)
		}
	}
}

func (p *pass) checkCycles(units map[spec.UnitID]*scope) {
	done, circles := map[*scope]bool{}, 0
	var visit func(s *scope, chain []*scope)
	visit = func(s *scope, chain []*scope) {
		if start := slices.Index(chain, s); start >= 0 {
			// Units that all need each other have far more circles than anyone can read.
			if circles++; circles <= limit.Problems || !chain[len(chain)-1].failed() {
				reportCycle(append(slices.Clone(chain[start:]), s))
			}
			return
		}
		if s == nil || done[s] {
			return
		}
		for _, need := range s.unit.Needs {
			visit(units[need], append(chain, s))
		}
		done[s] = true
	}
	for _, s := range p.scopes {
		visit(s, nil)
	}
}

// reportCycle takes a chain that ends with its first unit.
func reportCycle(cycle []*scope) {
	const longest = 20
	var names []string
	for _, s := range cycle[:min(len(cycle), longest)] {
		names = append(names, s.unit.ID.String())
	}
	if len(cycle) > longest {
		names = append(names, "...")
	}
	message := "these need each other in a circle: " + strings.Join(names, " -> ") + ". Remove one reference or dependsOn"
	for i, s := range cycle[:len(cycle)-1] {
		if len(s.unit.Problems) <= limit.Problems {
			s.report(spec.Problem{At: s.needAt[cycle[i+1].unit.ID], Message: message})
		}
	}
}

func (p *pass) checkSharedState() {
	type state struct{ location, workspace string }
	users := map[state][]*scope{}
	for _, s := range p.scopes {
		if stack := s.unit.Stack; stack != nil && stack.Backend != nil && stack.Backend.Location != "" && !s.partial() {
			key := state{stack.Backend.Location, stack.Workspace}
			users[key] = append(users[key], s)
		}
	}
	for _, sharing := range users {
		for i := 0; i < len(sharing) && len(sharing) > 1; i++ {
			s, other := sharing[i], sharing[(i+1)%len(sharing)]
			s.problemf(s.unit.At, "%s and %s would share one OpenTofu state. Tell them apart with `workspace: ${{ cluster.name }}`, or with backend",
				s.unit.ID, other.unit.ID)
		}
	}
}
