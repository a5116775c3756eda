package autoscaler

import (
	"errors"
	"fmt"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// The field numbers in this file are those of the autoscaler's externalgrpc.proto, releases 1.31 to 1.36.

type method func(Cluster, fields) (message, error)

// methods leaves out the optional PricingNodePrice, PricingPodPrice and NodeGroupGetOptions, which gRPC answers as Unimplemented.
var methods = map[string]method{
	"NodeGroups":                  listGroups,
	"NodeGroupForNode":            groupForNode,
	"NodeGroupTargetSize":         describe(targetSize),
	"NodeGroupNodes":              describe(instances),
	"NodeGroupTemplateNodeInfo":   describe(template),
	"NodeGroupIncreaseSize":       resize(Group.mayGrow),
	"NodeGroupDecreaseTargetSize": resize(Group.mayShrink),
	"NodeGroupDeleteNodes":        deleteNodes,
	"GPULabel":                    nothing,
	"GetAvailableGPUTypes":        nothing,
	"Refresh":                     nothing,
	"Cleanup":                     nothing,
}

func nothing(Cluster, fields) (message, error) { return nil, nil }

func listGroups(cluster Cluster, _ fields) (message, error) {
	groups, err := cluster.Groups()
	if err != nil {
		return nil, err
	}
	var response message
	for _, group := range groups {
		response = response.bytes(1, encodeGroup(group))
	}
	return response, nil
}

func groupForNode(cluster Cluster, request fields) (message, error) {
	nodes, err := decodeNodes(request)
	if err != nil {
		return nil, err
	}
	if len(nodes) != 1 {
		return nil, malformed(fmt.Errorf("it names %d nodes, not one", len(nodes)))
	}
	groups, err := cluster.Groups()
	if err != nil {
		return nil, err
	}
	group, _, found := locate(nodes[0], groups...)
	if !found {
		// The empty ID has the autoscaler leave the node alone.
		return message{}.bytes(1, nil), nil
	}
	return message{}.bytes(1, encodeGroup(group)), nil
}

// describe makes a method whose request is a group's name.
func describe(encode func(Group) (message, error)) method {
	return func(cluster Cluster, request fields) (message, error) {
		group, err := named(cluster, request.text(1))
		if err != nil {
			return nil, err
		}
		return encode(group)
	}
}

func targetSize(group Group) (message, error) { return message{}.int32(1, group.Size), nil }

var wireStates = map[State]int{Running: 1, Creating: 2, Deleting: 3}

func instances(group Group) (message, error) {
	var response message
	for _, instance := range group.Instances {
		state := message{}.int32(1, wireStates[instance.State])
		response = response.bytes(1, message{}.text(1, instance.ID).bytes(2, state))
	}
	return response, nil
}

func template(group Group) (message, error) {
	if group.Template == nil {
		// This is the one code that the autoscaler takes for "do without".
		return nil, status.Errorf(codes.Unimplemented, "pool %s: what a new node would be like is not known", group.Name)
	}
	encoded, err := group.Template.Marshal()
	if err != nil {
		return nil, status.Errorf(codes.Internal, "pool %s: encoding its template node: %v", group.Name, err)
	}
	// Up to 1.34.1 the node is a message in field 1, and from 1.35 bytes in field 2. On the wire they are alike.
	return message{}.bytes(1, encoded).bytes(2, encoded), nil
}

// resize makes a method whose request is a delta and a group's name.
func resize(allowed func(Group, int) error) method {
	return func(cluster Cluster, request fields) (message, error) {
		group, err := named(cluster, request.text(2))
		if err != nil {
			return nil, err
		}
		delta := request.int32(1)
		return nil, cluster.Resize(group.Name, delta, nil, func(now Group) error { return allowed(now, delta) })
	}
}

var errChanged = errors.New("the group has changed")

// deleteNodes has to give Resize a delta before it sees the group under the lock, so it starts over if that was wrong.
func deleteNodes(cluster Cluster, request fields) (message, error) {
	nodes, err := decodeNodes(request)
	if err != nil {
		return nil, err
	}
	name := request.text(2)
	// Every lost race is one more of the nodes that someone else has deleted.
	for range len(nodes) + 1 {
		group, err := named(cluster, name)
		if err != nil {
			return nil, err
		}
		doomed, err := group.doomed(nodes)
		if err != nil || len(doomed) == 0 {
			return nil, err
		}
		err = cluster.Resize(name, -len(doomed), doomed, func(now Group) error {
			still, err := now.doomed(nodes)
			if err == nil && !slices.Equal(still, doomed) {
				return errChanged
			}
			return err
		})
		if !errors.Is(err, errChanged) {
			return nil, err
		}
	}
	return nil, status.Errorf(codes.Aborted, "pool %s: its machines keep changing; try again", name)
}

func named(cluster Cluster, name string) (Group, error) {
	groups, err := cluster.Groups()
	if err != nil {
		return Group{}, err
	}
	at := slices.IndexFunc(groups, func(group Group) bool { return group.Name == name })
	if at < 0 {
		return Group{}, status.Errorf(codes.NotFound, "the cluster has no autoscaled pool %.63q", name)
	}
	return groups[at], nil
}

func encodeGroup(group Group) message {
	debug := fmt.Sprintf("%s (%d to %d)", group.Name, group.Min, group.Max)
	return message{}.text(1, group.Name).int32(2, group.Min).int32(3, group.Max).text(4, debug)
}

func decodeNodes(request fields) ([]node, error) {
	var nodes []node
	for _, encoded := range request.delimited[1] {
		decoded, err := encoded.decode()
		if err != nil {
			return nil, malformed(err)
		}
		nodes = append(nodes, node{id: decoded.text(1), name: decoded.text(2)})
	}
	return nodes, nil
}
