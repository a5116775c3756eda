package reconcile

import (
	"crypto/rand"
	"encoding/json"
	"maps"
	"slices"

	"github.com/windvane-dev/windvane/render"
	"github.com/windvane-dev/windvane/render/spec"
)

// known is what rendering may learn of earlier runs.
func (f *fleet) known(from trees) render.Known {
	known := render.Known{
		Outputs: map[spec.UnitID]map[string]spec.Output{}, Apps: map[spec.UnitID]render.KnownApp{},
		Clusters: slices.Collect(maps.Keys(f.clusters)), Sources: f.sources, Pin: from.pin,
	}
	for _, c := range f.sortedClusters() {
		known.TenantFolders = append(known.TenantFolders, c.TenantFolders...)
		for name, app := range c.knownApps() {
			known.Apps[spec.UnitID{Cluster: c.Name, Kind: spec.KindApp, Name: name}] = app
		}
		for _, u := range c.Units {
			if u.Kind == spec.KindStack {
				known.Outputs[u.id()] = u.outputs
			}
		}
	}
	return known
}

func (c *cluster) knownApps() map[string]render.KnownApp {
	names, apps := map[string]string{}, map[string]render.KnownApp{}
	for _, u := range c.Units {
		if u.Kind == spec.KindApp {
			names[u.ID] = u.Name
		}
	}
	for _, u := range c.Units {
		if u.Kind != spec.KindApp || !u.Touched && len(u.Credentials) == 0 {
			continue
		}
		app := render.KnownApp{Path: u.Source, Version: u.Version, Pods: u.Pods, Credentials: u.Credentials}
		for _, id := range u.Needs {
			if names[id] != "" {
				app.Needs = append(app.Needs, names[id])
			}
		}
		apps[u.Name] = app
	}
	return apps
}

// linksDigest changes when what is known of one app calls for another to be
// rendered again: a provider of credentials, or one that is isolated.
func (f *fleet) linksDigest() string {
	var parts []string
	for _, c := range f.sortedClusters() {
		if c.desired != nil && c.desired.Linked {
			apps, _ := json.Marshal(c.knownApps()) // it is plain data
			parts = append(parts, string(apps))
		}
	}
	return f.key.Digest("links", parts...)
}

// generateCredentials reports whether it has made any. They are stored with their
// app's unit, which is before anything is run, and go with it.
func (f *fleet) generateCredentials() (made bool) {
	for u := range f.units() {
		if u.leaving() || len(u.desired.Problems) > 0 {
			continue
		}
		for name, provider := range u.desired.Credentials {
			if u.Credentials == nil {
				u.Credentials = map[string]render.Credential{}
			}
			if u.Credentials[name].Provider != provider {
				u.Credentials[name], made = render.Credential{Provider: provider, Password: rand.Text()}, true
			}
		}
	}
	return made
}
