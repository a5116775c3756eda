package secrets

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"html"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	// The lines of a file include such things as "kind: Config".
	shortestLine = 16
	// Less base64 than this would be found in any certificate.
	shortestEncoded = 8
	// fewestTurns is how often a word must turn to digits or to capitals to count as random.
	fewestTurns = 4
)

var (
	longWord     = regexp.MustCompile(`[\w+/-]{16,}`)
	turn         = regexp.MustCompile(`[0-9]+|[A-Z]+`)
	variableName = regexp.MustCompile(`^[A-Z]+(_[A-Z]+)+$`)
	urlPassword  = regexp.MustCompile(`://[^\s/:@]*:([^\s/@]+)@`)
	// htmlInJSON undoes the escapes that only Go's JSON has.
	htmlInJSON = strings.NewReplacer(`\u003c`, "<", `\u003e`, ">", `\u0026`, "&")
)

// forms lists the ways in which a secret, or a telling part of it, turns up in text.
func forms(secret string) (all []string) {
	values := []string{secret}
	// The data of a Kubernetes Secret is base64, and a pod gets it decoded.
	if decoded, err := base64.StdEncoding.DecodeString(secret); err == nil && utf8.Valid(decoded) {
		values = append(values, string(decoded))
	}
	for _, value := range values {
		for _, part := range parts(value) {
			if len(part) >= shortestFragment {
				all = append(append(all, escapes(part)...), encodings(part)...)
			}
		}
		for line := range strings.Lines(value) {
			if line = strings.TrimSpace(line); len(line) >= shortestLine {
				all = append(all, escapes(line)...)
			}
		}
		// The YAML parser's errors cut a value short.
		if len(value) > 10 {
			all = append(all, value[:7]+"...")
		}
	}
	return all
}

// parts are a value, and what programs take out of it to use alone: a kubeconfig's
// token, a URL's password, what is between a dotenv's quotes.
func parts(value string) []string {
	all := []string{value}
	if bare := strings.Trim(value, "\"' \t\r\n"); bare != value {
		all = append(all, strings.TrimSpace(value), bare)
	}
	for _, match := range urlPassword.FindAllStringSubmatch(value, -1) {
		password, _ := url.PathUnescape(match[1]) // what is no escape is covered as it stands
		all = append(all, match[1], password)
	}
	for _, word := range longWord.FindAllString(value, -1) {
		if word != value && !variableName.MatchString(word) && len(turn.FindAllStringIndex(word, fewestTurns)) == fewestTurns {
			all = append(all, word)
		}
	}
	return all
}

// escapes need not cover quotes and backslashes, which [squeeze] takes out.
func escapes(value string) []string {
	inside := func(quoted string) string { return quoted[1 : len(quoted)-1] }
	encoded, _ := json.Marshal(value) // a string always encodes
	inJSON := inside(string(encoded))
	return []string{
		value, inside(strconv.Quote(value)), inside(strconv.QuoteToASCII(value)), inJSON, htmlInJSON.Replace(inJSON),
		url.QueryEscape(value), url.PathEscape(value), url.UserPassword("", value).String()[1:], html.EscapeString(value),
	}
}

// encodings cover a value inside something longer too, such as "user:password". There
// it starts at any of base64's three offsets, and shares a character with each neighbour.
func encodings(value string) []string {
	all := []string{hex.EncodeToString([]byte(value)), base64.StdEncoding.EncodeToString([]byte(value))}
	for offset := range 3 {
		padded := append(make([]byte, offset), value...)
		for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
			if own := encoding.EncodeToString(padded)[encoding.EncodedLen(offset) : len(padded)*8/6]; len(own) >= shortestEncoded {
				all = append(all, own)
			}
		}
	}
	return all
}
