package importer

import (
	"cmp"
	"encoding/base64"
	"regexp"
	"strconv"
	"strings"

	kubeyaml "sigs.k8s.io/yaml"

	"github.com/windvane-dev/windvane/render/internal/limit"
	"github.com/windvane-dev/windvane/render/spec"
)

// variables are those of a Kustomization's postBuild.
type variables struct {
	*flux
	owner  string
	values map[string]string
	// missing is the last entry of substituteFrom that the input does not have.
	missing *value
}

var (
	// expression matches an escaped $, or ${NAME} with what may follow the name.
	expression = regexp.MustCompile(`\$\$|\$\{(\w+)((?:[^{}]|\{[^{}]*\})*)\}`)
	operator   = regexp.MustCompile(`(?s)^(?::[-=?+]|=)(.*)|^(\^\^|,,)$|^:(\d+)(?::(\d+))?$|^(//?)([^/#%\\][^/\\]*)/?([^\\]*)$`)
)

// readVariables returns nil if Flux would substitute nothing.
func (f *flux) readVariables(k *object) *variables {
	s := &variables{flux: f, owner: k.name(), values: map[string]string{}}
	for _, from := range k.list("spec.postBuild.substituteFrom") {
		found, optional := f.find(from.str("kind"), k.namespace(), from.str("name")), from.on("optional")
		switch {
		case found != nil:
			found.consumed = true
			for key, data := range f.dataOf(found).fields() {
				s.values[key] = f.oneLine(data.text)
			}
		case optional:
			f.leftOut(from.at, "the optional %s %s is not in the input. If the cluster has it, add its variables by hand", from.peek("kind"), from.peek("name"))
		default:
			s.missing = from
			f.check(from.at, "the %s %s is not in the input, so each variable with no other value is left to fill in. "+
				"Look whether it also sets one that has another", from.peek("kind"), from.peek("name"))
		}
	}
	for key, item := range k.textMap("spec.postBuild.substitute").fields() {
		s.values[key] = f.oneLine(item.text)
	}
	if always := k.str("spec.postBuild.substituteStrategy") == "Always"; len(s.values) == 0 && s.missing == nil && !always {
		return nil
	}
	return s
}

// oneLine does to a variable what Flux does.
func (f *flux) oneLine(s string) string {
	return f.changeSecrets(strings.ReplaceAll(s, "\n", ""), func(secret string) *value { return typed(strings.ReplaceAll(secret, "\n", "")) })
}

// dataOf returns the keys of a ConfigMap or a Secret, decoded. Those of a Secret are tokens.
func (f *flux) dataOf(o *object) *value {
	data := newMap()
	decode := func(s string) string {
		decoded, _ := base64.StdEncoding.DecodeString(s) // the server takes no other
		return string(decoded)
	}
	for key, item := range o.get("data").fields() {
		s := item.text
		switch t := f.token(s); {
		case o.kindName() != "Secret":
		case t == nil:
			// A generator has encoded its token.
			if s = decode(s); !tokenWord.MatchString(s) {
				s = f.word(token{file: o.name(), key: key, value: scalar(tagText, s), at: item.at})
			}
		case t.value == nil:
			s = f.fillIn(t.file, t.key, strings.TrimSuffix(t.hint, ", in base64")+", decoded", t.at).text
		default:
			s = f.changeSecrets(s, func(secret string) *value { return scalar(tagText, strings.ToValidUTF8(decode(secret), "?")) })
		}
		data.put(key, &value{kind: item.kind, tag: tagText, text: s, at: item.at})
	}
	for key, item := range o.get("stringData").fields() {
		data.put(key, item)
	}
	return data
}

// expand replaces each expression with what put makes of its name and its value.
func (s *variables) expand(template string, at spec.Position, put func(name, result string) string) string {
	substituted := 0
	return expression.ReplaceAllStringFunc(s.unfold(template), func(written string) string {
		if written == "$$" {
			return "$"
		}
		match := expression.FindStringSubmatch(written)
		result, ok := s.evaluate(match[1], match[2], at)
		if !ok {
			s.leftOut(at, "import cannot work out what is done to ${%s} here, and has left the text as it is. Put its value in by hand", match[1])
			return written
		}
		if substituted += len(result); !s.allow(substituted) || s.budget.Spend(limit.ClusterText, len(result)) != nil {
			return ""
		}
		return put(match[1], result)
	})
}

// allow ends the cluster's budget if one value would grow too much.
func (f *flux) allow(substituted int) bool {
	f.budget.Err = cmp.Or(f.budget.Err, limit.Check(limit.Substituted, substituted))
	return f.budget.Err == nil
}

// unfold brings out the expressions that are inside secrets. The text around them stays secret.
func (s *variables) unfold(template string) string {
	return tokenWord.ReplaceAllStringFunc(template, func(word string) string {
		secret := s.reveal(word)
		var unfolded strings.Builder
		hide := func(part string) {
			if part != "" {
				unfolded.WriteString(s.changeSecrets(word, func(string) *value { return scalar(tagText, strings.ReplaceAll(part, "$$", "$")) }))
			}
		}
		done := 0
		for _, span := range expression.FindAllStringSubmatchIndex(secret, -1) {
			if span[2] >= 0 {
				hide(secret[done:span[0]])
				unfolded.WriteString(secret[span[0]:span[1]])
				done = span[1]
			}
		}
		if done == 0 && !strings.Contains(secret, "$$") {
			return word
		}
		hide(secret[done:])
		return unfolded.String()
	})
}

