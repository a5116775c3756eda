package render

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/windvane-dev/windvane/render/internal/limit"
	"github.com/windvane-dev/windvane/render/internal/node"
	"github.com/windvane-dev/windvane/render/spec"
	"github.com/windvane-dev/windvane/secrets"
)

const secretsDir = "secrets"

// reference is one ${{ ... }} being resolved.
type reference struct {
	name string
	at   spec.Position
}

func (r reference) fail(format string, args ...any) (*node.Node, spec.Problems) {
	return nil, spec.Problems{r.at.Problemf("${{ %s }}: "+format, append([]any{r.name}, args...)...)}
}

// follow goes down a path from n, which the start of the reference named.
func (r reference) follow(n *node.Node, path []string) (*node.Node, spec.Problems) {
	for len(path) > 0 && !n.Opaque {
		child, rest := n.Step(path)
		switch {
		case child == nil && n.Is(node.Map):
			return r.fail("there is no key %q%s", path[0], spec.Suggest(path[0], n.Names()))
		case child == nil:
			return r.fail("%q is not in the value before it, which is %s. Correct the reference", path[0], n.Kind)
		}
		n, path = child, rest
	}
	return n, nil
}

// resolve is a [node.Resolver]. Once the unit's references are past a limit, each has that one problem.
func (s *scope) resolve(name string, at spec.Position) (value *node.Node, problems spec.Problems) {
	if s.budgets.overdrawn != nil {
		return nil, s.budgets.overdrawn
	}
	budget := &s.budgets.referred
	err := cmp.Or(limit.Check(limit.Name, len(name)), limit.Check(limit.Depth, len(s.resolving)), budget.Spend(limit.References, 1))
	if err == nil {
		if value, problems = s.lookUp(reference{name, at}); problems != nil {
			return nil, problems
		}
		err = value.Extent().Spend(budget)
	}
	if err != nil {
		s.budgets.overdrawn = spec.Problems{s.overBudget("${{ "+name+" }}", at, err)}
		return nil, s.budgets.overdrawn
	}
	return value, nil
}

func (s *scope) lookUp(r reference) (*node.Node, spec.Problems) {
	switch path := strings.Split(r.name, "."); {
	case path[0] == "cluster" && len(path) > 1:
		return r.follow(s.cluster.self, path[1:])
	case path[0] == "vars" && len(path) > 1:
		return s.variable(r, path[1:])
	case path[0] == "secrets" && len(path) > 1:
		return s.secret(r, path[1], path[2:])
	case path[0] == "credentials" && len(path) > 1:
		return s.credential(r, strings.Join(path[1:], "."))
	case s.addOn != nil && r.at == s.addOn.at && len(path) > 1 && slices.Contains([]string{"settings", "built", "mirror"}, path[0]):
		return s.entryReference(r, path[0], path[1:])
	case path[0] == "stacks" && len(path) > 2:
		return s.output(r, s.cluster.Name, path[1], path[2:])
	case path[0] == "clusters" && len(path) > 4 && path[2] == "stacks":
		return s.output(r, path[1], path[3], path[4:])
	}
	return r.fail("unknown reference. Use cluster.name, cluster.labels.KEY, vars.KEY, secrets.NAME.KEY, credentials.NAME, stacks.NAME.OUTPUT " +
		"or clusters.NAME.stacks.NAME.OUTPUT, or write $${{ for the literal text")
}

// variable resolves only the var that is asked for, so that a var with a stack's
// output in it holds up only its users.
func (s *scope) variable(r reference, path []string) (*node.Node, spec.Problems) {
	n := cmp.Or(s.cluster.spec.Get("vars"), &node.Node{Kind: node.Map})
	for len(path) > 0 && n.Kind >= node.List {
		child, rest := n.Step(path)
		if child == nil {
			return r.fail("the vars of cluster %s have no key %q%s", s.cluster.Name, path[0], spec.Suggest(path[0], n.Names()))
		}
		n, path = child, rest
	}
	return s.expand(r, "var", n, n, path)
}

// expand resolves the references in a var or a setting, which is told from others by how it is written, and goes down a path.
func (s *scope) expand(r reference, kind string, written, value *node.Node, path []string) (*node.Node, spec.Problems) {
	if slices.Contains(s.resolving, written) {
		return r.fail("this %s refers to itself. Break the circle", kind)
	}
	s.resolving = append(s.resolving, written)
	value, problems := node.Substitute(value, s.resolve)
	if s.resolving = s.resolving[:len(s.resolving)-1]; len(problems) > 0 {
		return nil, problems
	}
	return r.follow(value, path)
}

// secretFile is a file under secrets/.
type secretFile struct {
	*decrypted
	// target is where name leads, if that is a link.
	name, target string
	// keys is nil if the file is not a map.
	keys *node.Node
}

