package forge

import (
	"context"
	"crypto/rsa"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/google/go-github/v93/github"
)

const (
	checkAppKey       = "Check that WINDVANE_GITHUB_APP_KEY is a key of the App that --github-app-id names, and that this machine's clock is right"
	checkInstallation = "Check that the App's installation is not suspended"

	// renewEarly is how long before its end a token is replaced. That outlasts a
	// transfer by Git, and bridges a short outage of the API.
	renewEarly = 15 * time.Minute
)

// githubApp is the [Forge] of a GitHub App.
type githubApp struct {
	*repository
	installation *installation
}

func openGitHubApp(at address, options Options) (Forge, error) {
	if options.AppID <= 0 {
		return nil, errors.New("WINDVANE_GITHUB_APP_KEY needs the App's ID. Set --github-app-id to the number on the App's settings page")
	}
	key, err := jwt.ParseRSAPrivateKeyFromPEM(options.AppKey)
	if err != nil {
		return nil, errors.New("--github-app-id needs the App's private key. Set WINDVANE_GITHUB_APP_KEY to the whole PEM file that GitHub made")
	}
	// With a client of its own, tokens for Git are renewed while the installation
	// waits for its rate limit.
	api, err := newGitHubAPI(at, options.HTTP, appKey{id: options.AppID, key: key})
	if err != nil {
		return nil, err
	}
	return openGitHub(at, options.HTTP, &installation{address: at, apps: api.Apps, renewing: make(chan struct{}, 1)})
}

// GitToken returns the installation's token, which is a password for Git.
func (a *githubApp) GitToken(ctx context.Context) (string, error) {
	token, err := a.installation.token(ctx)
	return token, a.explain(err, "get a token for Git", checkInstallation)
}

// appKey gives the credentials of the App itself.
type appKey struct {
	id  int64
	key *rsa.PrivateKey
}

// token keeps within GitHub's ten minutes, with room for a clock that is off.
func (a appKey) token(context.Context) (string, error) {
	now := time.Now()
	return jwt.NewWithClaims(jwt.SigningMethodRS256, jwt.RegisteredClaims{
		Issuer: strconv.FormatInt(a.id, 10), IssuedAt: jwt.NewNumericDate(now.Add(-time.Minute)), ExpiresAt: jwt.NewNumericDate(now.Add(8 * time.Minute)),
	}).SignedString(a.key)
}

func (appKey) expire(string) {}

// installation gives the credentials of the App in one repository.
type installation struct {
	address
	apps *github.AppsService
	// renewing is a lock that a context can stop waiting for.
	renewing chan struct{}
	grant    atomic.Pointer[grant]
}

type grant struct {
	token, slug string
	ends        time.Time
}

func (i *installation) token(ctx context.Context) (string, error) {
	current, err := i.current(ctx)
	return current.token, err
}

func (i *installation) expire(token string) {
	if held := i.grant.Load(); held != nil && held.token == token {
		i.grant.CompareAndSwap(held, nil)
	}
}

func (i *installation) current(ctx context.Context) (grant, error) {
	select {
	case i.renewing <- struct{}{}:
		defer func() { <-i.renewing }()
	case <-ctx.Done():
		return grant{}, ctx.Err()
	}
	held := value(i.grant.Load())
	if time.Until(held.ends) > renewEarly {
		return held, nil
	}
	renewed, err := i.renew(ctx)
	switch {
	case err == nil:
		i.grant.Store(&renewed)
		return renewed, nil
	case time.Until(held.ends) > time.Minute:
		return held, nil
	case refused(err, http.StatusNotFound):
		return grant{}, errors.New("the App is not installed on the repository. Install it there, or check --forge-repo and --github-app-id")
	case errors.Is(err, ErrRejected):
		// What was rejected is not the caller's request.
		return grant{}, fmt.Errorf("the App got no token: %s", withoutURL(err).Error())
	}
	return grant{}, err
}

// renew looks the installation up each time, as the App may have been installed
// again or renamed.
func (i *installation) renew(ctx context.Context) (grant, error) {
	found, _, err := i.apps.GetRepositoryInstallation(ctx, i.owner, i.name)
	if err != nil {
		return grant{}, err
	}
	token, response, err := i.apps.CreateInstallationToken(ctx, found.GetID(), &github.InstallationTokenOptions{})
	if err != nil {
		return grant{}, err
	}
	// The wall clock, unlike the monotonic one, runs on while the machine sleeps.
	ends := time.Now().Round(0).Add(timeUntil(token.GetExpiresAt().Time, response.Header))
	return grant{token: token.GetToken(), slug: found.GetAppSlug(), ends: ends}, nil
}
