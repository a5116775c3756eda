package fetch

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/Masterminds/semver/v3"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"

	"github.com/windvane-dev/windvane/render/internal/chartindex"
	"github.com/windvane-dev/windvane/render/internal/limit"
	"github.com/windvane-dev/windvane/render/internal/worker"
	"github.com/windvane-dev/windvane/render/spec"
)

// chartLayers are the media types under which Helm has pushed a chart's archive.
var chartLayers = []string{"application/vnd.cncf.helm.chart.content.v1.tar+gzip", "application/tar+gzip"}

func isPinned(ref string) bool {
	_, err := semver.StrictNewVersion(strings.TrimPrefix(ref, "v"))
	return err == nil || strings.HasPrefix(ref, "sha256:")
}

// newest returns the version that is named, or else the highest in the range.
func newest(versions []string, ref string) (string, error) {
	if slices.Contains(versions, ref) {
		return ref, nil
	}
	wanted, err := semver.NewConstraint(ref)
	if err != nil {
		return "", fmt.Errorf("%q is neither a version nor a range. Write it as 1.2.3 or ^1.2", ref)
	}
	var parsed []*semver.Version
	for _, text := range versions {
		if version, err := semver.NewVersion(text); err == nil {
			parsed = append(parsed, version)
		}
	}
	slices.SortFunc(parsed, func(a, b *semver.Version) int { return b.Compare(a) })
	var latest []string
	for _, version := range parsed {
		if wanted.Check(version) {
			return version.Original(), nil
		}
		latest = append(latest, version.Original())
	}
	return "", fmt.Errorf("no version matches %s (the newest: %s). Correct the version", ref, strings.Join(latest[:min(len(latest), 5)], ", "))
}

// chartIndex is a repository's index.yaml, as it last was.
type chartIndex struct {
	mu     sync.Mutex
	tag    string
	charts chartindex.Charts
}

// inRepository resolves an address as Helm does: a relative one keeps the query of the repository's URL.
func inRepository(repository, address string) (*url.URL, error) {
	base, baseErr := url.Parse(repository)
	relative, err := url.Parse(address)
	if err = cmp.Or(baseErr, err); err != nil || relative.IsAbs() {
		return relative, err
	}
	resolved := base.JoinPath("/").ResolveReference(relative)
	resolved.RawQuery = cmp.Or(base.RawQuery, resolved.RawQuery)
	return resolved, nil
}

// readIndex downloads an index only if it has changed: some have many megabytes.
func (f *Fetcher) readIndex(ctx context.Context, source spec.Source) (chartindex.Charts, error) {
	held, _ := f.indexes.LoadOrStore(source.URL+" "+source.Tenant, &chartIndex{})
	index := held.(*chartIndex)
	index.mu.Lock()
	defer index.mu.Unlock()
	address, err := inRepository(source.URL, "index.yaml")
	if err != nil {
		return nil, err
	}
	header := http.Header{}
	if index.tag != "" {
		header.Set("If-None-Match", index.tag)
	}
	response, err := f.get(ctx, source, address.String(), header)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusNotModified {
		return index.charts, nil
	}
	staging, err := f.cache.stage()
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(staging)
	path := filepath.Join(staging, "index")
	if _, err := save(response, limit.IndexSize, path); err != nil {
		return nil, fmt.Errorf("read its index.yaml: %w", err)
	}
	charts, err := worker.ReadIndex(path)
	if err == nil {
		index.tag, index.charts = response.Header.Get("ETag"), charts
	}
	return charts, err
}