func (p *pass) secretFile(r reference, name, recipient string) (*secretFile, spec.Problems) {
	if file := p.secretFiles[name+" "+recipient]; file != nil {
		return file, file.problems
	}
	f := p.files()
	paths, _ := f.list(secretsDir)
	var known, matches []string
	for _, candidate := range slices.DeleteFunc(paths, hidden) {
		stem, _, _ := strings.Cut(path.Base(candidate), ".")
		if known = append(known, stem); stem == name {
			matches = append(matches, candidate)
		}
	}
	var problems spec.Problems
	var data []byte
	var err error
	if len(matches) == 0 {
		_, problems = r.fail("there is no file %s/%s.*%s", secretsDir, name, spec.Suggest(name, known))
	} else if len(matches) > 1 {
		_, problems = r.fail("both %s match. Keep one", strings.Join(matches, " and "))
	} else if data, err = f.read(matches[0]); err != nil {
		_, problems = r.fail("%v", err)
	}
	if problems != nil {
		return nil, problems
	}

	file := &secretFile{decrypted: p.decrypt(matches[0], data, recipient), name: matches[0]}
	file.target, _, _ = f.resolve(file.name)
	if file.problems == nil {
		if documents, _ := node.Parse("", file.YAML); len(documents) > 0 {
			file.keys = documents[0].KeepingText().Rewrite(func(scalar node.Node) node.Node {
				scalar.Opaque = file.blind && scalar.Text == secrets.Undecrypted
				return scalar
			})
		}
	}
	p.secretFiles[name+" "+recipient] = file
	return file, file.problems
}

func (s *scope) secret(r reference, name string, path []string) (*node.Node, spec.Problems) {
	file, problems := cmp.Or(s.secrets, s.pass).secretFile(r, name, s.tenant.recipient())
	if file != nil && !s.tenant.mayRead(file.target) {
		return r.fail("%s", s.tenant.refuseSecret(file.target))
	}
	if problems != nil {
		return nil, problems
	}
	s.blind = s.blind || file.blind
	if len(path) == 0 {
		s.unit.Secrets = append(s.unit.Secrets, string(file.Plain))
		// Nothing takes a kubeconfig apart but the client, and its short values
		// are words like "prod" and "Config", which messages need.
		if s.unit.ID.Kind != spec.KindConnect {
			s.unit.Secrets = append(s.unit.Secrets, file.Values...)
		}
		return &node.Node{Kind: node.String, Text: string(file.Plain), Opaque: file.blind}, nil
	}
	if file.keys == nil {
		return r.fail("%s was encrypted as one piece, so it has no keys. Use ${{ secrets.%s }} for all of it", file.name, name)
	}
	value, problems := r.follow(file.keys, path)
	if value.Is(node.String) && strings.TrimSpace(value.Text) == secrets.Placeholder {
		return s.unfilled(r, file.name)
	}
	s.markSecret(value)
	return value, problems
}

// unfilled keeps a placeholder from being sent anywhere as a credential.
func (s *scope) unfilled(r reference, file string) (*node.Node, spec.Problems) {
	_, problems := r.fail("this has yet to be filled in. Run `sops edit %s`", file)
	if !s.pass.options.Draft {
		return nil, problems
	}
	s.pass.warn(problems...)
	s.blind = true
	return &node.Node{Kind: node.String, Text: secrets.Undecrypted, Opaque: true}, nil
}

func (s *scope) markSecret(value *node.Node) {
	for scalar := range value.Scalars() {
		if scalar.Kind != node.Bool {
			s.unit.Secrets = append(s.unit.Secrets, scalar.Text)
		}
	}
}

// outputUse is checked once every stack's module has been read.
type outputUse struct {
	reference
	stack  spec.UnitID
	output string
}

func (s *scope) output(r reference, cluster, stack string, path []string) (*node.Node, spec.Problems) {
	if cluster == s.cluster.writtenName {
		cluster = s.cluster.Name
	}
	id := spec.UnitID{Cluster: cluster, Kind: spec.KindStack, Name: stack}
	s.need(id, r.at)
	s.outputs = append(s.outputs, outputUse{r, id, path[0]})

	output := s.pass.known.Outputs[id][path[0]]
	name := "stacks." + stack + "." + path[0]
	if cluster != s.cluster.Name {
		name = "clusters." + cluster + "." + name
	}
	if output.Sensitive && !s.tenant.mayRead(name) {
		return r.fail("%s", s.tenant.refuseSecret(name))
	}
	_, problems := r.fail("the stack has no value for this output. OpenTofu leaves out one that is null")
	if documents, _ := node.ParseJSON("", output.Value); len(documents) > 0 {
		var value *node.Node
		if value, problems = r.follow(documents[0], path[1:]); problems == nil {
			if output.Sensitive {
				s.markSecret(value)
			}
			return value, nil
		}
	}
	// The stack's next apply may yet give it the value.
	if s.unit.Awaits == nil {
		s.unit.Awaits = &problems[0]
	}
	return &node.Node{Kind: node.String, Text: spec.Unknown, Opaque: true}, nil
}
