package autoscaler

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"math"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
)

// memory is a cluster with nothing behind it.
type memory struct {
	sync.Mutex
	groups []Group
	broken error
	// meanwhile changes a group after the server has read it and before its check sees it.
	meanwhile func(*Group)
}

func (m *memory) Groups() ([]Group, error) {
	m.Lock()
	defer m.Unlock()
	groups := slices.Clone(m.groups)
	for i := range groups {
		groups[i].Instances = slices.Clone(groups[i].Instances)
	}
	return groups, m.broken
}

func (m *memory) Resize(name string, delta int, deleted []string, check func(Group) error) error {
	m.Lock()
	defer m.Unlock()
	group := &m.groups[slices.IndexFunc(m.groups, func(g Group) bool { return g.Name == name })]
	if m.meanwhile != nil {
		m.meanwhile(group)
	}
	if err := check(*group); err != nil {
		return err
	}
	group.Size += delta
	for i, instance := range group.Instances {
		if slices.Contains(deleted, instance.Name) {
			group.Instances[i].State = Deleting
		}
	}
	return nil
}

func prod() *memory {
	return &memory{groups: []Group{
		{Name: "web", Min: 1, Max: 6, Size: 4, Instances: []Instance{
			{"a", "x://a", Running}, {"b", "x://b", Running}, {"c", "x://c", Creating}, {"d", "x://d", Deleting},
		}},
		{Name: "db", Min: 2, Max: 3, Size: 2, Instances: []Instance{{"e", "x://e", Running}, {"f", "", Creating}}},
	}}
}

// issue makes an authority if it is given none.
func issue(t *testing.T, name string, authority *tls.Certificate) *tls.Certificate {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	require.NoError(t, err)
	wanted := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{{127, 0, 0, 1}},
		IsCA: authority == nil, BasicConstraintsValid: true,
	}
	if authority == nil {
		authority = &tls.Certificate{Leaf: wanted, PrivateKey: private}
	}
	der, err := x509.CreateCertificate(rand.Reader, wanted, authority.Leaf, public, authority.PrivateKey)
	require.NoError(t, err)
	leaf, err := x509.ParseCertificate(der)
	require.NoError(t, err)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private, Leaf: leaf}
}

type bed struct {
	t         *testing.T
	address   string
	authority *tls.Certificate
	roots     *x509.CertPool
	clusters  sync.Map
}

func serve(t *testing.T, clientAuth tls.ClientAuthType, cluster *memory) *bed {
	b := &bed{t: t, authority: issue(t, "authority", nil), roots: x509.NewCertPool()}
	b.roots.AddCert(b.authority.Leaf)
	b.clusters.Store("prod", cluster)
	secure := &tls.Config{Certificates: []tls.Certificate{*issue(t, "server", b.authority)}, ClientCAs: b.roots, ClientAuth: clientAuth}
	server := NewServer(secure, func(name string) (Cluster, error) {
		if found, ok := b.clusters.Load(name); ok {
			return found.(Cluster), nil
		}
		return nil, fmt.Errorf("no cluster %s", name)
	})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	b.address = listener.Addr().String()
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return b
}

// client calls a method, requires the code and returns the answer. Messages are literals, so that they share no mistake with the server.
type client func(want codes.Code, method, request string) string

func (b *bed) dial(certificate *tls.Certificate) client {
	// The callback shows a certificate even if the server did not ask for one of its authority.
	secure := &tls.Config{RootCAs: b.roots, GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return certificate, nil }}
	conn, err := grpc.NewClient(b.address, grpc.WithTransportCredentials(credentials.NewTLS(secure)), grpc.WithNoProxy())
	require.NoError(b.t, err)
	b.t.Cleanup(func() { _ = conn.Close() })
	return func(want codes.Code, method, request string) string {
		b.t.Helper()
		var response message
		err := conn.Invoke(b.t.Context(), "/clusterautoscaler.cloudprovider.v1.externalgrpc.CloudProvider/"+method, message(request), &response, grpc.ForceCodec(codec{}))
		require.Equal(b.t, want, status.Code(err), "%s: %v", method, err)
		return string(response)
	}
}

