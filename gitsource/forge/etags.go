package forge

import (
	"bytes"
	"cmp"
	"io"
	"maps"
	"net/http"
	"slices"
	"sync"
)

// The most that the cache holds.
const (
	cachedAnswers = 1000
	cachedBytes   = 16 << 20
)

// etagCache makes reads conditional, as GitHub does not count a 304 against the
// rate limit. It always asks, so it never gives a stale answer.
type etagCache struct {
	next http.RoundTripper

	mu sync.Mutex
	// answers has the least recently used first.
	answers []cachedAnswer
}

type cachedAnswer struct {
	url    string
	header http.Header
	body   []byte
}

func withETags(client *http.Client) *http.Client {
	caching := *client
	caching.Transport = &etagCache{next: cmp.Or(client.Transport, http.DefaultTransport)}
	return &caching
}

func (c *etagCache) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodGet {
		return c.next.RoundTrip(request)
	}
	answer, known := c.find(request.URL.String())
	if known {
		request = request.Clone(request.Context())
		request.Header.Set("If-None-Match", answer.header.Get("ETag"))
	}
	response, err := c.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	switch {
	case response.StatusCode == http.StatusNotModified && known:
		response.Body.Close()
		header := answer.header.Clone()
		maps.Copy(header, response.Header)
		response.StatusCode, response.Header, response.Body = http.StatusOK, header, io.NopCloser(bytes.NewReader(answer.body))
	case response.StatusCode == http.StatusOK && response.Header.Get("ETag") != "":
		if answer.body, err = buffer(response); err != nil {
			return nil, err
		}
	default:
		return response, nil
	}
	// The other headers, such as the rate limit's, are true of one exchange only.
	answer.header = http.Header{"Etag": response.Header.Values("ETag"), "Link": response.Header.Values("Link")}
	c.keep(answer)
	return response, nil
}

func (c *etagCache) find(url string) (cachedAnswer, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if i := slices.IndexFunc(c.answers, func(answer cachedAnswer) bool { return answer.url == url }); i >= 0 {
		return c.answers[i], true
	}
	return cachedAnswer{url: url}, false
}

func (c *etagCache) keep(answer cachedAnswer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.answers = slices.DeleteFunc(c.answers, func(old cachedAnswer) bool { return old.url == answer.url })
	if len(answer.body) <= cachedBytes {
		c.answers = append(c.answers, answer)
	}
	size := 0
	for i, kept := range slices.Backward(c.answers) {
		if size += len(kept.body); size > cachedBytes || len(c.answers)-i > cachedAnswers {
			c.answers = slices.Delete(c.answers, 0, i+1)
			return
		}
	}
}
