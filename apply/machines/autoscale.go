package machines

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"time"

	"google.golang.org/grpc"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/windvane-dev/windvane/apply/machines/internal/autoscaler"
	"github.com/windvane-dev/windvane/apply/machines/internal/pools"
	"github.com/windvane-dev/windvane/apply/store"
	"github.com/windvane-dev/windvane/render/spec"
)

const (
	autoscalerSecret = "windvane-autoscaler"
	// autoscalerMount is where the Secret's configuration looks for its other files.
	autoscalerMount = "/etc/windvane-autoscaler"
)

// autoscalerCA is the installation's. It signs the server's certificate, and each cluster's.
func autoscalerCA(s *store.Store) (spec.KeyPair, error) {
	const key = "autoscaler-ca"
	ca, err := store.Get[spec.KeyPair](s, key)
	if err != nil || ca.Key != "" {
		return ca, err
	}
	if ca, err = newCA("windvane-autoscaler"); err != nil {
		return ca, err
	}
	err = store.Update(s, key, func(was *spec.KeyPair) (*spec.KeyPair, error) {
		ca = *cmp.Or(was, &ca)
		return &ca, nil
	})
	return ca, err
}

// NewAutoscalerServer serves the clusters' autoscalers, which reach it at an address. It calls changed with the ID of a cluster that has a new size.
func NewAutoscalerServer(s *store.Store, address string, changed func(id string)) (*grpc.Server, error) {
	host, _, err := net.SplitHostPort(address)
	if err != nil || spec.Address(host).Check() != nil {
		return nil, fmt.Errorf("%q is not where clusters can reach the daemon. Set --autoscaler-address to HOST:PORT", address)
	}
	ca, err := autoscalerCA(s)
	if err != nil {
		return nil, err
	}
	pair, err := issueServer(ca, host)
	if err != nil {
		return nil, err
	}
	own, err := parsePair(pair)
	secure := &tls.Config{Certificates: []tls.Certificate{own}, ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: x509.NewCertPool(), MinVersion: tls.VersionTLS13}
	secure.ClientCAs.AppendCertsFromPEM([]byte(ca.Certificate))
	return autoscaler.NewServer(secure, func(id string) (autoscaler.Cluster, error) {
		if r, err := load(s, id); err != nil || r.Owner == "" {
			return nil, cmp.Or(err, errors.New("the cluster of this certificate is gone"))
		}
		return scaled{Cluster{Store: s, ID: id}, changed}, nil
	}), err
}

// scaled is a cluster as its autoscaler sees it.
type scaled struct {
	Cluster
	changed func(id string)
}

func (c scaled) Groups() (groups []autoscaler.Group, err error) {
	p, err := open(c.Cluster)
	if err != nil {
		return nil, err
	}
	scales, err := pools.Scales(c.Store, c.ID)
	for _, name := range slices.Sorted(maps.Keys(scales)) {
		groups = append(groups, p.group(name, scales[name]))
	}
	return groups, err
}

func (c scaled) Resize(name string, delta int, deleted []string, check func(autoscaler.Group) error) error {
	p, err := open(c.Cluster)
	if err != nil {
		return err
	}
	err = pools.Rescale(c.Store, c.ID, func(scales map[string]*pools.Scale) error {
		scale := scales[name]
		if scale == nil {
			return fmt.Errorf("the pool %s is not autoscaled", name)
		}
		if err := check(p.group(name, scale)); err != nil {
			return err
		}
		if p.rental.MayGrow(name) != nil && delta > 0 {
			return fmt.Errorf("the pool %s has failed to get a machine, and waits before it tries again. See `windvane status`", name)
		}
		scale.Size, scale.Deleted = scale.Size+delta, append(scale.Deleted, deleted...)
		return nil
	})
	if err == nil {
		c.changed(c.ID)
	}
	return err
}

func providerID(name string) string { return "windvane://" + name }

