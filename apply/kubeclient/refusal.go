package kubeclient

import (
	"bytes"
	"cmp"
	"io"
	"net/http"
	"strings"
)

const (
	longestRefusal = 4 << 20
	// A credential shorter than this could be a word of the refusal's own.
	shortestCredential = 8
)

// hideCredential takes a request's credential out of a refusal. A gateway may quote it,
// and only the transport knows it. The length stays, which keeps protobuf whole.
func hideCredential(request *http.Request, response *http.Response) error {
	// A managed cluster's token is added further in, to a copy of the request.
	_, credential, _ := strings.Cut(cmp.Or(response.Request, request).Header.Get("Authorization"), " ")
	if len(credential) < shortestCredential {
		return nil
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, longestRefusal))
	response.Body = io.NopCloser(bytes.NewReader(bytes.ReplaceAll(body, []byte(credential), bytes.Repeat([]byte("*"), len(credential)))))
	return err
}
