package forges

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/require"

	"github.com/windvane-dev/windvane/gitsource/forge"
)

const (
	appID          = 4242
	installationID = 77
)

// appKey is shared, as a key takes long to make.
var appKey = sync.OnceValues(func() (*rsa.PrivateKey, error) { return rsa.GenerateKey(rand.Reader, 2048) })

type gitHubApp struct {
	*gitHub
	key *rsa.PrivateKey
}

// NewGitHubApp returns a [StandIn] on which the bot is an App. Its Options have no
// token, and Git takes the installation's.
func NewGitHubApp(t testing.TB) Site {
	key, err := appKey()
	require.NoError(t, err)
	g := &gitHubApp{gitHub: newGitHub(t, string(Bot)+"[bot]"), key: key}
	g.asApp("GET /api/v3/repos/{owner}/{name}/installation", func(c call) reply {
		if c.PathValue("owner")+"/"+c.PathValue("name") != g.repo {
			return g.refuse(http.StatusNotFound)
		}
		return answer(http.StatusOK, githubInstallation{installationID, appID, string(Bot)})
	})
	g.asApp(fmt.Sprintf("POST /api/v3/app/installations/%d/access_tokens", installationID), func(call) reply {
		token := githubToken{"ghs_" + rand.Text(), seconds(time.Now().Add(g.lifetime))}
		g.issued[token.Token] = token.ExpiresAt
		return answer(http.StatusCreated, token)
	})
	return g
}

// asApp adds a route that needs a JWT of the App, with at most ten minutes left.
func (g *gitHubApp) asApp(pattern string, respond func(call) reply) {
	g.handle(pattern, func(c call) reply {
		var claims jwt.RegisteredClaims
		_, err := jwt.ParseWithClaims(c.token(), &claims, func(*jwt.Token) (any, error) { return &g.key.PublicKey, nil },
			jwt.WithValidMethods([]string{"RS256"}), jwt.WithIssuer(fmt.Sprint(appID)), jwt.WithIssuedAt(), jwt.WithExpirationRequired())
		if err != nil || claims.IssuedAt == nil || time.Until(claims.ExpiresAt.Time) > 10*time.Minute {
			return answer(http.StatusUnauthorized, githubError{Message: "A JSON web token could not be decoded"})
		}
		return respond(c)
	})
}

func (g *gitHubApp) Options() forge.Options {
	options := g.gitHub.Options()
	options.Token, options.AppID = "", appID
	options.AppKey = pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(g.key)})
	return options
}
