package server

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSilentConnectionsKeepOutNoProbeAndCutNoAnswer(t *testing.T) {
	began, release := make(chan struct{}), make(chan struct{})
	s := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if _, _ = io.Copy(io.Discard, r.Body); r.URL.Path == "/long" {
			close(began)
			<-release
		}
	}))
	s.Listener = Limit(s.Config, s.Listener)
	s.Config.ReadHeaderTimeout = 0 // so that no connection ends by itself
	s.Start()
	t.Cleanup(s.Close)
	send := func(text string) net.Conn {
		conn, err := net.Dial("tcp", s.Listener.Addr().String())
		require.NoError(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		require.NoError(t, conn.SetDeadline(time.Now().Add(2*time.Minute)))
		_, err = io.WriteString(conn, text)
		require.NoError(t, err)
		return conn
	}
	answer := func(conn net.Conn) string {
		line, _ := bufio.NewReader(conn).ReadString('\n')
		return line
	}

	long := send("GET /long HTTP/1.1\r\nHost: a\r\n\r\n")
	<-began
	for range mostConnections / 2 {
		send("")
		send("POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\n")
	}
	assert.Contains(t, answer(send("GET /healthz HTTP/1.1\r\nHost: a\r\n\r\n")), "200 OK")
	close(release)
	assert.Contains(t, answer(long), "200 OK")
}
