// Package scaler plays the Kubernetes cluster-autoscaler's side of its externalgrpc protocol.
// It shares no code with the server, so that a mistake in either shows. Errors keep their gRPC codes.
package scaler

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/protobuf/types/known/emptypb"
	corev1 "k8s.io/api/core/v1"
)

// Client is one autoscaler. Unlike the real one it caches nothing.
type Client struct{ conn *grpc.ClientConn }

// Group is a node group.
type Group struct {
	ID       string
	Min, Max int
}

// Dial takes PEM. It connects at the first call, so that is where a refused certificate shows.
func Dial(address string, ca, cert, key []byte) (*Client, error) {
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return nil, fmt.Errorf("client certificate: %w", err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(ca) {
		return nil, errors.New("the CA has no PEM certificate")
	}
	secure := credentials.NewTLS(&tls.Config{RootCAs: roots, Certificates: []tls.Certificate{pair}})
	conn, err := grpc.NewClient("passthrough:///"+address, grpc.WithTransportCredentials(secure), grpc.WithNoProxy())
	if err != nil {
		return nil, err
	}
	return &Client{conn}, nil
}

// Close ends the connection.
func (c *Client) Close() error { return c.conn.Close() }

// Groups lists the node groups.
func (c *Client) Groups(ctx context.Context) ([]Group, error) {
	answer, err := c.call(ctx, "NodeGroups")
	if err != nil {
		return nil, err
	}
	listed, err := answer.messages(1)
	var groups []Group
	for _, group := range listed {
		groups = append(groups, Group{ID: string(group.last(1).data), Min: group.last(2).integer, Max: group.last(3).integer})
	}
	return groups, err
}

// TargetSize is how many nodes a group is meant to have.
func (c *Client) TargetSize(ctx context.Context, id string) (int, error) {
	answer, err := c.call(ctx, "NodeGroupTargetSize", text(1, id))
	return answer.last(1).integer, err
}

// Increase asks for more nodes.
func (c *Client) Increase(ctx context.Context, id string, delta int) error {
	_, err := c.call(ctx, "NodeGroupIncreaseSize", integer(1, delta), text(2, id))
	return err
}

// Delete gives nodes back.
func (c *Client) Delete(ctx context.Context, id string, nodes ...*corev1.Node) error {
	var request [][]byte
	for _, node := range nodes {
		request = append(request, nodeField(node))
	}
	_, err := c.call(ctx, "NodeGroupDeleteNodes", append(request, text(2, id))...)
	return err
}

// GroupOf is empty for a node of no group.
func (c *Client) GroupOf(ctx context.Context, node *corev1.Node) (string, error) {
	answer, err := c.call(ctx, "NodeGroupForNode", nodeField(node))
	if err != nil {
		return "", err
	}
	group, err := parse(answer.last(1).data)
	return string(group.last(1).data), err
}

// Instances lists a group's provider IDs, whatever state the instances are in.
func (c *Client) Instances(ctx context.Context, id string) ([]string, error) {
	answer, err := c.call(ctx, "NodeGroupNodes", text(1, id))
	if err != nil {
		return nil, err
	}
	instances, err := answer.messages(1)
	var ids []string
	for _, instance := range instances {
		ids = append(ids, string(instance.last(1).data))
	}
	return ids, err
}

// Template is what a group's next node would be like, read as releases from 1.35 do. The code is Unimplemented if that is not known.
func (c *Client) Template(ctx context.Context, id string) (*corev1.Node, error) {
	answer, err := c.call(ctx, "NodeGroupTemplateNodeInfo", text(1, id))
	if err != nil {
		return nil, err
	}
	if len(answer[2]) == 0 {
		return nil, fmt.Errorf("group %s: the answer has no template node", id)
	}
	node := &corev1.Node{}
	if err := node.Unmarshal(answer.last(2).data); err != nil {
		return nil, fmt.Errorf("group %s: template node: %w", id, err)
	}
	return node, nil
}

// call carries the fields as the unknown ones of an empty message, which lets gRPC's own codec do the rest.
func (c *Client) call(ctx context.Context, method string, fields ...[]byte) (parsed, error) {
	var request, response emptypb.Empty
	request.ProtoReflect().SetUnknown(slices.Concat(fields...))
	if err := c.conn.Invoke(ctx, "/clusterautoscaler.cloudprovider.v1.externalgrpc.CloudProvider/"+method, &request, &response); err != nil {
		return nil, err
	}
	return parse(response.ProtoReflect().GetUnknown())
}
