package kube

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/windvane-dev/windvane/apply/store"
	"github.com/windvane-dev/windvane/render/spec"
	"github.com/windvane-dev/windvane/secrets"
)

// chartRender is what a chart's templates gave for some inputs. It is used again
// for as long as these stay the same, so that nothing random in it changes.
type chartRender struct {
	Inputs    string         `json:"inputs"`
	Manifests spec.Manifests `json:"manifests"`
	// ReadSecret is set if the chart looked one up.
	ReadSecret bool `json:"readSecret"`
}

func rendersKey(app string) string { return appKey(app) + "/renders" }

// renderChart puts the chart's objects for this cluster in place of the draft.
func (p *AppPlan) renderChart(ctx context.Context) error {
	chart := p.desired.Chart
	renders, err := store.Get[[]chartRender](p.store, rendersKey(p.app.ID))
	if err != nil {
		return err
	}
	revision := p.releases.Revision + 1
	if !p.releases.Begun {
		if revision, err = p.inheritHelmRelease(ctx); err != nil {
			return err
		}
	}
	render := chartRender{Inputs: p.digest(chart.Inputs, p.cluster.inventory.clusterUID)}
	if i := slices.IndexFunc(renders, func(stored chartRender) bool { return stored.Inputs == render.Inputs }); i >= 0 {
		render = renders[i]
	} else if err := p.template(ctx, &render, revision); err != nil {
		return err
	} else {
		p.release.render = &render
	}
	desired := *p.desired
	desired.HideValues = desired.HideValues || render.ReadSecret
	if desired.Rendered, err = chart.Build(render.Manifests); err != nil {
		return err
	}
	desired.Objects = slices.Concat(desired.Objects, chart.Extra)
	p.aim(&desired, p.secrets)
	p.release.to.Chart = render.Inputs
	var conflicts spec.Problems
	for claims, owned := p.claims(), desired.Owned(); len(owned) > 0; owned = owned[1:] {
		conflicts = append(conflicts, claims.Conflicts(owned[0])...)
	}
	if conflicts != nil {
		return conflicts
	}
	return nil
}

func (p *AppPlan) template(ctx context.Context, render *chartRender, revision int) error {
	server, err := p.cluster.client.Capabilities(ctx)
	if err != nil {
		return fmt.Errorf("ask the cluster for its version and its APIs: %w", err)
	}
	cluster := spec.ChartContext{Upgrade: p.releases.Installed, Revision: revision, KubeVersion: server.Version, APIVersions: slices.Clip(server.APIs)}
	// A chart that missed an API would leave out its objects, and they would be pruned.
	for _, api := range server.Down {
		cluster.APIVersions = append(cluster.APIVersions, api.String())
		for kind := range p.cluster.inventory.kindsInUse() {
			if kind.GroupVersion() == api {
				cluster.APIVersions = append(cluster.APIVersions, api.String()+"/"+kind.Kind)
			}
		}
	}
	var read []string
	cluster.Lookup = func(apiVersion, kind, namespace, name string) (json.RawMessage, error) {
		found, err := p.lookup(ctx, apiVersion, kind, namespace, name)
		if found != nil && kind == "Secret" {
			render.ReadSecret, read = true, append(read, secretValues(found)...)
		}
		return found, err
	}
	if render.Manifests, err = p.desired.Chart.Template(cluster); err != nil {
		p.mask = secrets.NewMask(p.secrets, read)
		return err
	}
	if !p.app.Preview {
		return nil
	}
	again, _ := p.desired.Chart.Template(cluster) // a failure counts as a difference
	differing := slices.DeleteFunc(slices.Sorted(maps.Keys(render.Manifests)), func(name string) bool { return render.Manifests[name] == again[name] })
	if len(differing) > 0 {
		p.warnf("two renders of %s differ. One is stored, and is kept until the chart or its values change; "+
			"a value that the chart does not look up is then made anew", strings.Join(differing, ", "))
	}
	return nil
}

// keepRender stores a new render before it is held or applied, beside those of the
// releases that may yet be gone back to.
func (p *AppPlan) keepRender(context.Context) error {
	if p.release.render == nil || p.app.Preview {
		return nil
	}
	renders, err := store.Get[[]chartRender](p.store, rendersKey(p.app.ID))
	if err != nil {
		return err
	}
	renders = slices.DeleteFunc(renders, func(stored chartRender) bool {
		return stored.Inputs != p.releases.Running.Chart && stored.Inputs != p.releases.Good.Chart
	})
	return store.Put(p.store, rendersKey(p.app.ID), append(renders, *p.release.render))
}

// lookup acts as the app's ServiceAccount. A kind that the cluster lacks has no objects.
func (p *AppPlan) lookup(ctx context.Context, apiVersion, kind, namespace, name string) (found json.RawMessage, err error) {
	var result json.Marshaler
	if name == "" {
		list := &unstructured.UnstructuredList{}
		list.SetAPIVersion(apiVersion)
		list.SetKind(kind + "List")
		result, err = list, p.api.List(ctx, list, client.InNamespace(namespace))
	} else {
		object := &unstructured.Unstructured{}
		object.SetAPIVersion(apiVersion)
		object.SetKind(kind)
		result, err = object, p.api.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, object)
	}
	if err != nil {
		return nil, p.cluster.ignoreMissing(ctx, schema.FromAPIVersionAndKind(apiVersion, kind), err)
	}
	return result.MarshalJSON()
}

// secretValues returns the data of a Secret, or of a list of them.
func secretValues(encoded json.RawMessage) (values []string) {
	var secret struct {
		Data  map[string][]byte `json:"data"`
		Items []json.RawMessage `json:"items"`
	}
	_ = json.Unmarshal(encoded, &secret) // what is not base64 never reaches a pod
	for _, value := range secret.Data {
		values = append(values, string(value))
	}
	for _, item := range secret.Items {
		values = append(values, secretValues(item)...)
	}
	return values
}

// helmRelease is the part of Helm's own record that a takeover goes by.
type helmRelease struct {
	Namespace string `json:"namespace"`
	Revision  int    `json:"version"`
	Chart     struct {
		Metadata struct {
			Version string `json:"version"`
		} `json:"metadata"`
	} `json:"chart"`
}

// inheritHelmRelease looks for a release of the same name that Helm or Flux has
// installed, and returns the revision to render: the same one, as pods may carry
// it. Flux keeps its records in any namespace.
func (p *AppPlan) inheritHelmRelease(ctx context.Context) (revision int, err error) {
	var list corev1.SecretList
	labels := client.MatchingLabels{"owner": "helm", "name": p.desired.ReleaseName}
	namespace := cmp.Or(p.desired.Namespace, "default")
	if err = p.cluster.client.List(ctx, &list, labels); apierrors.IsForbidden(err) {
		err = p.cluster.client.List(ctx, &list, labels, client.InNamespace(namespace))
	}
	if err != nil {
		return 0, fmt.Errorf("look for a Helm release to adopt: %w", err)
	}
	for _, secret := range list.Items {
		var release helmRelease
		reader, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(secret.Data["release"])))
		if err == nil && json.NewDecoder(reader).Decode(&release) == nil &&
			secret.Labels["status"] == "deployed" && release.Namespace == namespace && release.Revision > revision {
			revision, p.releases.Installed, p.releases.Revision = release.Revision, true, release.Revision-1
			p.releases.Running.Version = release.Chart.Metadata.Version
		}
	}
	if p.desired.Version != p.desired.Chart.Version {
		// The App's own version has no bearing on the chart's.
		p.releases.Running.Version = ""
	}
	return max(revision, 1), nil
}
