package fetch

import (
	"cmp"
	"context"
	"crypto/sha256"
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

	"github.com/windvane-dev/windvane/render/internal/limit"
	"github.com/windvane-dev/windvane/render/spec"
)

// refusal is an answer that is no success.
type refusal int

func (r refusal) Error() string {
	return fmt.Sprint("the server answered ", int(r), " ", http.StatusText(int(r)))
}

// get sends the source's credentials to the source's own server alone. The caller
// closes the answer, which has no content if a header has asked only for a change.
func (f *Fetcher) get(ctx context.Context, source spec.Source, address string, header http.Header) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	request.Header = header
	request.Header.Set("User-Agent", "windvane")
	if source.Username+source.Password != "" && spec.SameServer(address, source.URL) {
		request.SetBasicAuth(source.Username, source.Password)
	}
	response, err := f.http.Do(request)
	if err != nil {
		return nil, err
	}
	if status := response.StatusCode; status != http.StatusOK && (status != http.StatusNotModified || header.Get("If-None-Match") == "") {
		response.Body.Close()
		return nil, refusal(status)
	}
	return response, nil
}

// save writes an answer to a file, and returns its digest.
func save(response *http.Response, most *limit.Limit, path string) (digest string, err error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return "", err
	}
	hash, size := sha256.New(), response.ContentLength
	if size <= most.Max {
		size, err = io.Copy(io.MultiWriter(file, hash), io.LimitReader(response.Body, most.Max+1))
	}
	if exceeded := limit.Check(most, size); exceeded != nil {
		err = fmt.Errorf("it %w", exceeded)
	}
	return fmt.Sprintf("%x", hash.Sum(nil)), cmp.Or(err, file.Close())
}

func (f *Fetcher) download(ctx context.Context, source spec.Source, address, digest, path string) error {
	header := http.Header{}
	if source.Kind == spec.SourceChart {
		// Some servers call a .tgz a tar that is encoded by gzip, which Go would then undo.
		header.Set("Accept-Encoding", "identity")
		header.Set("Accept", "application/gzip,application/octet-stream")
	}
	response, err := f.get(ctx, source, address, header)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	saved, err := save(response, limit.FileSize, path)
	if err == nil && digest != "" && saved != strings.TrimPrefix(digest, "sha256:") {
		return errors.New("the archive does not match its digest in index.yaml. Tell whoever keeps the repository")
	}
	return err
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
