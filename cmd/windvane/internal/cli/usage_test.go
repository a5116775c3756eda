package cli

import (
	"bytes"
	"context"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

// newUser has an empty home as the working directory, and a server that must not be asked.
func newUser(t *testing.T) {
	home := t.TempDir()
	t.Chdir(home)
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "WINDVANE_") || strings.HasPrefix(name, "SOPS_") || strings.HasPrefix(name, "XDG_") {
			t.Setenv(name, "") // which restores it later
			require.NoError(t, os.Unsetenv(name))
		}
	}
	t.Setenv("HOME", home)
	t.Setenv("KUBECONFIG", filepath.Join(home, "kubeconfig"))
	t.Setenv("WINDVANE_LISTEN", "127.0.0.1:0")
	t.Setenv("WINDVANE_SERVER", serve(t, httptest.NewServer, func(_ http.ResponseWriter, r *http.Request) { t.Error("the daemon was asked for", r.URL) }).URL)
}

func serve(t *testing.T, start func(http.Handler) *httptest.Server, handler http.HandlerFunc) *httptest.Server {
	server := start(handler)
	t.Cleanup(server.Close)
	return server
}

// windvane takes a line in which "" is an empty argument.
func windvane(ctx context.Context, line string) (code int, stdout, stderr string) {
	args := strings.Fields(line)
	for i := range args {
		args[i] = strings.ReplaceAll(args[i], `""`, "")
	}
	var out, errOut bytes.Buffer
	return Run(ctx, args, &out, &errOut), out.String(), errOut.String()
}

func assertRefused(t *testing.T, line, want string) {
	t.Helper()
	code, stdout, stderr := windvane(t.Context(), line)
	assert.Equal(t, 1, code, line)
	assert.Empty(t, stdout, line)
	assert.Contains(t, stderr, want, line)
}

func TestAWrongCommandLineSaysWhatIsWrongAndDoesNothing(t *testing.T) {
	newUser(t)
	for line, want := range map[string]string{
		"stauts":                               "Did you mean this?\n\tstatus",
		"plan --clutser prod":                  "unknown flag: --clutser (did you mean \"--cluster\"?). See `windvane plan --help`",
		"status -o yaml":                       "use one of text, json",
		"pause":                                "CLUSTER is missing. Usage: windvane pause CLUSTER",
		"approve prod":                         "ID is missing",
		"pause prod shop":                      `"shop" is one argument too many`,
		"run fleet":                            `"fleet" is one argument too many. Usage: windvane run --repo URL`,
		"restart prod":                         "--app is missing. Usage: windvane restart CLUSTER --app NAME",
		"import flux .":                        "--out is missing",
		"state prod net":                       "OPERATION is missing",
		"state prod net mv a":                  "mv FROM TO",
		"completion":                           "SHELL is missing",
		"completion tcsh":                      `there is no completion for "tcsh"`,
		"validate nowhere":                     "there is no folder nowhere",
		"history prod --limit 0":               "count from 1",
		"history prod last":                    `"last" is not the ID of an entry`,
		"sync --now --wait --revision 4f1c02a": "a commit's full hash",
		"sync --timeout 0s":                    "longer than zero",
		"status --server ftp://127.0.0.1":      "--server is not the URL of a daemon",
		"init --provider amazon":               `there is no starter for "amazon"`,
		"init --region hel1":                   "Name one with --provider",
		"backup nowhere/a.age":                 "there is no folder nowhere",
		"backup .":                             ". is a folder, a link or a device",
		"logs prod --app a --machines":         "--app and --machines do not go together",
		"init --context a --provider aws":      "--context and --provider do not go together",
		"run --repo . --once --tls-key-file k": "Give both, or neither",

		// As from a script whose variable is not set.
		`rollback prod --app ""`:      "--app is empty",
		`rollback ""`:                 "CLUSTER is empty",
		`pause prod --for ""`:         "--for is empty",
		`sync --now ""`:               "CLUSTER is empty",
		`sync --wait --revision ""`:   "--revision takes a commit's full hash",
		`state prod net rm a ""`:      "ARGUMENT is empty",
		`init ""`:                     "DIR is empty",
		`run --repo . --listen=""`:    "--listen is empty",
		`run --repo . --state-dir ""`: "--state-dir is empty",
		`run --repo . --branch ""`:    "--branch is empty",
		`run --repo . --approve-by=`:  "--approve-by is empty",
	} {
		assertRefused(t, line, want)
	}
	t.Setenv("WINDVANE_LISTEN", "")
	assertRefused(t, "run --repo .", "WINDVANE_LISTEN is empty. Give it a value, or unset it")

	written, err := os.ReadDir(".")
	require.NoError(t, err)
	assert.Empty(t, written)
}

