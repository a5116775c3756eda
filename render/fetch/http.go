package fetch

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"

	"oras.land/oras-go/v2/errdef"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/errcode"

	"github.com/windvane-dev/windvane/render/spec"
)

// sizeLimit bounds a chart, a file or a repository's index.
const sizeLimit = 256 << 20

// refusal is an answer that is no success.
type refusal int

func (r refusal) Error() string {
	return fmt.Sprint("the server answered ", int(r), " ", http.StatusText(int(r)))
}

// get sends the source's credentials to the source's own server alone. It
// returns no content if the address still has the tag.
func (f *Fetcher) get(ctx context.Context, source spec.Source, address, tag string) (content []byte, newTag string, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, "", err
	}
	request.Header.Set("User-Agent", "windvane")
	if source.Username+source.Password != "" && spec.SameServer(address, source.URL) {
		request.SetBasicAuth(source.Username, source.Password)
	}
	if tag != "" {
		request.Header.Set("If-None-Match", tag)
	}
	response, err := f.http.Do(request)
	if err != nil {
		return nil, "", err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusNotModified && tag != "" {
		return nil, tag, nil
	} else if response.StatusCode != http.StatusOK {
		return nil, "", refusal(response.StatusCode)
	}
	content, err = io.ReadAll(http.MaxBytesReader(nil, response.Body, sizeLimit))
	return content, response.Header.Get("ETag"), err
}

func (f *Fetcher) download(ctx context.Context, source spec.Source, address, digest, path string) error {
	content, _, err := f.get(ctx, source, address, "")
	if err != nil {
		return err
	}
	if digest != "" && digestOf(content) != strings.TrimPrefix(digest, "sha256:") {
		return errors.New("the archive does not match its digest in index.yaml. Tell whoever keeps the repository")
	}
	return os.WriteFile(path, content, 0o600)
}

// explain adds the next step, where there is a usual one.
func explain(err error) error {
	status, _ := errors.AsType[refusal](err)
	if answer, ok := errors.AsType[*errcode.ErrorResponse](err); ok {
		status = refusal(answer.StatusCode)
	}
	switch {
	case status == http.StatusUnauthorized, status == http.StatusForbidden, errors.Is(err, auth.ErrBasicCredentialNotFound):
		return fmt.Errorf("%w. Check the URL; a private chart needs chart.username and chart.password", err)
	case status == http.StatusNotFound, errors.Is(err, errdef.ErrNotFound):
		return fmt.Errorf("%w. Check the URL, the name and the version", err)
	case errors.As(err, new(x509.UnknownAuthorityError)):
		return fmt.Errorf("%w. Give the server's CA with --ca-file", err)
	}
	return err
}