func (p *Plan) group(pool string, scale *pools.Scale) autoscaler.Group {
	group := autoscaler.Group{Name: pool, Min: scale.Min, Max: scale.Max, Size: scale.Size, Template: templateOf(scale)}
	rented := p.rental.List()
	for _, name := range slices.Sorted(maps.Keys(rented)) {
		m, known := rented[name], cmp.Or(p.record.Machines[name], &machine{})
		instance := autoscaler.Instance{Name: name, ID: cmp.Or(known.ProviderID, providerID(name))}
		if m.Stage == pools.Doomed || m.Broken || known.Leaving || slices.Contains(scale.Deleted, name) {
			instance.State = autoscaler.Deleting
		} else if m.Stage != pools.Proven {
			instance.State = autoscaler.Creating
		}
		if m.Pool == pool {
			group.Instances = append(group.Instances, instance)
		}
	}
	return group
}

// templateOf is the node that a pool would get, or nil if its size is not known.
func templateOf(scale *pools.Scale) *corev1.Node {
	if len(scale.Capacity) == 0 {
		return nil
	}
	capacity := corev1.ResourceList{corev1.ResourcePods: resource.MustParse("110")}
	for name, amount := range scale.Capacity {
		capacity[corev1.ResourceName(name)], _ = resource.ParseQuantity(string(amount)) // rendering has checked it
	}
	name := scale.Like.Name + "-template"
	return marksOf(scale.Like).putOn(&corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name, corev1.LabelOSStable: "linux"}},
		Status:     corev1.NodeStatus{Capacity: capacity, Allocatable: capacity, Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
	})
}

func capacityOf(node *corev1.Node) map[string]spec.Quantity {
	if node == nil || !isReady(node) {
		return nil
	}
	capacity := map[string]spec.Quantity{}
	for name, amount := range node.Status.Allocatable {
		capacity[string(name)] = spec.Quantity(amount.String())
	}
	return capacity
}

// lacksProviderID is for the autoscaler, which knows a node by that. A cloud's own controller gives its own.
func (s situation) lacksProviderID(node *corev1.Node) bool {
	return s.rented[node.Name].Autoscaled && node.Spec.ProviderID == "" &&
		!slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == "node.cloudprovider.kubernetes.io/uninitialized" })
}

// equipAutoscaler gives the cluster what its autoscaler needs to call the daemon.
func (p *Plan) equipAutoscaler(ctx context.Context) error {
	address := p.cluster.AutoscalerAddress
	if address == "" || p.api == nil || !slices.ContainsFunc(p.cluster.Desired.CloudPools, func(pool spec.CloudPool) bool { return pool.Autoscale != nil }) {
		return nil
	}
	ca, err := autoscalerCA(p.cluster.Store)
	if err != nil {
		return err
	}
	secrets := p.api.CoreV1().Secrets(metav1.NamespaceSystem)
	config := fmt.Sprintf("address: %q\ncacert: %[2]s/ca.crt\ncert: %[2]s/tls.crt\nkey: %[2]s/tls.key\n", address, autoscalerMount)
	if has, err := secrets.Get(ctx, autoscalerSecret, metav1.GetOptions{}); err == nil && string(has.Data["config.yaml"]) == config && string(has.Data["ca.crt"]) == string(ca.Certificate) {
		return nil
	}
	pair, err := issue(ca, p.cluster.ID, "autoscalers", time.Time{})
	if err == nil {
		_, err = secrets.Apply(ctx, applycorev1.Secret(autoscalerSecret, metav1.NamespaceSystem).WithData(map[string][]byte{
			"config.yaml": []byte(config), "ca.crt": []byte(ca.Certificate), "tls.crt": []byte(pair.Certificate), "tls.key": []byte(pair.Key),
		}), metav1.ApplyOptions{FieldManager: "windvane", Force: true})
	}
	if err != nil {
		return fmt.Errorf("give the autoscaler its Secret: %w", err)
	}
	return nil
}