func connect(t *testing.T, cluster *memory) client {
	b := serve(t, tls.RequireAndVerifyClientCert, cluster)
	return b.dial(issue(t, "prod", b.authority))
}

// field encodes a value of under 128 bytes.
func field(number byte, value string) string {
	return string([]byte{number<<3 | 2, byte(len(value))}) + value
}

func nodeField(id, name string) string { return field(1, field(1, id)+field(2, name)) }

// minus encodes a small negative delta.
func minus(n byte) string {
	return string([]byte{0x08, -n}) + "\xff\xff\xff\xff\xff\xff\xff\xff\x01"
}

const (
	increase = "NodeGroupIncreaseSize"
	decrease = "NodeGroupDecreaseTargetSize"
	remove   = "NodeGroupDeleteNodes"
)

var (
	webGroup = field(1, field(1, "web")+"\x10\x01\x18\x06"+field(4, "web (1 to 6)"))
	dbGroup  = field(1, field(1, "db")+"\x10\x02\x18\x03"+field(4, "db (2 to 3)"))
)

func TestOnlyAVerifiedCertificateGetsIn(t *testing.T) {
	for clientAuth, want := range map[tls.ClientAuthType]codes.Code{
		tls.RequireAndVerifyClientCert: codes.Unavailable,
		tls.RequestClientCert:          codes.Unauthenticated,
		tls.NoClientCert:               codes.Unauthenticated,
	} {
		cluster := prod()
		b := serve(t, clientAuth, cluster)
		b.dial(&tls.Certificate{})(want, increase, "\x08\x01"+field(2, "web"))
		b.dial(issue(t, "prod", issue(t, "authority", nil)))(want, increase, "\x08\x01"+field(2, "web"))
		assert.Equal(t, prod().groups, cluster.groups)
	}
}

func TestACertificateReachesItsOwnClusterWhileThereIsOne(t *testing.T) {
	b := serve(t, tls.RequireAndVerifyClientCert, prod())
	call := b.dial(issue(t, "staging", b.authority))
	call(codes.PermissionDenied, "NodeGroups", "")

	b.clusters.Store("staging", &memory{})
	assert.Empty(t, call(codes.OK, "NodeGroups", ""))
	call(codes.NotFound, increase, "\x08\x01"+field(2, "web"))

	b.clusters.Delete("staging")
	call(codes.PermissionDenied, "Refresh", "")
}

func TestGroupsAreDescribed(t *testing.T) {
	call := connect(t, prod())
	assert.Equal(t, webGroup+dbGroup, call(codes.OK, "NodeGroups", ""))
	assert.Equal(t, "\x08\x04", call(codes.OK, "NodeGroupTargetSize", field(1, "web")))
	instance := func(id, state string) string { return field(1, field(1, id)+field(2, "\x08"+state)) }
	assert.Equal(t, instance("x://a", "\x01")+instance("x://b", "\x01")+instance("x://c", "\x02")+instance("x://d", "\x03"),
		call(codes.OK, "NodeGroupNodes", field(1, "web")))
	for _, method := range []string{"NodeGroupTargetSize", "NodeGroupNodes", "NodeGroupTemplateNodeInfo"} {
		call(codes.NotFound, method, field(1, "gone"))
	}
}

func TestAHugeMaximumStaysPositive(t *testing.T) {
	call := connect(t, &memory{groups: []Group{{Name: "web", Max: math.MaxInt}}})
	assert.Contains(t, call(codes.OK, "NodeGroups", ""), "\x18\xff\xff\xff\xff\x07")
}

func TestANodeIsFoundByProviderIDElseByName(t *testing.T) {
	call := connect(t, prod())
	for request, want := range map[string]string{
		nodeField("x://a", ""):  webGroup,
		nodeField("x://e", "a"): dbGroup,
		nodeField("", "f"):      dbGroup,
		nodeField("y://1", "a"): webGroup,
		nodeField("y://1", "z"): field(1, ""),
		nodeField("", "z"):      field(1, ""),
		field(1, field(2, "a")+field(3, field(1, "label")+field(2, "value"))+"\x7d\x00\x00\x00\x00"): webGroup,
	} {
		assert.Equal(t, want, call(codes.OK, "NodeGroupForNode", request), "%q", request)
	}
}