func (s *variables) evaluate(name, operation string, at spec.Position) (string, bool) {
	result, known := s.values[name]
	match := operator.FindStringSubmatch(operation)
	if operation != "" && match == nil {
		return "", false
	}
	isDefault := operation != "" && match[2]+match[3]+match[5] == ""
	switch from := s.missing; {
	case !known && from != nil:
		hint := "the key " + name + " of the " + from.peek("kind") + " " + from.peek("name") + ", or else the default that the manifest gives"
		result = s.fillIn(s.prefix+from.peek("name"), name, hint, from.at).text
	case !known && !isDefault:
		s.check(at, "${%s} has no value, so it is empty, as in Flux. If it is meant as text, write it again", name)
	}
	switch {
	case isDefault && result == "":
		return s.expand(match[1], at, literally), true
	case isDefault || operation == "":
		return result, true
	}
	switch t := s.token(result); {
	case t != nil && t.value == nil:
		return s.fillIn(t.file, t.key+"-changed", t.hint+", as ${"+name+operation+"} changes it", t.at).text, true
	case t != nil:
		return s.changeSecrets(result, func(secret string) *value { return typed(s.operate(match, secret)) }), true
	}
	return s.operate(match, result), !tokenWord.MatchString(result)
}

// operate does what a match of operator says, which is not a default.
func (f *flux) operate(match []string, s string) string {
	switch {
	case match[2] == "^^":
		return strings.ToUpper(s)
	case match[2] == ",,":
		return strings.ToLower(s)
	case match[3] != "":
		start, _ := strconv.Atoi(match[3])
		length, _ := strconv.Atoi(cmp.Or(match[4], strconv.Itoa(len(s))))
		s = s[min(start, len(s)):]
		return strings.ToValidUTF8(s[:min(length, len(s))], "")
	case match[5] == "/":
		return strings.Replace(s, match[6], match[7], 1)
	case !f.allow(strings.Count(s, match[6]) * len(match[7])):
		return ""
	}
	return strings.ReplaceAll(s, match[6], match[7])
}

func literally(_, result string) string { return result }

// result is what a scalar becomes. Flux substitutes in YAML's text, so one that needs no quotes can change its type.
func (s *variables) result(v *value) *value {
	expanded := s.expand(v.text, v.at, literally)
	if written, _ := kubeyaml.Marshal(s.reveal(v.text)); expanded != v.text && !strings.ContainsAny(string(written[:1]), `"'|>`) {
		if read := asYAML(expanded); read != nil && s.budget.Spend(limit.ClusterValues, size(read)) == nil {
			return read
		}
	}
	return scalar(tagText, expanded)
}

func (s *variables) applies(v *value) bool {
	return s != nil && v.tag == tagText && expression.MatchString(s.reveal(v.text))
}

// applyToKeys always puts in the values, since a key takes no reference.
func (s *variables) applyToKeys(v *value) {
	for _, key := range v.keys {
		if s.applies(key) {
			key.text = s.expand(key.text, v.at, literally)
		}
	}
}

// apply puts the values into an object.
func (s *variables) apply(v *value) {
	s.applyToKeys(v)
	for _, item := range v.items {
		s.apply(item)
	}
	if template := v.text; s.applies(v) {
		v.become(s.result(v))
		v.template = template
	}
}

// refer puts references to a cluster's vars in place of the expressions, or of the values that apply gave.
func (s *variables) refer(v *value, c *cluster) {
	if v.template == "" {
		s.applyToKeys(v)
		for _, item := range v.items {
			s.refer(item, c)
		}
		return
	}
	template := &value{kind: v.kind, tag: tagText, text: v.template, at: v.at}
	result, name := s.result(template), ""
	expanded := s.expand(v.template, v.at, func(variable, result string) string {
		name = cmp.Or(name, variable)
		return result
	})
	switch style := v.style; {
	case result.tag == tagText && result.text == expanded:
		v.become(scalar(tagText, s.referInText(template, c)))
		v.style = style
	case name == "" || result.tag == tagNull:
		v.become(result)
	default:
		v.become(text(s.variable(c, name, result)))
	}
}

func (s *variables) referInText(v *value, c *cluster) string {
	if strings.Contains(v.text, "$$${") {
		// Windvane would read a $ before a reference as an escape.
		return s.expand(v.text, v.at, literally)
	}
	return s.expand(v.text, v.at, func(name, result string) string { return s.variable(c, name, typed(result)) })
}

// rewrite is refer for a document that apply has not been given.
func (s *variables) rewrite(document *value, c *cluster) {
	if s == nil {
		return
	}
	var mark func(v *value)
	mark = func(v *value) {
		if s.applies(v) {
			v.template = v.text
		}
		for _, item := range v.items {
			mark(item)
		}
	}
	mark(document)
	s.refer(document, c)
}

// variable sets one of the cluster's vars, and returns a reference to it. If another
// Kustomization has another value for it, its name ends in this one's.
func (s *variables) variable(c *cluster, name string, v *value) string {
	taken := func(name string) bool { return c.vars.child(name) != nil && !equal(c.vars.child(name), v) }
	if taken(name) {
		name = unique(name+"-"+label(s.owner), taken)
	}
	c.vars.put(name, v)
	return s.reference("vars." + name)
}

func substitutionIsOff(o *object) bool {
	const key = "kustomize.toolkit.fluxcd.io/substitute"
	return o.get("metadata.labels").child(key).peek("") == "disabled" || o.get("metadata.annotations").child(key).peek("") == "disabled"
}
