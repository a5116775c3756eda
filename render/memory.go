package render

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"slices"

	"github.com/windvane-dev/windvane/render/spec"
	"github.com/windvane-dev/windvane/secrets"
)

// memory is the work of one pass that the next may reuse. What a pass does not
// use is dropped.
type memory struct {
	definitions map[string]*definitionFile
	decrypted   map[[sha256.Size]byte]*decrypted
	apps        map[spec.UnitID]*build[*builtApp]
	modules     map[spec.UnitID]*build[*module]
	templates   map[spec.UnitID]*build[map[location]*module]
}

func newMemory() memory {
	return memory{
		definitions: map[string]*definitionFile{}, decrypted: map[[sha256.Size]byte]*decrypted{},
		apps: map[spec.UnitID]*build[*builtApp]{}, modules: map[spec.UnitID]*build[*module]{},
		templates: map[spec.UnitID]*build[map[location]*module]{},
	}
}

// build is a result, and all that went into it.
type build[T any] struct {
	value       T
	fingerprint string

	settings   string
	read       reading
	references []resolved
	secrets    []string
	sources    []sourceUse
	// refusal is set for one that had to be stopped, so that it does not hold up every pass.
	refusal spec.Problems
}

// resolved is a reference and the value that it had.
type resolved struct {
	name  string
	at    spec.Position
	value json.RawMessage
}

// rebuild returns the last build of the scope's unit if nothing that it read has
// changed, and else a new one.
func rebuild[T any](s *scope, last, next map[spec.UnitID]*build[T], settings string, run func() (T, string)) *build[T] {
	b := last[s.unit.ID]
	moved := func(use sourceUse) bool { return s.pass.known.Sources[use.source].Revision != use.revision }
	if b == nil || b.settings != settings || !s.files.agrees(b.read) || slices.ContainsFunc(b.sources, moved) || !s.resolvesTo(b.references) {
		s.files, s.references, s.fileSecrets = s.pass.files(), nil, nil
		b = &build[T]{settings: settings}
		before := len(s.unit.Problems)
		if b.value, b.fingerprint = run(); s.budgets.stopped {
			b.refusal = slices.Clone(s.unit.Problems[before:])
		}
		b.read, b.references, b.secrets, b.sources = s.files.reading(), s.references, s.fileSecrets, s.sources
	} else {
		for _, use := range b.sources {
			s.fetch(use.source, use.at)
		}
		s.report(b.refusal...)
	}
	s.unit.Secrets = append(s.unit.Secrets, b.secrets...)
	if (len(s.unit.Problems) == 0 || b.refusal != nil) && !s.blind && s.unit.Fetching == "" {
		next[s.unit.ID] = b
	}
	return b
}

// resolvesTo resolves the references again, with all that this records about
// the unit, provided that each has its old value.
func (s *scope) resolvesTo(references []resolved) bool {
	trial := &scope{pass: s.pass, cluster: s.cluster, tenant: s.tenant, unit: &spec.Unit{ID: s.unit.ID, Credentials: s.unit.Credentials}}
	for _, reference := range references {
		if value, problems := trial.resolve(reference.name, reference.at); len(problems) > 0 || !bytes.Equal(value.JSON(), reference.value) {
			return false
		}
	}
	for _, reference := range references {
		_, _ = s.resolve(reference.name, reference.at)
	}
	return true
}

// decrypted is a SOPS file, or why it could not be opened.
type decrypted struct {
	*secrets.File
	// blind is set if there was no key, so that File is only an outline.
	blind    bool
	problems spec.Problems
}

// decrypt asks for each file's key once, which may be a call to a KMS. Only a
// failure is tried again in the next pass. With a recipient, only its key is used.
func (p *pass) decrypt(name string, data []byte, recipient string) *decrypted {
	key := sha256.Sum256(append([]byte(name+"\x00"+recipient+"\x00"), data...))
	if done := p.next.decrypted[key]; done != nil {
		return done
	}
	result := p.last.decrypted[key]
	if result == nil || result.blind || result.problems != nil {
		result = p.decryptAnew(name, data, recipient)
	}
	p.next.decrypted[key] = result
	return result
}

func (p *pass) decryptAnew(name string, data []byte, recipient string) *decrypted {
	result := &decrypted{problems: checkEncrypted(name, data)}
	if result.problems != nil {
		return result
	}
	ring := p.options.Keyring
	if recipient != "" {
		ring = ring.Only(recipient)
	}
	var err error
	result.File, err = ring.Decrypt(name, data)
	if errors.Is(err, secrets.ErrNoKey) && p.options.KeyOptional {
		p.warn(spec.Position{File: name}.Problemf("no key is at hand, so its values and its MAC were not checked"))
		result.blind = true
		result.File, err = secrets.Outline(name, data)
	}
	if failure, failed := errors.AsType[*secrets.Error](err); failed {
		result.problems = spec.Problems{spec.Position{File: name, Line: failure.Line}.Problemf("%v", failure)}
	}
	return result
}
