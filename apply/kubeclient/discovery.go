package kubeclient

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
)

// Capabilities are what a server says of itself. Its lists must not be changed.
type Capabilities struct {
	Version string
	// APIs has each GROUP/VERSION and GROUP/VERSION/KIND that it serves.
	APIs []string
	// Down are the APIs that it has, but whose kinds it cannot tell now.
	Down []schema.GroupVersion
}

type knownCapabilities struct {
	mu   sync.Mutex
	last Capabilities
	// groups is a digest of the server's list of all kinds outside the core group. It is zero if it gave none.
	groups [sha256.Size]byte
}

// Capabilities takes one request while the kinds stay the same. The version is then as of
// the last [Client.RefreshCapabilities].
func (c *Client) Capabilities(ctx context.Context) (Capabilities, error) {
	api, err := discovery.NewDiscoveryClientForConfigAndClient(c.config, c.http)
	if err != nil {
		return Capabilities{}, err
	}
	var groups [sha256.Size]byte
	if body, err := api.RESTClient().Get().AbsPath("/apis").SetHeader("Accept", discovery.AcceptV2).Do(ctx).Raw(); err == nil {
		groups = sha256.Sum256(body)
	}
	known := c.known
	known.mu.Lock()
	defer known.mu.Unlock()
	if groups == known.groups && groups != [sha256.Size]byte{} {
		return known.last, nil
	}
	info, err := api.ServerVersionWithContext(ctx)
	if err != nil {
		return Capabilities{}, err
	}
	lists, down, err := discover(ctx, api)
	if err != nil {
		return Capabilities{}, err
	}
	found := Capabilities{Version: info.GitVersion, Down: down}
	for _, list := range lists {
		found.APIs = append(found.APIs, list.GroupVersion)
		for _, resource := range list.APIResources {
			found.APIs = append(found.APIs, list.GroupVersion+"/"+resource.Kind)
		}
	}
	known.last, known.groups = found, groups
	return found, nil
}

// RefreshCapabilities asks for them again, if they have been asked for before.
func (c *Client) RefreshCapabilities(ctx context.Context) {
	c.known.mu.Lock()
	wanted := c.known.last.Version != ""
	c.known.groups = [sha256.Size]byte{}
	c.known.mu.Unlock()
	if wanted {
		_, _ = c.Capabilities(ctx) // whoever needs them next meets the failure
	}
}

// ServedVersions asks in which versions the server has a kind. It returns none only if the kind is surely gone,
// which the client's mapper cannot tell: that never forgets a kind, and takes an API that is down for one that is gone.
func (c *Client) ServedVersions(ctx context.Context, kind schema.GroupKind) (versions []string, err error) {
	api, err := discovery.NewDiscoveryClientForConfigAndClient(c.config, c.http)
	if err != nil {
		return nil, err
	}
	lists, down, err := discover(ctx, api)
	if err != nil {
		return nil, err
	}
	isKind := func(resource metav1.APIResource) bool {
		return resource.Kind == kind.Kind && !strings.Contains(resource.Name, "/")
	}
	for _, list := range lists {
		if served, err := schema.ParseGroupVersion(list.GroupVersion); err == nil && served.Group == kind.Group && slices.ContainsFunc(list.APIResources, isKind) {
			versions = append(versions, served.Version)
		}
	}
	if i := slices.IndexFunc(down, func(api schema.GroupVersion) bool { return api.Group == kind.Group }); i >= 0 && versions == nil {
		return nil, fmt.Errorf("the API %s does not answer. Bring it back, or delete its APIService", down[i])
	}
	return versions, nil
}

// discover goes on past an aggregated API that is down, which must not stop every app.
func discover(ctx context.Context, api *discovery.DiscoveryClient) (lists []*metav1.APIResourceList, down []schema.GroupVersion, err error) {
	_, lists, err = api.ServerGroupsAndResourcesWithContext(ctx)
	failed, partial := discovery.GroupDiscoveryFailedErrorGroups(err)
	if err != nil && !partial {
		return nil, nil, err
	}
	// client-go passes over a 404 for the core group.
	if !slices.ContainsFunc(lists, func(list *metav1.APIResourceList) bool {
		return list.GroupVersion == "v1" && len(list.APIResources) > 0
	}) {
		return nil, nil, errors.New("the API server has listed none of its core kinds")
	}
	return lists, slices.SortedFunc(maps.Keys(failed), func(a, b schema.GroupVersion) int { return strings.Compare(a.String(), b.String()) }), nil
}
