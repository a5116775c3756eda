package gitsource

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/transport"
	githttp "github.com/go-git/go-git/v5/plumbing/transport/http"
)

const (
	// maxRefList has room for some 400,000 refs.
	maxRefList = 32 << 20
	// maxReason bounds the page that comes with a refusal, all of which go-git puts into its error.
	maxReason = 500
)

// go-git takes an HTTP client only for all of a scheme, and given a CA or a proxy it leaves a new connection
// open after each exchange. So these schemes are Windvane's own, and the client comes in place of credentials.
const ownScheme = "windvane+"

type smartHTTP struct{}

func (smartHTTP) NewUploadPackSession(endpoint *transport.Endpoint, auth transport.AuthMethod) (transport.UploadPackSession, error) {
	return auth.(*httpExchange).client(endpoint).NewUploadPackSession(endpoint, auth.(*httpExchange).auth)
}

func (smartHTTP) NewReceivePackSession(endpoint *transport.Endpoint, auth transport.AuthMethod) (transport.ReceivePackSession, error) {
	return auth.(*httpExchange).client(endpoint).NewReceivePackSession(endpoint, auth.(*httpExchange).auth)
}

// httpExchange is the requests of one list, fetch or push.
type httpExchange struct {
	next http.RoundTripper
	auth transport.AuthMethod
	// fault is the first of the server's. go-git drops some, and takes an answer that is empty
	// or cut short for a sign that all is done.
	fault error
}

func (*httpExchange) Name() string   { return "http" }
func (*httpExchange) String() string { return "http" }

func (e *httpExchange) client(endpoint *transport.Endpoint) transport.Transport {
	endpoint.Protocol = strings.TrimPrefix(endpoint.Protocol, ownScheme)
	return githttp.NewClient(&http.Client{Transport: e})
}

func (e *httpExchange) fail(err error) error {
	e.fault = cmp.Or(e.fault, err)
	return err
}

func (e *httpExchange) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := e.next.RoundTrip(request)
	switch {
	case errors.Is(err, io.EOF):
		return nil, e.fail(errCut)
	case err != nil:
		return nil, e.fail(err)
	case response.StatusCode == http.StatusTooManyRequests || response.StatusCode/100 == 5:
		response.Body.Close()
		return nil, e.fail(serverFault(fmt.Sprintf("the server answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))))
	case response.StatusCode/100 != 2:
		response.Body = struct {
			io.Reader
			io.Closer
		}{io.LimitReader(response.Body, maxReason), response.Body}
	default:
		response.Body = &gitAnswer{ReadCloser: response.Body, exchange: e, listsRefs: request.Method == http.MethodGet}
	}
	return response, nil
}

// gitAnswer is the body of a request that has succeeded.
type gitAnswer struct {
	io.ReadCloser
	exchange  *httpExchange
	listsRefs bool
	read      int64
}

func (a *gitAnswer) Read(buffer []byte) (int, error) {
	n, err := a.ReadCloser.Read(buffer)
	switch a.read += int64(n); {
	case a.listsRefs && a.read > maxRefList:
		return 0, a.exchange.fail(serverFault(fmt.Sprintf("the list of its refs has over %d MiB. Use an ssh URL, or delete old refs", maxRefList>>20)))
	case errors.Is(err, io.EOF) && a.read == 0:
		return 0, a.exchange.fail(serverFault("the server's answer is empty"))
	case errors.Is(err, io.ErrUnexpectedEOF):
		return n, a.exchange.fail(errCut)
	case err != nil && !errors.Is(err, io.EOF):
		return n, a.exchange.fail(err)
	}
	return n, err
}
