package test

import (
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/util/cert"

	"github.com/windvane-dev/windvane/reconcile/api"
)

// apiDoor is an address of the API server that has a CA of its own, and takes one token.
type apiDoor struct {
	server *httptest.Server
	ca     []byte
	token  atomic.Value
}

func (s *scenario) openAPIDoor(proxy *apiProxy, token string) *apiDoor {
	chain, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	require.NoError(s, err)
	pair, err := tls.X509KeyPair(chain, key)
	require.NoError(s, err)
	door := &apiDoor{ca: chain}
	door.token.Store(token)
	door.server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != fmt.Sprint("Bearer ", door.token.Load()) {
			http.Error(w, "Unauthorized", http.StatusUnauthorized)
			return
		}
		r.Header.Del("Authorization")
		proxy.server.Config.Handler.ServeHTTP(w, r)
	}))
	door.server.TLS, door.server.EnableHTTP2 = &tls.Config{Certificates: []tls.Certificate{pair}}, true
	door.server.Config.ErrorLog = log.New(io.Discard, "", 0)
	door.server.StartTLS()
	s.Cleanup(door.close)
	return door
}

func (d *apiDoor) close() { _ = d.server.Config.Close() }

func (d *apiDoor) kubeconfig(user string) string {
	return fmt.Sprintf("clusters: [{name: c, cluster: {server: %q, certificate-authority-data: %s}}]\nusers: [{name: u, user: {%s}}]\n"+
		"contexts: [{name: envtest, context: {cluster: c, user: u}}]\n", d.server.URL, base64.StdEncoding.EncodeToString(d.ca), user)
}

func TestAKubeconfigRotatesUnderARunningDaemon(t *testing.T) {
	for name, give := range map[string]func(s *scenario, door *apiDoor, token string){
		"in KUBECONFIG": func(s *scenario, door *apiDoor, token string) {
			s.setenv("KUBECONFIG", s.saveFile("door.kubeconfig", door.kubeconfig("token: "+token)))
		},
		"with a token file": func(s *scenario, door *apiDoor, token string) {
			s.setenv("KUBECONFIG", s.saveFile("door.kubeconfig", door.kubeconfig("tokenFile: "+s.saveFile("door.token", token+"\n"))))
		},
		"in the repo": func(s *scenario, door *apiDoor, token string) {
			s.encrypt("secrets/kubeconfig.yaml", door.kubeconfig("token: "+token))
			s.push(files{"clusters/cluster.yaml": definition("Cluster", "NAME", "connect:\n  kubeconfig: ${{ secrets.kubeconfig }}")})
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t)
			proxy := s.proxyAPI()
			door := s.openAPIDoor(proxy, "the-first-token")
			s.push(shop())
			give(s, door, "the-first-token")
			s.serveWatching()
			s.await(api.Ready)
			uid := s.uid("ConfigMap", "a")

			door.token.Store("the-second-token")
			s.push(files{"apps/shop/a.yaml": configMap("a", "new")})
			s.await(api.Failed)
			give(s, door, "the-second-token")
			s.await(api.Ready)
			assert.Equal(t, "new", s.value("a"))

			s.push(files{"apps/shop/web.yaml": deployment})
			s.eventually("the wait for health", func() bool { return s.find("Deployment", "web") != nil })
			door.close()
			s.playKubelet()
			s.kubectl("delete", "configmap", "b")
			give(s, s.openAPIDoor(proxy, "the-third-token"), "the-third-token")
			s.awaitValue("b", "two")
			s.await(api.Ready)
			assert.Equal(t, uid, s.uid("ConfigMap", "a"))
			assert.ElementsMatch(t, []string{"shop ConfigMap/a", "shop ConfigMap/b", "shop Deployment/web"}, s.inventoried())
			s.requireHidden("the-first-token", "the-second-token", "the-third-token")
		})
	}
}
