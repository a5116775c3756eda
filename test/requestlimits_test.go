package test

import (
	"archive/zip"
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/windvane-dev/windvane/reconcile/api"
)

const withToken = "Authorization: Bearer " + apiToken

// openRequest sends the start of a request, such as "POST /webhook", and leaves its body to the caller.
func (s *scenario) openRequest(route string, headers ...string) net.Conn {
	conn, err := net.Dial("tcp", strings.TrimPrefix(s.daemon.URL, "http://"))
	require.NoError(s, err)
	s.Cleanup(func() { _ = conn.Close() })
	require.NoError(s, conn.SetDeadline(time.Now().Add(patience)))
	fmt.Fprintf(conn, "%s HTTP/1.1\r\n%s\r\n\r\n", s.expand(route), strings.Join(append(headers, "Host: 127.0.0.1"), "\r\n"))
	return conn
}

// answerOn is a status code and a body.
func answerOn(conn net.Conn) string {
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body) // the daemon may reset what it has refused
	return fmt.Sprint(response.StatusCode, " ", string(body))
}

// upload listens while it sends, as a refusal may come before the end. A chunked body has no length up front.
func (s *scenario) upload(route string, body []byte, chunked bool, headers ...string) string {
	framing, before, after := fmt.Sprint("Content-Length: ", len(body)), "", ""
	if chunked {
		framing, before, after = "Transfer-Encoding: chunked", fmt.Sprintf("%x\r\n", len(body)), "\r\n0\r\n\r\n"
	}
	conn := s.openRequest(route, append(headers, framing)...)
	defer conn.Close()
	go func() { _, _ = (&net.Buffers{[]byte(before), body, []byte(after)}).WriteTo(conn) }()
	return answerOn(conn)
}

func (s *scenario) assertDaemonStayedSmall() {
	s.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.daemon.Process.Pid))
	require.NoError(s, err)
	kib, err := strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]))
	require.NoError(s, err)
	s.Logf("the daemon's peak was %d MiB", kib>>10)
	assert.Less(s, kib>>10, 400)
}

// zipOfClaims has empty files that each claim a size.
func (s *scenario) zipOfClaims(count int, name string, size uint64) []byte {
	var packed bytes.Buffer
	writer := zip.NewWriter(&packed)
	for i := range count {
		_, err := writer.CreateRaw(&zip.FileHeader{Name: fmt.Sprint(name, i), UncompressedSize64: size})
		require.NoError(s, err)
	}
	require.NoError(s, writer.Close())
	return packed.Bytes()
}

func TestARequestPastALimitIsRefused(t *testing.T) {
	s := newScenario(t)
	s.setenv("WINDVANE_WEBHOOK_SECRET", webhookSecret)
	s.push(shop())
	s.serve()
	s.await(api.Ready)
	// Not one byte of a body is sent here, so a daemon that waited for it would never answer.
	stalled := []net.Conn{s.openRequest("POST /webhook", "Content-Length: 9"), s.openRequest("POST /api/v1/sync", "Content-Length: 9"), s.openRequest("GET /healthz", "Content-Length: 9")}

	zeros := make([]byte, 64<<20+1)
	for route, limit := range map[string]int{
		"/webhook": 25 << 20, "/api/v1/plan": 64 << 20, "/api/v1/clusters/NAME/stacks/net/state": 64 << 20, "/api/v1/sync": 64 << 10,
		"/api/v1/clusters/NAME/approvals": 64 << 10, "/api/v1/clusters/NAME/pause": 64 << 10, "/api/v1/clusters/NAME/kubeconfig": 64 << 10, "/sign-in": 16 << 10,
	} {
		for _, chunked := range []bool{false, true} {
			assert.Regexp(t, `(?s)^413 .* is over \d+ [KM]iB`, s.upload("POST "+route, zeros[:limit+1], chunked, withToken, "Content-Type: application/x-www-form-urlencoded"), route)
		}
	}
	for want, packed := range map[string][]byte{
		"^413 .*with big1, it holds over 256 MiB": s.zipOfClaims(2, "big", 200<<20),
		"^413 .*over 100000 files":                s.zipOfClaims(250_000, "", 0),
		"^400 .*is not a plain path":              s.zipOfClaims(1, "../age.key", 0),
		"^400 .*must be a zip":                    zeros[:99],
	} {
		assert.Regexp(t, want, s.upload("POST /api/v1/plan", packed, false, withToken))
	}
	assert.Regexp(t, `^400 .*must be like`, s.upload("POST /api/v1/clusters/NAME/pause", []byte(`{} {"app": "shop"}`), false, withToken))
	assert.Regexp(t, `^404 \{"error":.*no route GET /api/v1/sync`, answerOn(s.openRequest("GET /api/v1/sync", withToken)))

	// Strangers and users send the most that they may, all at once.
	var senders sync.WaitGroup
	for i := range 12 {
		senders.Go(func() { assert.Regexp(t, "^(401|503) ", s.upload("POST /webhook", zeros[:25<<20], i%2 == 0)) })
		senders.Go(func() {
			assert.Regexp(t, "^(400|503) ", s.upload("POST /api/v1/plan", zeros[:64<<20], i%2 == 0, withToken))
		})
	}
	assert.Regexp(t, "^202 ", s.upload("POST /webhook", []byte("{}"), true, "X-Gitlab-Token: "+webhookSecret))
	senders.Wait()

	for _, conn := range stalled {
		_, err := io.ReadAll(conn)
		assert.NoError(t, err, "the daemon hangs up on a body that does not come")
	}
	assert.Contains(t, s.windvane(0, "plan"), "No changes.")
	s.assertDaemonStayedSmall()
}
