package test

import (
	"net/http"
	"net/http/httputil"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/windvane-dev/windvane/reconcile/api"
)

func TestNoCredentialLeaksThroughAnAPIGatewayThatEchoesIt(t *testing.T) {
	s := newScenario(t)
	target, err := url.Parse(plane.Config.Host)
	require.NoError(t, err)
	forward := httputil.NewSingleHostReverseProxy(target)
	forward.Transport, err = rest.TransportFor(plane.Config)
	require.NoError(t, err)
	gateway, _ := s.serveTLS(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == s.expand("/api/v1/namespaces/NAME/configmaps/a") && r.Method == http.MethodPatch {
			echo(http.StatusConflict)(w, r)
			return
		}
		r.Header.Del("Authorization")
		forward.ServeHTTP(w, r)
	}))
	s.write(shop())
	s.encrypt("secrets/kubeconfig.yaml", kubeconfigFor(gateway, marker("bearer")))
	s.push(files{"clusters/cluster.yaml": definition("Cluster", "NAME", `connect: {kubeconfig: "${{ secrets.kubeconfig }}"}`)})

	assert.Contains(t, s.once(api.Failed).Message, "Bearer ***")
	s.requireHidden(stem)
}
