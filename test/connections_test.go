package test

import (
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/windvane-dev/windvane/reconcile/api"
)

func TestACrowdOfSlowStrangersIsBoundedAndSentAway(t *testing.T) {
	s := newScenario(t)
	s.setenv("WINDVANE_WEBHOOK_SECRET", webhookSecret)
	s.push(shop())
	s.serve()
	s.await(api.Ready)
	assert.Regexp(t, "^431 ", answerOn(s.openRequest("GET /healthz", "Cookie: "+strings.Repeat("a", 32<<10))))

	// Each sends as many headers as fit, and most of a body.
	headers := []string{"Content-Length: 65536"}
	for i := range 2000 {
		headers = append(headers, fmt.Sprintf("h%d:", i))
	}
	var crowd []net.Conn
	for range 520 {
		conn := s.openRequest("POST /webhook", headers...)
		go func() { _, _ = conn.Write(make([]byte, 65000)) }()
		crowd = append(crowd, conn)
	}
	s.pushValue("meanwhile")
	s.awaitValue("a", "meanwhile")

	_, err := io.ReadAll(crowd[0])
	assert.NotErrorIs(t, err, os.ErrDeadlineExceeded, "the daemon hangs up")
	assert.Regexp(t, "^200 ok", answerOn(s.openRequest("GET /healthz")))
	s.assertDaemonStayedSmall()
}
