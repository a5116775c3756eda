package web

import (
	"net/http"
	"net/url"
	"path"
	"strings"
	"unicode"
	"unicode/utf8"
)

const nameLimit = 64

type signInPage struct {
	Name, Next, Problem string
	NameLimit           int
}

func signInPath(next string) string {
	if next = ownPage(next); next == "/" {
		return "/sign-in"
	}
	return "/sign-in?next=" + url.QueryEscape(next)
}

// ownPage keeps a link to the sign-in page from leading on to another site.
func ownPage(next string) string {
	parsed, err := url.Parse(next)
	if err != nil || !strings.HasPrefix(path.Clean(parsed.Path), "/clusters/") {
		return "/"
	}
	return (&url.URL{Path: path.Clean(parsed.Path), RawQuery: parsed.Query().Encode()}).String()
}

func (s *site) signInForm(v *visit) error {
	next := ownPage(v.FormValue("next"))
	if s.Token == "" || v.session != (session{}) {
		return v.redirect(next)
	}
	return render(v, http.StatusOK, "signin", frame{Title: "Sign in"}, signInPage{Next: next, NameLimit: nameLimit})
}

func (s *site) signIn(v *visit) error {
	if s.Token == "" {
		return refusal{http.StatusForbidden, "The daemon has no API token, so there is nothing to sign in with."}
	}
	form := signInPage{Name: strings.Join(strings.Fields(v.PostFormValue("name")), " "), Next: ownPage(v.PostFormValue("next")), NameLimit: nameLimit}
	code := http.StatusBadRequest
	switch {
	case !SameSecret(strings.TrimSpace(v.PostFormValue("token")), s.Token):
		s.Log.Warn("a sign-in has the wrong token", "from", v.RemoteAddr)
		code, form.Problem = http.StatusForbidden, "That is not this daemon's API token."
	case !isName(form.Name):
		form.Problem = "Give a short name, in printable characters. History shows it beside what you approve."
	default:
		if err := s.sessions.begin(v.out, v.Request, form.Name); err != nil {
			return err
		}
		s.Log.Info("signed in", "name", form.Name, "from", v.RemoteAddr)
		return v.redirect(form.Next)
	}
	return render(v, code, "signin", frame{Title: "Sign in"}, form)
}

func isName(name string) bool {
	return name != "" && utf8.ValidString(name) && utf8.RuneCountInString(name) <= nameLimit &&
		!strings.ContainsFunc(name, func(r rune) bool { return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) })
}

func (s *site) signOut(v *visit) error {
	if err := s.sessions.end(v.out, v.Request); err != nil {
		return err
	}
	return v.redirect("/sign-in")
}
