package importer

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/windvane-dev/windvane/render/internal/node"
	"github.com/windvane-dev/windvane/render/spec"
)

// pair is one key of a generated ConfigMap or Secret.
type pair struct{ key, text string }

func (c *collector) generator(dir, kind string, g *value) bool {
	if !g.isMap() {
		return true
	}
	for _, literal := range g.list("literals") {
		if key, rest, _ := strings.Cut(literal.text, "="); (kind == "Secret" || isSecretName(key)) && !hasToken(literal) && !standIn.MatchString(rest) {
			if len(rest) > 1 && rest[0] == rest[len(rest)-1] && strings.ContainsAny(rest[:1], `"'`) {
				rest = rest[1 : len(rest)-1]
			}
			literal.text = literalOf(pair{key, c.word(token{file: g.peek("name"), key: key, value: scalar(tagText, c.reveal(rest)), at: literal.at})}).text
			uncomment(g)
		}
	}
	dropped := c.drop(stub("", kind, g.peek("name")))
	for _, entry := range slices.Concat(g.list("files"), g.list("envs")) {
		if !dropped && isRemoteInput(entry) {
			c.remotes = append(c.remotes, entry)
		}
	}
	inlineInputs(dir, g, func(key, name string, at spec.Position) ([]pair, bool) {
		data, err := c.readFile(name, at)
		c.touched[name] = true
		if err != nil || dropped || !c.afford(at, data) {
			return nil, c.fail(err)
		}
		if kind != "Secret" && !isSOPS(data) && !c.hasSecret(data) {
			c.files[name] = cmp.Or(c.files[name], &file{source: source{raw: data}})
			return nil, false
		}
		pairs, err := c.generatorInput(g.peek("name"), key, name, data, kind == "Secret")
		if err != nil {
			c.leftOut(at, "%v, and cannot be kept under secrets/. Copy it, encrypt it with sops, and list it in the generator again", err)
		}
		return pairs, true
	})
	return !dropped
}

// isRemoteInput tells a generator's URL, with or without a key before it.
func isRemoteInput(entry *value) bool {
	_, name, _ := strings.Cut(entry.text, "=")
	return remote.MatchString(entry.text) || remote.MatchString(name)
}

// literalOf has quotes, since kustomize takes one pair of them away.
func literalOf(p pair) *value { return text(p.key + `="` + p.text + `"`) }

// inlineInputs turns those of a generator's files that read answers for into literals.
func inlineInputs(dir string, g *value, read func(key, name string, at spec.Position) ([]pair, bool)) {
	if g.peek("env") != "" {
		g.push("envs", g.get("env")).put("env", nil)
	}
	for _, field := range []string{"envs", "files"} {
		filter(g, field, func(entry *value) bool {
			if isRemoteInput(entry) {
				return true
			}
			key, name, keyed := strings.Cut(entry.text, "=")
			if field == "envs" {
				key, name = "", entry.text
			} else if !keyed {
				key, name = path.Base(entry.text), entry.text
			}
			pairs, inline := read(key, path.Join(dir, name), entry.at)
			for _, p := range pairs {
				g.push("literals", literalOf(p))
			}
			return !inline
		})
	}
}

// generatorInput returns what a file gives to a generator: one key, or with no key, each line's.
// All of each is a token if secret is set, or if the file is encrypted.
func (j *job) generatorInput(generator, key, name string, data []byte, secret bool) ([]pair, error) {
	t := token{file: generator, at: spec.Position{File: name}, sealed: isSOPS(data)}
	plain := data
	if t.sealed {
		if plain, t.hint = j.decrypt(name, data); plain != nil {
			data = plain
		}
	}
	if !utf8.Valid(data) && key != "" {
		return nil, fmt.Errorf("%s is not text", name)
	}
	pairs := []pair{{key, string(data)}}
	if key == "" {
		pairs = dotenv(data)
	}
	var kept []pair
	for _, p := range pairs {
		if plain == nil && key == "" && strings.HasPrefix(p.key, "sops_") {
			continue
		}
		if t.key = p.key; plain != nil {
			t.value = scalar(tagText, p.text)
		}
		if secret || t.sealed || isSecretName(p.key) && p.text != "" && !standIn.MatchString(p.text) {
			p.text = j.word(t)
		} else {
			p.text = j.hideInText(p.text, generator, t.at)
		}
		kept = append(kept, p)
	}
	return kept, nil
}

func dotenv(data []byte) (pairs []pair) {
	for line := range strings.Lines(string(node.UTF8(data))) {
		line = strings.TrimRight(strings.TrimLeft(line, " \t"), "\r\n")
		if key, rest, _ := strings.Cut(line, "="); line != "" && line[0] != '#' {
			pairs = append(pairs, pair{key, rest})
		}
	}
	return pairs
}
