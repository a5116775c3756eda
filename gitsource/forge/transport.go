package forge

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
)

// maxAnswer has room for a page of the longest comments that GitHub takes. An SDK holds it several times over.
const maxAnswer = 32 << 20

// credentials give the token for each request.
type credentials interface {
	token(ctx context.Context) (string, error)
	// expire is told of a token that the service no longer takes.
	expire(token string)
}

type fixedToken string

func (f fixedToken) token(context.Context) (string, error) { return string(f), nil }
func (fixedToken) expire(string)                           {}

// transport is below every SDK. It adds the token, keeps to rate limits, and makes
// errors of refusals. It repeats no request, since one that failed may still have
// been carried out.
type transport struct {
	client      http.Client
	credentials credentials
	limit       rateLimit
}

// newTransport sends through the whole client, so that its timeout holds too.
func newTransport(client *http.Client, credentials credentials) *http.Client {
	t := &transport{client: *client, credentials: credentials}
	t.client.CheckRedirect = checkRedirect
	return &http.Client{Transport: t}
}

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	token, err := t.authorize(request)
	if err != nil {
		if request.Body != nil {
			request.Body.Close()
		}
		return nil, err
	}
	response, err := t.client.Do(request)
	if err != nil {
		return nil, err
	}
	body, err := buffer(response)
	if err != nil {
		return nil, err
	}
	if response.StatusCode/100 == 2 {
		t.limit.succeeded(response.Header)
		if len(body) == 0 && response.StatusCode != http.StatusNoContent {
			// An SDK would take it for an empty list, or for a pull request that is closed.
			return nil, errors.New("the forge's answer is empty")
		}
		return response, nil
	}
	if response.StatusCode == http.StatusUnauthorized {
		t.credentials.expire(token)
	}
	return nil, t.limit.refused(response.Header, newRefusal(response.StatusCode, body, token))
}

func (t *transport) authorize(request *http.Request) (string, error) {
	if err := t.limit.check(); err != nil {
		return "", err
	}
	token, err := t.credentials.token(request.Context())
	request.Header.Set("Authorization", "Bearer "+token)
	return token, err
}

// buffer reads a response's body, and leaves it there to be read again.
func buffer(response *http.Response) ([]byte, error) {
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer+1))
	if len(body) > maxAnswer {
		return nil, fmt.Errorf("the forge's answer has over %d MiB", maxAnswer>>20)
	}
	response.Body, response.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	return body, err
}

// checkRedirect follows a renamed repository. It keeps the token from other
// servers, and a write from turning into a read that seems to succeed.
func checkRedirect(next *http.Request, earlier []*http.Request) error {
	switch first := earlier[0]; {
	case next.URL.Scheme != first.URL.Scheme || next.URL.Host != first.URL.Host:
		return fmt.Errorf("the forge redirects to %s://%s. If it has moved there, set --forge-url", next.URL.Scheme, next.URL.Host)
	case next.Method != first.Method || len(earlier) > 5:
		return errors.New("the forge redirects the request. If the repository has moved, set --forge-repo")
	}
	return nil
}
