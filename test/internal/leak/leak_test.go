package leak_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"encoding/pem"
	"errors"
	"html"
	"io"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/windvane-dev/windvane/test/internal/leak"
)

func wrappings(t *testing.T) map[string]func(string) string {
	packed := func(open func(out io.Writer, size int) (io.Writer, io.Closer, error)) func(string) string {
		return func(text string) string {
			// Repeats make it worth compressing, so that it is not just stored.
			text += strings.Repeat(" and more", 40)
			var out bytes.Buffer
			writer, closer, err := open(&out, len(text))
			require.NoError(t, err)
			_, err = io.WriteString(writer, text)
			require.NoError(t, errors.Join(err, closer.Close()))
			return out.String()
		}
	}
	inBase64 := func(encoding *base64.Encoding, before string) func(string) string {
		return func(text string) string { return encoding.EncodeToString([]byte(before + text)) }
	}
	return map[string]func(string) string{
		"plain": strings.Clone, "Go": strconv.QuoteToASCII, "query": url.QueryEscape, "path": url.PathEscape, "HTML": html.EscapeString,
		"JSON": func(text string) string {
			encoded, _ := json.Marshal(text)
			return string(encoded)
		},
		"hex":      func(text string) string { return hex.EncodeToString([]byte(text)) },
		"HEX":      func(text string) string { return "A" + strings.ToUpper(hex.EncodeToString([]byte(text))) },
		"base64+0": inBase64(base64.StdEncoding, ""), "base64+1": inBase64(base64.StdEncoding, "a"), "base64+2": inBase64(base64.RawURLEncoding, "ab"),
		"PEM": func(text string) string {
			return string(pem.EncodeToMemory(&pem.Block{Type: "KEY", Bytes: []byte(text)}))
		},
		"gzip": packed(func(out io.Writer, _ int) (io.Writer, io.Closer, error) {
			w := gzip.NewWriter(out)
			return w, w, nil
		}),
		"zlib": packed(func(out io.Writer, _ int) (io.Writer, io.Closer, error) {
			w := zlib.NewWriter(out)
			return w, w, nil
		}),
		"zstd": packed(func(out io.Writer, _ int) (io.Writer, io.Closer, error) {
			w, err := zstd.NewWriter(out, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<16))
			return w, w, err
		}),
		"zip": packed(func(out io.Writer, _ int) (io.Writer, io.Closer, error) {
			w := zip.NewWriter(out)
			file, err := w.Create("tfplan")
			return file, w, err
		}),
		"tar": packed(func(out io.Writer, size int) (io.Writer, io.Closer, error) {
			w := tar.NewWriter(out)
			return w, w, w.WriteHeader(&tar.Header{Name: "values.yaml", Size: int64(size)})
		}),
	}
}

func TestASecretIsFoundInEachFormAndInAnyTwo(t *testing.T) {
	const secret = "p@ss \"w<rd\" \\n é?\n>>~"
	forms := wrappings(t)
	for innerName, inner := range forms {
		wrapped := inner("it is " + secret + ", they say")
		for outerName, outer := range forms {
			if outerName == "JSON" && strings.ToValidUTF8(wrapped, "") != wrapped {
				continue // JSON cannot hold it
			}
			found := leak.Find([]byte("log"+outer(wrapped)+" ends"), secret, "another secret")
			assert.Len(t, found, 1, "%s in %s", innerName, outerName)
		}
	}
}

func TestAFindingSaysWhatItWasUnder(t *testing.T) {
	forms, text := wrappings(t), strings.Repeat("the-password ", 9)
	for _, name := range []string{"base64+1", "zip", "tar", "gzip", "base64+2", "JSON", "zlib"} {
		text = forms[name](text)
	}
	found := leak.Find([]byte(text), "the-password")
	require.Len(t, found, 1)
	assert.Regexp(t, `"the-password" under \[zlib .*base64 gzip .*zip .*base64\]`, found[0])
}
