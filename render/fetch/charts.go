package fetch

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/Masterminds/semver/v3"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"gopkg.in/yaml.v3"
	"oras.land/oras-go/v2"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/registry"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"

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

// chartIndex is the part of a repository's index.yaml that finds an archive.
type chartIndex struct {
	mu     sync.Mutex
	tag    string
	charts map[string][]indexed
}

type indexed struct {
	Version string   `yaml:"version"`
	URLs    []string `yaml:"urls"`
	Digest  string   `yaml:"digest"`
}

// readIndex downloads an index only if it has changed: some have many megabytes.
func (f *Fetcher) readIndex(ctx context.Context, source spec.Source) (map[string][]indexed, error) {
	held, _ := f.indexes.LoadOrStore(source.URL+" "+source.Tenant, &chartIndex{})
	index := held.(*chartIndex)
	index.mu.Lock()
	defer index.mu.Unlock()
	text, tag, err := f.get(ctx, source, source.URL+"/index.yaml", index.tag)
	if err != nil || text == nil {
		return index.charts, err
	}
	var parsed struct {
		Entries map[string][]indexed `yaml:"entries"`
	}
	if yaml.Unmarshal(text, &parsed) != nil || parsed.Entries == nil {
		return nil, errors.New("its index.yaml is not a chart repository's. Use the URL that `helm repo add` takes")
	}
	index.tag, index.charts = tag, parsed.Entries
	return index.charts, nil
}

func (f *Fetcher) findInIndex(ctx context.Context, source spec.Source) (found, error) {
	charts, err := f.readIndex(ctx, source)
	if err != nil {
		return found{}, err
	}
	if charts[source.Name] == nil {
		return found{}, fmt.Errorf("the repository has no chart %q%s", source.Name, spec.Suggest(source.Name, slices.Collect(maps.Keys(charts))))
	}
	versions := map[string]indexed{}
	for _, each := range charts[source.Name] {
		if len(each.URLs) > 0 {
			versions[each.Version] = each
		}
	}
	version, err := newest(slices.Sorted(maps.Keys(versions)), source.Ref)
	return found{id: version, floating: !isPinned(source.Ref), download: func(ctx context.Context, path string) error {
		base, err := url.Parse(source.URL + "/")
		if err != nil {
			return err
		}
		address, err := base.Parse(versions[version].URLs[0])
		if err != nil {
			return err
		}
		if address.Scheme == "oci" {
			// Some indexes only point into a registry, which gets no credentials.
			return f.pull(ctx, spec.Source{}, address.Host+address.Path, path)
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

// findInRegistry minds that a tag has an underscore where a version has a plus.
func (f *Fetcher) findInRegistry(ctx context.Context, source spec.Source) (found, error) {
	name, version := strings.TrimPrefix(source.Location(), "oci://"), source.Ref
	if !isPinned(version) {
		repository, err := f.repository(source, name)
		if err != nil {
			return found{}, err
		}
		tags, err := registry.Tags(ctx, repository)
		if err != nil {
			return found{}, err
		}
		for i, tag := range tags {
			tags[i] = strings.ReplaceAll(tag, "_", "+")
		}
		if version, err = newest(tags, version); err != nil {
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
	if i < 0 || manifest.Layers[i].Size > sizeLimit {
		return errors.New("it is not a Helm chart. Check that the name is not that of an image")
	}
	archive, err := content.FetchAll(ctx, repository.Blobs(), manifest.Layers[i])
	if err != nil {
		return err
	}
	return os.WriteFile(path, archive, 0o600)
}
