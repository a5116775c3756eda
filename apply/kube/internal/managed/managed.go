// Package managed reaches the clusters of EKS, GKE and AKS. It asks the cloud where
// the API server is, and logs in with short-lived tokens, which it keeps fresh.
package managed

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/text/encoding/unicode"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"

	"github.com/windvane-dev/windvane/render/spec"
)

const (
	// timeout bounds one call to a cloud.
	timeout = 30 * time.Second
	// margin is how long before its end a token is replaced, since clocks differ.
	margin = 4 * time.Minute
)

// tokenFunc gets a token that has as much of its life left as can be.
type tokenFunc func(context.Context) (*oauth2.Token, error)

// Token implements [oauth2.TokenSource].
func (get tokenFunc) Token() (*oauth2.Token, error) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	token, err := get(ctx)
	if err != nil {
		return nil, fmt.Errorf("get a token: %w", brief(err))
	}
	return &oauth2.Token{AccessToken: token.AccessToken, Expiry: token.Expiry.Add(-margin)}, nil
}

// server is a cluster as its cloud describes it.
type server struct {
	url   string
	ca    []byte
	token tokenFunc
}

// Config is for a connection that [spec.Connect.IsManaged].
func Config(ctx context.Context, connect spec.DesiredConnect) (*rest.Config, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*timeout)
	defer cancel()
	var found server
	var err error
	switch {
	case connect.EKS != nil:
		found, err = findEKS(ctx, *connect.EKS, connect.Env)
	case connect.GKE != nil:
		found, err = findGKE(ctx, *connect.GKE, connect.Env)
	default:
		found, err = findAKS(ctx, *connect.AKS, connect.Env)
	}
	if err != nil {
		return nil, fmt.Errorf("ask the cloud for the cluster: %w", brief(err))
	} else if strings.TrimPrefix(found.url, "https://") == "" {
		return nil, errors.New("the cloud has no address for the cluster yet. Wait until it has been created")
	}
	return &rest.Config{
		Host: found.url, TLSClientConfig: rest.TLSClientConfig{CAData: found.ca},
		// A token that is refused is dropped before its time.
		WrapTransport: transport.ResettableTokenSourceWrapTransport(transport.NewCachedTokenSource(found.token)),
	}, nil
}

// call makes one request of Google's or Azure's API, whose errors have one shape. The token may be nil.
func call[T any](ctx context.Context, method, url string, token tokenFunc) (answer T, err error) {
	request, err := http.NewRequestWithContext(ctx, method, url, nil)
	if err != nil {
		return answer, err
	}
	if token != nil {
		bearer, err := token.Token()
		if err != nil {
			return answer, err
		}
		bearer.SetAuthHeader(request)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return answer, err
	}
	defer response.Body.Close()
	body := json.NewDecoder(unicode.UTF8BOM.NewDecoder().Reader(io.LimitReader(response.Body, 16<<20))) // Azure's may have one
	if response.StatusCode != http.StatusOK {
		var failure struct{ Error struct{ Message string } }
		_ = body.Decode(&failure) // the status is enough
		return answer, refusal(response, failure.Error.Message)
	}
	return answer, body.Decode(&answer)
}
