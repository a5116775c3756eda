// Package autoscaler lets the Kubernetes cluster-autoscaler resize pools, by serving its externalgrpc protocol.
package autoscaler

import (
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
)

// Group is an autoscaled pool.
type Group struct {
	Name           string
	Min, Max, Size int // Size is the target
	Instances      []Instance
	// Template is nil if it is not known. The autoscaler then has only the group's live nodes to go by.
	Template *corev1.Node
}

// Instance is a machine of a group.
type Instance struct {
	Name string // of its node
	// ID must be its node's spec.providerID: the autoscaler deletes an instance whose ID no node has for too long.
	ID    string
	State State
}

// State is where an instance is in its life.
type State int

const (
	Running State = iota
	Creating
	Deleting
)

// Cluster is the pools of the cluster that a client's certificate is for.
type Cluster interface {
	Groups() ([]Group, error)
	// Resize changes a group's target size by delta and marks the named instances for deletion.
	// check is called with the group as it is at that moment, under the same lock; an error of it is returned unchanged.
	Resize(group string, delta int, deleted []string, check func(Group) error) error
}

// node is how a request refers to an instance. Either part may be empty.
type node struct{ id, name string }

// locate finds a node by its provider ID in any of the groups before it tries the name.
func locate(wanted node, groups ...Group) (Group, Instance, bool) {
	for _, matches := range []func(Instance) bool{
		func(i Instance) bool { return wanted.id != "" && i.ID == wanted.id },
		func(i Instance) bool { return wanted.name != "" && i.Name == wanted.name },
	} {
		for _, group := range groups {
			if at := slices.IndexFunc(group.Instances, matches); at >= 0 {
				return group, group.Instances[at], true
			}
		}
	}
	return Group{}, Instance{}, false
}

func (g Group) mayGrow(delta int) error {
	switch {
	case delta <= 0:
		return status.Errorf(codes.InvalidArgument, "pool %s: an increase must be positive, and %d is not", g.Name, delta)
	case delta > g.Max-g.Size:
		return status.Errorf(codes.OutOfRange, "pool %s: %d more than %d would be over its maximum of %d", g.Name, delta, g.Size, g.Max)
	}
	return nil
}

// mayShrink lets the autoscaler take back only what it has asked for and not got: a running machine has to be drained first.
func (g Group) mayShrink(delta int) error {
	if delta >= 0 {
		return status.Errorf(codes.InvalidArgument, "pool %s: a decrease must be negative, and %d is not", g.Name, delta)
	}
	if err := g.mayLose(-delta); err != nil {
		return err
	}
	running := 0
	for _, instance := range g.Instances {
		if instance.State == Running {
			running++
		}
	}
	if g.Size+delta < running {
		return status.Errorf(codes.FailedPrecondition, "pool %s: a size of %d is below its %d running machines; delete nodes by name instead", g.Name, g.Size+delta, running)
	}
	return nil
}

func (g Group) mayLose(count int) error {
	// A minimum that was raised over the size must not fail the repetition of a deletion.
	if count > 0 && g.Size-count < g.Min {
		return status.Errorf(codes.OutOfRange, "pool %s: %d fewer than %d would be under its minimum of %d", g.Name, count, g.Size, g.Min)
	}
	return nil
}

// doomed names, once each, the instances that deleting the nodes would take from the group's size.
func (g Group) doomed(nodes []node) ([]string, error) {
	var names []string
	for _, wanted := range nodes {
		_, instance, found := locate(wanted, g)
		if !found {
			return nil, status.Errorf(codes.NotFound, "pool %s: has no node %.253q with provider ID %.253q", g.Name, wanted.name, wanted.id)
		}
		if instance.State != Deleting && !slices.Contains(names, instance.Name) {
			names = append(names, instance.Name)
		}
	}
	return names, g.mayLose(len(names))
}
