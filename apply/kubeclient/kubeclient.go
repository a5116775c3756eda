// Package kubeclient turns a way of reaching a cluster into a client.
package kubeclient

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
)

const (
	requestTimeout = time.Minute
	// DefaultConcurrency is how many requests a client has open at once.
	DefaultConcurrency = 32
)

// Client talks to one API server.
type Client struct {
	client.Client
	config *rest.Config
	http   *http.Client
	slots  *Slots
	known  *knownCapabilities
	// origin is set if it was made from a context of KUBECONFIG.
	origin *origin
}

// InCluster uses the service account of the pod that the process runs in.
func InCluster() (*Client, error) {
	config, err := rest.InClusterConfig()
	if err != nil {
		return nil, fmt.Errorf("inCluster works only for a daemon that runs in a pod: %w", err)
	}
	return FromConfig(config)
}

// FromConfig takes the config for its own.
func FromConfig(config *rest.Config) (*Client, error) {
	// What burdens a server is how many requests it has at once, not their rate.
	config.QPS = -1
	slots := new(make(Slots, DefaultConcurrency))
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return limiter{next, slots} })
	if config.BearerTokenFile != "" && config.ExecProvider == nil {
		// By itself client-go keeps sending a token that is refused, for up to a minute.
		config.Wrap(transport.ResettableTokenSourceWrapTransport(transport.NewCachedFileTokenSource(config.BearerTokenFile)))
		config.BearerToken, config.BearerTokenFile = "", ""
	}
	config.Timeout = requestTimeout
	config.UserAgent = "windvane"
	config.WarningHandlerWithContext = rest.NoWarnings{}
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	mapper, err := apiutil.NewDynamicRESTMapper(config, httpClient)
	if err != nil {
		return nil, err
	}
	return assemble(config, httpClient, mapper, slots)
}

func assemble(config *rest.Config, httpClient *http.Client, mapper meta.RESTMapper, slots *Slots) (*Client, error) {
	inner, err := client.New(config, client.Options{HTTPClient: httpClient, Mapper: mapper})
	return &Client{Client: inner, config: config, http: httpClient, slots: slots, known: &knownCapabilities{}}, err
}

// As returns a client that acts as a ServiceAccount, given as NAMESPACE/NAME, on
// the same connections. With none, it returns c.
func (c *Client) As(serviceAccount string) (*Client, error) {
	if serviceAccount == "" {
		return c, nil
	}
	user := transport.ImpersonationConfig{UserName: "system:serviceaccount:" + strings.Replace(serviceAccount, "/", ":", 1)}
	return assemble(c.config, &http.Client{Transport: transport.NewImpersonatingRoundTripper(user, c.http.Transport), Timeout: requestTimeout}, c.RESTMapper(), c.slots)
}
