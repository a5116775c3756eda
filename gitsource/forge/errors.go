package forge

import (
	"cmp"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// refusal is an answer other than success. Each SDK reports those in a way of its
// own, and some drop the reason, so the transport makes the error for all of them.
type refusal struct {
	status int
	reason string
}

func newRefusal(status int, body []byte, token string) *refusal {
	// A field may be a string, a list or an object. A body that is not JSON is some
	// proxy's page, and tells no more than its status.
	var fields struct{ Message, Error, Errors json.RawMessage }
	_ = json.Unmarshal(body, &fields)
	var words []string
	for _, field := range []json.RawMessage{fields.Message, fields.Error, fields.Errors} {
		text := string(field)
		if text != "null" {
			_ = json.Unmarshal(field, &text)
			words = append(words, strings.Fields(strings.ReplaceAll(text, token, "***"))...)
		}
	}
	return &refusal{status: status, reason: strings.TrimSuffix(shorten(strings.Join(words, " "), 400), ".")}
}

func (r *refusal) Error() string {
	return fmt.Sprintf("the forge answered %d: %s", r.status, cmp.Or(r.reason, http.StatusText(r.status)))
}

// Is leaves out 401 and 403, as an administrator can mend those meanwhile.
func (r *refusal) Is(target error) bool {
	return target == ErrRejected && slices.Contains([]int{http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity}, r.status)
}

func refused(err error, status int) bool {
	r, ok := errors.AsType[*refusal](err)
	return ok && r.status == status
}

// advice says what to check when a service refuses the credentials, or one kind
// of request.
type advice struct {
	credentials                              string
	identity, read, comment, members, status string
}

const checkToken = "Set WINDVANE_FORGE_TOKEN to a token that has not expired or been revoked"

// explain adds where, what and the next step to an error. It returns nil for nil.
func (r *repository) explain(err error, doing, permission string) error {
	if err == nil {
		return nil
	}
	err = withoutURL(err)
	next := ""
	switch {
	case refused(err, http.StatusUnauthorized):
		next = ". " + r.advice.credentials
	case refused(err, http.StatusForbidden):
		next = ". " + permission
	case refused(err, http.StatusNotFound):
		next = ". Check --forge, --forge-url and --forge-repo, and that the account may see the repository"
	case errors.As(err, new(x509.UnknownAuthorityError)):
		next = ". Give the server's CA with --ca-file"
	case errors.As(err, new(*json.SyntaxError)), errors.As(err, new(*json.UnmarshalTypeError)):
		next = ". That is not the API's answer: check --forge and --forge-url"
	}
	return fmt.Errorf("%s/%s: cannot %s: %w%s", r.at.site, r.at.repo(), doing, err, next)
}

// withoutURL drops the method and URL that each HTTP client puts before an error.
func withoutURL(err error) error {
	for {
		outer, ok := errors.AsType[*url.Error](err)
		if !ok {
			return err
		}
		err = outer.Err
	}
}
