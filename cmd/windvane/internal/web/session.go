package web

import (
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

const (
	sessionLife = 12 * time.Hour
	// keyRounds makes it slow to guess a weak token from a cookie.
	keyRounds = 600_000
	// hostOnly is the prefix of a cookie that no other host, and nothing without TLS, can set.
	hostOnly = "__Host-"
)

// session is someone who has shown the token.
type session struct {
	// Name is what they say it is.
	Name string
	// CSRF is in each form that is made for them.
	CSRF string
}

// sessions keeps each session in a signed cookie. The key comes from the token
// alone, so replicas agree on it, and a new token ends every session.
type sessions struct {
	// key is nil with no token. It is derived at the first visit, not at each start.
	key func() ([]byte, error)
}

func newSessions(token string) sessions {
	if token == "" {
		return sessions{}
	}
	return sessions{sync.OnceValues(func() ([]byte, error) {
		return pbkdf2.Key(sha256.New, token, []byte("windvane web session"), keyRounds, sha256.Size)
	})}
}

// cookieName differs between daemons: those on the ports of one host share their cookies.
func cookieName(key []byte) string {
	digest := sha256.Sum256(key)
	return fmt.Sprintf("windvane-%x", digest[:4])
}

func newCookie(r *http.Request, key []byte) *http.Cookie {
	// Lax lets a link in a notification open its page.
	cookie := &http.Cookie{Name: cookieName(key), Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode}
	// The Origin of a form tells of TLS that ends at a proxy, however that is set up.
	if r.TLS != nil || strings.HasPrefix(r.Header.Get("Origin"), "https://") || r.Header.Get("X-Forwarded-Proto") == "https" {
		cookie.Name, cookie.Secure = hostOnly+cookie.Name, true
	}
	return cookie
}

func (s sessions) begin(w http.ResponseWriter, r *http.Request, name string) error {
	key, err := s.key()
	if err != nil {
		return err
	}
	claims := jwt.RegisteredClaims{Subject: name, ID: rand.Text(), ExpiresAt: jwt.NewNumericDate(time.Now().Add(sessionLife))}
	cookie := newCookie(r, key)
	cookie.MaxAge = int(sessionLife.Seconds())
	if cookie.Value, err = jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString(key); err != nil {
		return err
	}
	http.SetCookie(w, cookie)
	return nil
}

// end also drops a cookie from a visit without TLS, which would otherwise take over.
func (s sessions) end(w http.ResponseWriter, r *http.Request) error {
	key, err := s.key()
	if err != nil {
		return err
	}
	cookie := newCookie(r, key)
	cookie.MaxAge = -1
	http.SetCookie(w, cookie)
	if cookie.Secure {
		cookie.Name = cookieName(key)
		http.SetCookie(w, cookie)
	}
	return nil
}

// read returns the zero session unless the request has a good cookie.
func (s sessions) read(r *http.Request) session {
	if s.key == nil {
		return session{}
	}
	key, err := s.key()
	if err != nil {
		return session{} // signing in shows the error
	}
	for _, cookie := range append(r.CookiesNamed(hostOnly+cookieName(key)), r.CookiesNamed(cookieName(key))...) {
		var claims jwt.RegisteredClaims
		_, err := jwt.ParseWithClaims(cookie.Value, &claims, func(*jwt.Token) (any, error) { return key, nil },
			jwt.WithValidMethods([]string{jwt.SigningMethodHS256.Alg()}), jwt.WithExpirationRequired())
		if err == nil {
			return session{Name: claims.Subject, CSRF: claims.ID}
		}
	}
	return session{}
}

// SameSecret compares two secrets, and takes as long whatever is given.
func SameSecret(given, want string) bool {
	a, b := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(want))
	return subtle.ConstantTimeCompare(a[:], b[:]) == 1
}