func TestTheTemplateIsSentForOldAndNewClients(t *testing.T) {
	cluster := prod()
	cluster.groups[0].Template = &corev1.Node{Spec: corev1.NodeSpec{ProviderID: "x://new"}}
	encoded, err := cluster.groups[0].Template.Marshal()
	require.NoError(t, err)
	call := connect(t, cluster)
	assert.Equal(t, field(1, string(encoded))+field(2, string(encoded)), call(codes.OK, "NodeGroupTemplateNodeInfo", field(1, "web")))
	call(codes.Unimplemented, "NodeGroupTemplateNodeInfo", field(1, "db"))
}

func TestTheOtherMethodsAreHarmlessOrUnimplemented(t *testing.T) {
	call := connect(t, prod())
	for _, method := range []string{"GPULabel", "GetAvailableGPUTypes", "Refresh", "Cleanup"} {
		assert.Empty(t, call(codes.OK, method, ""))
	}
	for _, method := range []string{"PricingNodePrice", "PricingPodPrice", "NodeGroupGetOptions"} {
		call(codes.Unimplemented, method, "")
	}
}

func TestResizing(t *testing.T) {
	a, b, c, d := nodeField("x://a", "a"), nodeField("x://b", "b"), nodeField("x://c", "c"), nodeField("x://d", "d")
	minimum := func(n int) func(*Group) { return func(g *Group) { g.Min = n } }
	deleteA := func(g *Group) { g.Size, g.Instances[0].State = 3, Deleting }
	for _, test := range []struct {
		name, method, request string
		meanwhile             func(*Group)
		want                  codes.Code
		size                  int
		deleting              string
	}{
		{"up to the maximum", increase, "\x08\x02", nil, codes.OK, 6, "d"},
		{"over the maximum", increase, "\x08\x03", nil, codes.OutOfRange, 4, "d"},
		{"up by the most that fits the wire", increase, "\x08\xff\xff\xff\xff\x07", nil, codes.OutOfRange, 4, "d"},
		{"up by nothing", increase, "", nil, codes.InvalidArgument, 4, "d"},
		{"up by less than nothing", increase, minus(1), nil, codes.InvalidArgument, 4, "d"},
		{"up after another increase", increase, "\x08\x02", func(g *Group) { g.Size = 5 }, codes.OutOfRange, 5, "d"},

		{"down to what runs", decrease, minus(2), nil, codes.OK, 2, "d"},
		{"below what runs", decrease, minus(3), nil, codes.FailedPrecondition, 4, "d"},
		{"below what has just begun to run", decrease, minus(2), func(g *Group) { g.Instances[2].State = Running }, codes.FailedPrecondition, 4, "d"},
		{"down to the minimum", decrease, minus(1), minimum(3), codes.OK, 3, "d"},
		{"under the minimum", decrease, minus(2), minimum(3), codes.OutOfRange, 4, "d"},
		{"down by nothing", decrease, "", nil, codes.InvalidArgument, 4, "d"},
		{"down by a positive number", decrease, "\x08\x01", nil, codes.InvalidArgument, 4, "d"},

		{"delete to the minimum", remove, a + b + c, nil, codes.OK, 1, "abcd"},
		{"delete under the minimum", remove, a + b, minimum(3), codes.OutOfRange, 4, "d"},
		{"delete by ID before name", remove, nodeField("x://b", "a"), nil, codes.OK, 3, "bd"},
		{"delete one that never registered", remove, nodeField("x://c", "x://c"), nil, codes.OK, 3, "cd"},
		{"delete one named twice", remove, nodeField("x://a", "") + nodeField("", "a"), nil, codes.OK, 3, "ad"},
		{"delete one that is going", remove, d, nil, codes.OK, 4, "d"},
		{"delete one that is going and one more", remove, d + a, nil, codes.OK, 3, "ad"},
		{"delete one that has just been deleted", remove, a, deleteA, codes.OK, 3, "ad"},
		{"delete that and one more", remove, a + b, deleteA, codes.OK, 2, "abd"},
		{"delete one that has just gone", remove, a, func(g *Group) { g.Instances = g.Instances[1:] }, codes.NotFound, 4, "d"},
		{"delete one that keeps changing", remove, nodeField("x://a", ""), func(g *Group) { g.Instances[0].Name += "a" }, codes.Aborted, 4, "d"},
		{"delete one of another group", remove, a + nodeField("x://e", "e"), nil, codes.NotFound, 4, "d"},
		{"delete a nameless one", remove, field(1, ""), nil, codes.NotFound, 4, "d"},
		{"delete none", remove, "", nil, codes.OK, 4, "d"},
	} {
		t.Run(test.name, func(t *testing.T) {
			cluster := prod()
			cluster.meanwhile = test.meanwhile
			connect(t, cluster)(test.want, test.method, test.request+field(2, "web"))
			groups, _ := cluster.Groups()
			deleting := ""
			for _, instance := range groups[0].Instances {
				if instance.State == Deleting {
					deleting += instance.Name
				}
			}
			assert.Equal(t, test.size, groups[0].Size)
			assert.Equal(t, test.deleting, deleting)
			assert.Equal(t, prod().groups[1], groups[1])
		})
	}
}