func TestBothWaysToAskForTheVersionAgree(t *testing.T) {
	_, command, _ := windvane(t.Context(), "version")
	_, flag, _ := windvane(t.Context(), "--version")
	assert.Regexp(t, `^windvane \S+ go1`, command)
	assert.Equal(t, command, flag)
}

func TestOutputThatCannotBeWrittenIsAFailure(t *testing.T) {
	newUser(t)
	daemon := serve(t, httptest.NewServer, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"kubeconfig": "kind: Config"}`) })
	readOnly, err := os.Open(os.DevNull)
	require.NoError(t, err)
	defer readOnly.Close()

	var stderr strings.Builder
	assert.Equal(t, 1, Run(t.Context(), []string{"kubeconfig", "prod", "--server", daemon.URL}, readOnly, &stderr))
	assert.Contains(t, stderr.String(), "the output is not whole")
}

func TestCtrlCEndsAWaitForStandardInput(t *testing.T) {
	newUser(t)
	ctx, interrupt := context.WithCancel(t.Context())
	silent, keyboard := io.Pipe()
	defer keyboard.Close()
	root := rootCommand(io.Discard, io.Discard)
	root.SetIn(silent)
	root.SetArgs([]string{"restore", "-"})
	interrupt()
	assert.EqualError(t, root.ExecuteContext(ctx), "interrupted")
}

func TestEachWayToMissTheDaemonHasItsNextStep(t *testing.T) {
	newUser(t)
	page := func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>Sign in") }
	plain, secure, stopped := serve(t, httptest.NewServer, page), serve(t, httptest.NewTLSServer, page), serve(t, httptest.NewServer, page)
	stopped.Close()
	require.NoError(t, os.WriteFile("ca.der", secure.Certificate().Raw, 0o600))
	require.NoError(t, os.WriteFile("ca.pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw}), 0o600))
	for server, want := range map[string]string{
		stopped.URL: "no daemon answers",
		plain.URL:   "Is it a proxy that wants a login?",
		secure.URL:  "Name the daemon's CA with --server-ca-file",
		strings.Replace(plain.URL, "http", "https", 1):                                        "the daemon has no TLS",
		strings.Replace(secure.URL, "https", "http", 1):                                       "unless its URL starts with https://",
		strings.Replace(secure.URL, "127.0.0.1", "localhost", 1) + " --server-ca-file ca.pem": "Correct the name in --server",
		secure.URL + " --server-ca-file ca.der":                                               "ca.der has no certificate in PEM",
	} {
		assertRefused(t, "status --server "+server, want)
	}

	ctx, interrupt := context.WithCancel(t.Context())
	slow := serve(t, httptest.NewServer, func(_ http.ResponseWriter, r *http.Request) { interrupt(); <-r.Context().Done() })
	_, _, stderr := windvane(ctx, "status --server "+slow.URL)
	assert.Contains(t, stderr, "interrupted")
}

func TestATokenAndACertificateAreReadAsPeopleSaveThem(t *testing.T) {
	newUser(t)
	daemon := serve(t, httptest.NewTLSServer, func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "Bearer the-token", r.Header.Get("Authorization"))
		fmt.Fprint(w, "{}")
	})
	certificate := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: daemon.Certificate().Raw}))
	utf16 := func(order unicode.Endianness, mark unicode.BOMPolicy) func(string) string {
		return func(text string) string {
			encoded, _ := unicode.UTF16(order, mark).NewEncoder().String(text)
			return encoded
		}
	}
	save := func(name, content string) { require.NoError(t, os.WriteFile(name, []byte(content), 0o600)) }
	t.Setenv("WINDVANE_API_TOKEN_FILE", "mon jeton à moi")
	line := "status --server-ca-file autorité.pem --server " + daemon.URL

	for name, form := range map[string]func(string) string{
		"no last newline": strings.TrimSpace,
		"blank lines":     func(text string) string { return "\n" + text + " \n\n" },
		"CRLF":            func(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") },
		"byte order mark": func(text string) string { return "\ufeff" + text },
		"UTF-16LE":        utf16(unicode.LittleEndian, unicode.UseBOM),
		"UTF-16BE":        utf16(unicode.BigEndian, unicode.UseBOM),
	} {
		save("mon jeton à moi", form("the-token\n"))
		save("autorité.pem", form(certificate))
		code, _, stderr := windvane(t.Context(), line)
		assert.Zero(t, code, "%s: %s", name, stderr)
	}
	for content, want := range map[string]string{
		"# for the daemon\nthe-token\n": "WINDVANE_API_TOKEN_FILE has more than one line",
		"\ufeff\r\n":                    "mon jeton à moi is empty",
		utf16(unicode.LittleEndian, unicode.IgnoreBOM)("the-token"): "or is not text",
	} {
		save("mon jeton à moi", content)
		assertRefused(t, line, want)
	}
}
