package api

import (
	"iter"
	"maps"
	"slices"
)

// Units yields the cluster's units by their names, such as "stack/network":
// first the stacks, then "connect", then the apps.
func (c Cluster) Units() iter.Seq2[string, Unit] {
	return func(yield func(string, Unit) bool) {
		for _, name := range slices.Sorted(maps.Keys(c.Stacks)) {
			if !yield("stack/"+name, c.Stacks[name].Unit) {
				return
			}
		}
		if c.Connect != nil && !yield("connect", *c.Connect) {
			return
		}
		for _, name := range slices.Sorted(maps.Keys(c.Apps)) {
			if !yield("app/"+name, c.Apps[name].Unit) {
				return
			}
		}
	}
}
