package web

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestASessionIsGoodOnlyAsItWasSignedAndUntilItExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSessions("the-token")
		signIn := func(s sessions, name string) *http.Cookie {
			answer := httptest.NewRecorder()
			require.NoError(t, s.begin(answer, httptest.NewRequest(http.MethodPost, "/sign-in", nil), name))
			cookie, err := http.ParseSetCookie(answer.Header().Get("Set-Cookie"))
			require.NoError(t, err)
			return cookie
		}
		cookie := signIn(s, "on-call")
		read := func(value string) session {
			request := httptest.NewRequest(http.MethodGet, "/", nil)
			request.AddCookie(&http.Cookie{Name: cookie.Name, Value: value})
			return s.read(request)
		}

		foreign := signIn(newSessions("another-token"), "on-call")
		assert.NotEqual(t, cookie.Name, foreign.Name)
		unsigned, err := jwt.NewWithClaims(jwt.SigningMethodNone, jwt.RegisteredClaims{Subject: "on-call", ExpiresAt: jwt.NewNumericDate(time.Now().Add(time.Hour))}).
			SignedString(jwt.UnsafeAllowNoneSignatureType)
		require.NoError(t, err)
		renamed := strings.Split(cookie.Value, ".")
		renamed[1] = strings.Split(signIn(s, "release-manager").Value, ".")[1]
		for _, value := range []string{"", "the-token", foreign.Value, unsigned, strings.Join(renamed, ".")} {
			assert.Zero(t, read(value), value)
		}

		time.Sleep(sessionLife - time.Minute)
		assert.Equal(t, "on-call", read(cookie.Value).Name)
		time.Sleep(2 * time.Minute)
		assert.Zero(t, read(cookie.Value))
	})
}

func FuzzNoCookieButOurOwnIsASession(f *testing.F) {
	s, answer := newSessions("the-token"), httptest.NewRecorder()
	require.NoError(f, s.begin(answer, httptest.NewRequest(http.MethodPost, "/sign-in", nil), "on-call"))
	good, _, _ := strings.Cut(answer.Header().Get("Set-Cookie"), ";")
	name, _, _ := strings.Cut(good, "=")
	read := func(header string) session { return s.read(&http.Request{Header: http.Header{"Cookie": {header}}}) }
	ours := read(good)
	require.NotZero(f, ours)
	for _, seed := range []string{good, good[:len(good)-4], hostOnly + good, name + "=; " + good, name + "=..", name + "=e30.e30.", name + `="` + name} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, header string) {
		// Another process of the fuzzer has signed in too, with the same name.
		if got := read(header); got != (session{}) {
			require.Equal(t, ours.Name, got.Name)
			require.Len(t, got.CSRF, len(ours.CSRF))
		}
	})
}

func FuzzSigningInNeverLeadsAway(f *testing.F) {
	for _, seed := range []string{"/clusters/prod?a=b", "//example.test/clusters/", `/clusters/%2e%2e/%5cexample.test`, "/clusters/a%0d%0ab"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, next string) {
		require.Regexp(t, `^/(clusters/[!-\[\]-~]+)?$`, ownPage(next))
	})
}

func TestSigningInLeadsOnlyToOurOwnPages(t *testing.T) {
	for next, want := range map[string]string{
		"/clusters/prod/history?unit=app%2Fshop": "/clusters/prod/history?unit=app%2Fshop",
		"":                                       "/",
		"//example.com":                          "/",
		`/\example.com`:                          "/",
		`/clusters/../\example.com`:              "/",
		"https://example.com/clusters/prod":      "/clusters/prod",
		"javascript:/clusters/prod":              "/clusters/prod",
		"/clusters/a\r\nSet-Cookie: a=b":         "/",
		"/sign-out":                              "/",
	} {
		assert.Equal(t, want, ownPage(next), next)
	}
}