func (f *Fetcher) findInIndex(ctx context.Context, source spec.Source) (found, error) {
	charts, err := f.readIndex(ctx, source)
	if err != nil {
		return found{}, err
	}
	if charts[source.Name] == nil {
		return found{}, fmt.Errorf("the repository has no chart %q%s", source.Name, spec.Suggest(source.Name, slices.Collect(maps.Keys(charts))))
	}
	versions := map[string]chartindex.Version{}
	for _, each := range slices.Backward(charts[source.Name]) {
		if len(each.URLs) > 0 {
			versions[each.Version] = each
		}
	}
	version, err := newest(slices.Sorted(maps.Keys(versions)), source.Ref)
	return found{id: version, floating: !isPinned(source.Ref), download: func(ctx context.Context, path string) error {
		address, err := inRepository(source.URL, versions[version].URLs[0])
		if err != nil {
			return err
		}
		if address.Scheme == "oci" {
			// Some indexes only point into a registry, which gets no credentials.
			return f.pull(ctx, spec.Source{}, address.Host+strings.ReplaceAll(address.Path, "+", "_"), path)
		}
		return f.download(ctx, source, address.String(), versions[version].Digest, path)
	}}, err
}

func (f *Fetcher) repository(source spec.Source, reference string) (*remote.Repository, error) {
	repository, err := remote.NewRepository(reference)
	if err != nil {
		return nil, err
	}
	repository.Client = &auth.Client{
		Client: f.http, Cache: auth.NewCache(),
		Credential: auth.StaticCredential(repository.Reference.Registry, auth.Credential{Username: source.Username, Password: source.Password}),
	}
	return repository, nil
}

// versionsInRegistry passes over a tag that is no whole version, such as a date, unless it is the one that is named.
func (f *Fetcher) versionsInRegistry(ctx context.Context, source spec.Source, name string) (versions []string, err error) {
	repository, err := f.repository(source, name)
	if err != nil {
		return nil, err
	}
	var budget limit.Budget
	err = repository.Tags(ctx, "", func(tags []string) error {
		for _, tag := range tags {
			if version := strings.ReplaceAll(tag, "_", "+"); isPinned(version) || version == source.Ref {
				versions = append(versions, version)
			}
		}
		// An empty page counts too, so that the pages end.
		if err := budget.Spend(limit.Tags, max(len(tags), 1)); err != nil {
			return fmt.Errorf("it %w", err)
		}
		return nil
	})
	return versions, err
}

// findInRegistry minds that a tag has an underscore where a version has a plus.
func (f *Fetcher) findInRegistry(ctx context.Context, source spec.Source) (found, error) {
	name, version := strings.TrimPrefix(source.Location(), "oci://"), source.Ref
	if !isPinned(version) {
		versions, err := f.versionsInRegistry(ctx, source, name)
		if err != nil {
			return found{}, err
		}
		if version, err = newest(versions, version); err != nil {
			return found{}, err
		}
	}
	reference := name + ":" + strings.ReplaceAll(version, "+", "_")
	if strings.HasPrefix(version, "sha256:") {
		reference = name + "@" + version
	}
	return found{id: version, floating: !isPinned(source.Ref), download: func(ctx context.Context, path string) error {
		return f.pull(ctx, source, reference, path)
	}}, nil
}

func (f *Fetcher) pull(ctx context.Context, source spec.Source, reference, path string) error {
	repository, err := f.repository(source, reference)
	if err != nil {
		return err
	}
	_, text, err := oras.FetchBytes(ctx, repository, repository.Reference.Reference, oras.DefaultFetchBytesOptions)
	if err != nil {
		return err
	}
	var manifest ocispec.Manifest
	if err := json.Unmarshal(text, &manifest); err != nil {
		return fmt.Errorf("read its manifest: %w", err)
	}
	i := slices.IndexFunc(manifest.Layers, func(layer ocispec.Descriptor) bool { return slices.Contains(chartLayers, layer.MediaType) })
	if i < 0 {
		return errors.New("it is not a Helm chart. Check that the name is not that of an image")
	}
	if err := limit.Check(limit.FileSize, manifest.Layers[i].Size); err != nil {
		return fmt.Errorf("it %w", err)
	}
	archive, err := content.FetchAll(ctx, repository.Blobs(), manifest.Layers[i])
	if err != nil {
		return err
	}
	return os.WriteFile(path, archive, 0o600)
}
