package leak

import (
	"bytes"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"html"
	"io"
	"iter"
	"regexp"
	"strconv"
	"strings"

	"github.com/klauspost/compress/zstd"
)

// layers yields all that data could be a wrapping of. A tar needs none, as it holds its files as they are.
func layers(data []byte) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		more := yield("escapes", unescape(data))
		for _, a := range alphabets {
			for offset := range a.group {
				more = more && yield(a.name, a.decodeRuns(data, offset))
			}
		}
		for _, p := range packings {
			for rest := data; more && bytes.Contains(rest, p.magic); rest = rest[1:] {
				rest = rest[bytes.Index(rest, p.magic):]
				if reader, err := p.open(rest); err == nil {
					inner, _ := io.ReadAll(reader) // what comes before any damage counts
					more = yield(p.name, inner)
				}
			}
		}
	}
}

var escape = regexp.MustCompile(`^(?:\\(?:u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|U[0-9a-fA-F]{8}|[[:punct:]abfnrtv])|%[0-9a-fA-F]{2}|&#?\w+;)`)

// unescape undoes one level of Go's, JSON's, Markdown's, a URL's and HTML's escapes.
func unescape(data []byte) []byte {
	plain := make([]byte, 0, len(data))
	for at := bytes.IndexAny(data, `\%&`); at >= 0; at = bytes.IndexAny(data, `\%&`) {
		match := escape.Find(data[at:min(len(data), at+12)])
		if plain = append(plain, data[:at]...); match == nil {
			plain, data = append(plain, data[at]), data[at+1:]
		} else {
			plain, data = append(plain, unescapeOne(string(match))...), data[at+len(match):]
		}
	}
	return append(plain, data...)
}

func unescapeOne(text string) string {
	if text[0] == '&' {
		return html.UnescapeString(text)
	}
	if plain, err := strconv.Unquote(`"` + strings.Replace(text, "%", `\x`, 1) + `"`); err == nil {
		return plain
	}
	return text[1:]
}

// alphabet is an encoding whose characters come in groups.
type alphabet struct {
	name, letters string
	group         int
	decode        func(run string) ([]byte, error)
}

var fromURLSafe = strings.NewReplacer("-", "+", "_", "/")

var alphabets = []alphabet{
	{"hex", "0123456789abcdefABCDEF", 2, hex.DecodeString},
	{"base64", "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ+/-_", 4, func(run string) ([]byte, error) {
		return base64.RawStdEncoding.DecodeString(fromURLSafe.Replace(run))
	}},
}

// decodeRuns decodes each run of the alphabet from an offset on. A run goes on over the end of a line.
func (a alphabet) decodeRuns(data []byte, offset int) (decoded []byte) {
	const shortestRun = 8
	var isLetter [256]bool
	for _, letter := range []byte(a.letters) {
		isLetter[letter] = true
	}
	var run []byte
	for i := 0; i <= len(data); i++ {
		switch {
		case i < len(data) && isLetter[data[i]]:
			run = append(run, data[i])
		case i < len(data) && (data[i] == '\n' || data[i] == '\r'):
		case len(run) >= shortestRun:
			plain, _ := a.decode(string(run[offset:])) // only a last, odd character can be wrong
			decoded = append(decoded, plain...)
			fallthrough
		default:
			run = run[:0]
		}
	}
	return decoded
}

// packings are looked for at any offset, so they are found inside Git's packs and in databases.
var packings = []struct {
	name  string
	magic []byte
	open  func(data []byte) (io.Reader, error)
}{
	{"gzip", []byte("\x1f\x8b\x08"), func(data []byte) (io.Reader, error) { return gzip.NewReader(bytes.NewReader(data)) }},
	{"zlib", []byte("\x78\x01"), openZlib},
	{"zlib", []byte("\x78\x5e"), openZlib},
	{"zlib", []byte("\x78\x9c"), openZlib},
	{"zlib", []byte("\x78\xda"), openZlib},
	{"zstd", []byte("\x28\xb5\x2f\xfd"), func(data []byte) (io.Reader, error) {
		return zstd.NewReader(bytes.NewReader(data), zstd.WithDecoderConcurrency(1))
	}},
	{"zip", []byte("PK\x03\x04"), openZipEntry},
}

func openZlib(data []byte) (io.Reader, error) { return zlib.NewReader(bytes.NewReader(data)) }

// openZipEntry goes by the entry's own header, which ends in the lengths of two fields.
func openZipEntry(data []byte) (io.Reader, error) {
	const header = 30
	if len(data) < header {
		return nil, io.ErrUnexpectedEOF
	}
	start := header + int(binary.LittleEndian.Uint16(data[header-4:])) + int(binary.LittleEndian.Uint16(data[header-2:]))
	return flate.NewReader(bytes.NewReader(data[min(start, len(data)):])), nil
}