func TestADeletionCanBeRepeatedUnderTheMinimum(t *testing.T) {
	cluster := prod()
	cluster.groups[0].Min = 5
	connect(t, cluster)(codes.OK, remove, nodeField("x://d", "d")+field(2, "web"))
}

func TestMalformedRequestsAreRefused(t *testing.T) {
	call := connect(t, prod())
	call(codes.InvalidArgument, increase, "\x08\x01\x12\x09web")
	call(codes.InvalidArgument, remove, field(1, "\x0a\x09")+field(2, "web"))
	call(codes.InvalidArgument, "NodeGroupForNode", "")
}

func TestHugeRequestsAreRefused(t *testing.T) {
	call := connect(t, prod())
	call(codes.ResourceExhausted, remove, strings.Repeat("x", largestRequest+1))
	call(codes.InvalidArgument, remove, strings.Repeat(field(1, ""), mostFields)+field(2, "web"))
	call(codes.OK, remove, strings.Repeat(nodeField("x://a", "a"), 1000)+field(2, "web"))
}

func FuzzNoRequestTakesAPoolPastItsLimits(f *testing.F) {
	web := field(2, "web")
	for _, seed := range []string{
		"", field(1, "web"), "\x08\x01" + web, "\x08\xff\xff\xff\xff\x07" + web, "\x08\x80\x80\x80\x80\x08" + web, minus(1) + web, minus(100) + web,
		nodeField("x://a", "") + nodeField("", "a") + nodeField("", "b") + nodeField("", "c") + web, nodeField("", "") + field(2, "db"), "\x0b\x0b\x0c", "\x0a\x7f",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, encoded []byte) {
		request, err := message(encoded).decode()
		if err != nil {
			return
		}
		for name, answer := range methods {
			cluster := prod()
			response, err := answer(cluster, request)
			if err != nil {
				require.Equal(t, prod().groups, cluster.groups, "%s has failed, and changed a pool", name)
				require.Less(t, len(err.Error()), 4096)
			}
			_, err = response.decode()
			require.NoError(t, err, name)
			for _, group := range cluster.groups {
				require.True(t, group.Min <= group.Size && group.Size <= group.Max, "%s has made %s %d", name, group.Name, group.Size)
			}
		}
	})
}

func TestAFailingClusterIsNotTakenForAnEmptyOne(t *testing.T) {
	call := connect(t, &memory{broken: errors.New("the record cannot be read")})
	call(codes.Unavailable, "NodeGroups", "")
	call(codes.Unavailable, "NodeGroupForNode", nodeField("x://a", "a"))
	call(codes.Unavailable, increase, "\x08\x01"+field(2, "web"))
}
