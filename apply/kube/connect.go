package kube

import (
	"context"
	"fmt"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/windvane-dev/windvane/apply"
	"github.com/windvane-dev/windvane/apply/kube/internal/managed"
	"github.com/windvane-dev/windvane/apply/kubeclient"
	"github.com/windvane-dev/windvane/apply/store"
	"github.com/windvane-dev/windvane/render/spec"
)

// Connection says which API server a Cluster is on.
type Connection struct {
	Store *store.Store
	// ID is the key of the connection's record. It outlasts renames.
	ID      string
	Cluster string
	Desired spec.DesiredConnect
	// Built names the machines of a built cluster, and Dial then reaches it.
	Built string
	Dial  func() (*kubeclient.Client, error)
	// AllowExec lists the commands that a kubeconfig may run.
	AllowExec []string
	Servers   *Servers
	// TakeOver accepts an inventory that another installation keeps.
	TakeOver bool
	// Current is the cluster's open connection, if it has one.
	Current *Cluster
	// OnDrift, if set, has the cluster watched until [Cluster.Close]. It is called
	// with the name of an app that may need a repair, or with none if KUBECONFIG
	// has changed, so that it is time to connect again. It must not block.
	OnDrift func(app string)
}

type connectRecord struct {
	Cluster string `json:"cluster"`
	// UID is that of kube-system, which tells one cluster from another.
	UID string `json:"uid"`
}

func connectKey(id string) string { return "connect/" + id }

// ConnectPlan is the plan of a connect unit.
type ConnectPlan struct {
	cluster     *Cluster
	key         string
	was, record connectRecord
}

// Connect reaches a cluster, reads its inventory and looks at its objects.
func Connect(ctx context.Context, connection Connection) (*ConnectPlan, error) {
	p := &ConnectPlan{key: connectKey(connection.ID)}
	var err error
	if p.was, err = store.Get[connectRecord](connection.Store, p.key); err != nil {
		return nil, err
	}
	p.record.Cluster = connection.Cluster

	c := connection.Current
	var api *kubeclient.Client
	if c != nil && reflect.DeepEqual(c.connect, connection.Desired) && c.built == connection.Built && !c.client.Outdated() {
		api = c.client
		p.record.UID, err = clusterUID(ctx, api)
	}
	// A cloud may have given its cluster another address or CA.
	if api == nil || err != nil && connection.Desired.IsManaged() {
		if api, err = connection.dial(ctx); err != nil {
			return nil, err
		}
		if p.record.UID, err = clusterUID(ctx, api); err == nil {
			api.Share(connection.Servers.of(p.record.UID).slots)
		}
	}
	if err != nil {
		if connection.Desired.IsManaged() {
			err = fmt.Errorf("%w. Check that the cluster admits the daemon's address, and that the identity administers it", err)
		} else if connection.Built == "" {
			err = fmt.Errorf("%w. Check that it is up, and that connect has its address and valid credentials", err)
		}
		return nil, err
	}
	if c == nil || c.client != api || c.inventory.clusterUID != p.record.UID || c.inventory.cluster != connection.Cluster {
		c = newCluster(connection, api, p.record.UID)
	}
	// A daemon that has lost a cluster to another must not take it back.
	if err := c.inventory.open(ctx, p.formerName(), connection.TakeOver && connection.Current == nil); err != nil {
		return nil, err
	}
	c.observe(ctx)
	c.client.RefreshCapabilities(ctx)
	p.cluster = c
	return p, nil
}

func (c Connection) dial(ctx context.Context) (*kubeclient.Client, error) {
	switch connect := c.Desired; {
	case c.Built != "":
		return c.Dial()
	case connect.IsManaged():
		config, err := managed.Config(ctx, connect)
		if err != nil {
			return nil, err
		}
		return kubeclient.FromConfig(config)
	case connect.InCluster:
		return kubeclient.InCluster()
	case connect.Context != "":
		return kubeclient.FromContext(connect.Context)
	}
	return kubeclient.FromKubeconfig(c.Desired.Kubeconfig, c.AllowExec)
}

func clusterUID(ctx context.Context, api client.Client) (string, error) {
	var namespace metav1.PartialObjectMetadata
	namespace.SetGroupVersionKind(namespaceKind)
	if err := api.Get(ctx, client.ObjectKey{Name: metav1.NamespaceSystem}, &namespace); err != nil {
		return "", fmt.Errorf("reach the API server: %w", err)
	}
	return string(namespace.UID), nil
}

func (p *ConnectPlan) formerName() string {
	if p.was.Cluster == p.record.Cluster || p.was.UID != p.record.UID {
		return ""
	}
	return p.was.Cluster
}

// Cluster is the connection. Until the plan is done, it is for planning alone.
func (p *ConnectPlan) Cluster() *Cluster { return p.cluster }

// Steps has one step if this is another cluster than before.
func (p *ConnectPlan) Steps() []apply.Step {
	if p.was.UID == "" || p.was.UID == p.record.UID {
		return nil
	}
	return []apply.Step{{
		Address: "connect", Action: apply.Replace, Destructive: true, Identity: p.was.UID + " " + p.record.UID,
		Reason: fmt.Sprintf("this is another cluster than before: the UID of kube-system was %s and is %s. "+
			"Every app would be applied to it, and the former cluster left as it is", p.was.UID, p.record.UID),
	}}
}

// Do puts the inventory in this installation's name, pins the cluster, and
// starts to watch it.
func (p *ConnectPlan) Do(ctx context.Context) error {
	err := p.cluster.inventory.claim(ctx, p.formerName())
	if err == nil && p.was != p.record {
		err = store.Put(p.cluster.store, p.key, p.record)
	}
	if err == nil {
		p.cluster.follow(ctx)
	}
	return err
}

// Discard implements [apply.Plan].
func (p *ConnectPlan) Discard() {}

// Disconnect ends a connection. The apps, by their IDs, are those that still
// have objects: these stay in the cluster, and so does their inventory.
func Disconnect(connection Connection, apps []string) apply.Plan {
	return disconnectPlan{connection, apps}
}

type disconnectPlan struct {
	Connection
	apps []string
}

func (p disconnectPlan) Discard() {}

func (p disconnectPlan) Steps() []apply.Step {
	if len(p.apps) == 0 {
		return nil
	}
	return []apply.Step{{
		Address: "connect", Action: apply.Forget, Destructive: true, Identity: p.ID,
		Reason: fmt.Sprintf("the Cluster has no connect any more. Its %d apps stay as they are, and are no longer managed", len(p.apps)),
	}}
}

func (p disconnectPlan) Do(ctx context.Context) error {
	if p.Current != nil && len(p.Current.Apps()) == 0 {
		// An empty inventory that is left behind harms nothing, and a cluster
		// that is already gone must not keep its stacks from being destroyed.
		_ = p.Current.inventory.remove(ctx)
	}
	for _, id := range p.apps {
		if err := forgetApp(p.Store, id); err != nil {
			return err
		}
	}
	return p.Store.Delete(connectKey(p.ID))
}
