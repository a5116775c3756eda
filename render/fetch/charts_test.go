package fetch

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/Masterminds/semver/v3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/windvane-dev/windvane/gitsource"
	"github.com/windvane-dev/windvane/render/spec"
)

func serve(t *testing.T, handler http.HandlerFunc) (f *Fetcher, url string) {
	server := httptest.NewTLSServer(handler)
	t.Cleanup(server.Close)
	f, err := New(t.TempDir(), gitsource.Options{})
	require.NoError(t, err)
	f.http = server.Client()
	return f, server.URL
}

func TestAChartComesFromAStoreThatWantsItsQueryAndCallsTheArchiveEncoded(t *testing.T) {
	var archive bytes.Buffer
	require.NoError(t, gzip.NewWriter(&archive).Close())
	f, url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.String() {
		case "/charts/index.yaml?sig=a":
			fmt.Fprintf(w, "entries:\n  shop:\n  - {version: 1.0.0, urls: [shop.tgz], digest: %s}\n  - {version: 1.0.0, urls: [older.tgz]}\n", digestOf(archive.Bytes()))
		case "/charts/shop.tgz?sig=a":
			w.Header().Set("Content-Encoding", "gzip")
			_, _ = w.Write(archive.Bytes())
		default:
			http.NotFound(w, r)
		}
	})
	fetched := f.Fetch(t.Context(), spec.Source{Kind: spec.SourceChart, URL: url + "/charts?sig=a", Name: "shop", Ref: "1.0.0"}, spec.Fetched{})
	require.NoError(t, fetched.Err)
	assert.Equal(t, archive.Bytes(), fetched.Content)
}

func TestARegistrysOtherTagsAreNoVersions(t *testing.T) {
	f, url := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"tags": ["latest", "20270131", "7", "1.2.0", "1.10.0_build.1", "2.0.0-rc.1"]}`)
	})
	found, err := f.find(t.Context(), spec.Source{Kind: spec.SourceChart, URL: strings.Replace(url, "https", "oci", 1), Name: "shop", Ref: ">=1"})
	require.NoError(t, err)
	assert.Equal(t, "1.10.0+build.1", found.id)
}

func TestARegistrysTagsComeToAnEnd(t *testing.T) {
	f, url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Link", "<"+r.URL.Path+`>; rel="next"`)
		fmt.Fprint(w, `{"tags": ["a"`+strings.Repeat(`, "a"`, 20_000)+`]}`)
	})
	_, err := f.find(t.Context(), spec.Source{Kind: spec.SourceChart, URL: strings.Replace(url, "https", "oci", 1), Name: "shop", Ref: "*"})
	assert.ErrorContains(t, err, "it passes the limit of 100,000 tags of a chart")
}

func FuzzTheNewestVersionInARangeIsTaken(f *testing.F) {
	f.Add("1.2.0 v1.10.0 2.0.0-rc.1 latest", "^1.2")
	f.Add("1.0 1.0.1", "1.0")
	f.Add("1.0.0+a 1.0.0+b", ">=1 <2 || 3.x")
	f.Fuzz(func(t *testing.T, listed, ref string) {
		versions := strings.Fields(listed)
		taken, err := newest(versions, ref)
		wanted, rangeErr := semver.NewConstraint(ref)
		if err == nil {
			require.Contains(t, versions, taken)
		}
		for _, text := range versions {
			if other, otherErr := semver.NewVersion(text); taken != ref && rangeErr == nil && otherErr == nil && wanted.Check(other) {
				require.NoError(t, err)
				require.True(t, wanted.Check(semver.MustParse(taken)))
				require.False(t, other.GreaterThan(semver.MustParse(taken)))
			}
		}
	})
}
