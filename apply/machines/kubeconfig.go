package machines

import (
	"cmp"
	"context"
	"net"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/windvane-dev/windvane/apply/store"
	"github.com/windvane-dev/windvane/render/spec"
)

// adminGroup is bound to cluster-admin by kubeadm. Unlike system:masters, it can be unbound.
const adminGroup = "kubeadm:cluster-admins"

// Kubeconfig returns an administrator's, which works until a time. Its current context is a load
// balancer, or a worker's proxy to all control planes, where there is one. Each control plane has a context too.
func Kubeconfig(ctx context.Context, s *store.Store, id, cluster, user string, until time.Time) (string, error) {
	p, err := open(Cluster{Store: s, ID: id})
	if err != nil {
		return "", err
	}
	defer p.Discard()
	if p.record.UID == "" {
		return "", errNotBuilt
	}
	if err := p.connect(); err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	// A kubeconfig is most needed when the cluster is in trouble.
	_ = p.listNodes(ctx)
	return p.record.kubeconfig(p.seen.nodes, cluster, user, until)
}

func (r *record) kubeconfig(nodes map[string]*corev1.Node, cluster, user string, until time.Time) (string, error) {
	pair, err := issue(r.Keys.CA, "windvane:"+user, adminGroup, until)
	if err != nil {
		return "", err
	}
	config := clientcmdapi.NewConfig()
	config.AuthInfos[cluster] = &clientcmdapi.AuthInfo{ClientCertificateData: []byte(pair.Certificate), ClientKeyData: []byte(pair.Key)}
	add := func(name, host string, port spec.Port) {
		config.Contexts[name] = &clientcmdapi.Context{Cluster: name, AuthInfo: cluster}
		config.Clusters[name] = &clientcmdapi.Cluster{
			Server: "https://" + net.JoinHostPort(host, strconv.Itoa(int(port))), TLSServerName: apiName, CertificateAuthorityData: []byte(r.Keys.CA.Certificate),
		}
	}
	for _, name := range r.controlPlanes() {
		add(cluster+"/"+name, r.Machines[name].Front, spec.APIPort)
	}
	way := cmp.Or(r.Entrance, &entrance{})
	switch balancers := r.balancersIn(way.Pools); {
	case r.Hostname != "":
		add(cluster, string(r.Hostname), cmp.Or(way.Port, spec.APIPort))
	case len(balancers) > 0:
		add(cluster, cmp.Or(way.Name, r.Machines[balancers[0]].Front), way.Port)
	case len(r.Machines) > 0:
		add(cluster, r.Machines[slices.MaxFunc(r.names(), func(a, b string) int { return r.merit(a, nodes) - r.merit(b, nodes) })].Front, spec.APIPort)
	}
	config.CurrentContext = cluster
	text, err := clientcmd.Write(*config)
	return string(text), err
}

// merit is highest for the best way in.
func (r *record) merit(name string, nodes map[string]*corev1.Node) int {
	m := r.Machines[name]
	return score(m.Role.IsNode(), m.Joined && !m.Leaving, !m.Link.BehindNAT, nodes[name] != nil && isReady(nodes[name]), !m.isControlPlane())
}
