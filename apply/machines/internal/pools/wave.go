package pools

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/windvane-dev/windvane/render/spec"
)

// A plan shows all that is to come and to go. It does one wave of that: what rollout allows at once.

// size is how many machines a pool is to have.
func (a *arrangement) size(pool string) int {
	wanted := a.wanted(pool)
	if wanted == nil {
		return 0
	} else if wanted.Autoscale == nil {
		return wanted.Count
	}
	// One that starts to be autoscaled keeps what it has.
	size := len(a.where(func(m *machine) bool { return a.poolOf(m) == pool && m.Stage == Proven }))
	if scale := a.scaleOf(wanted); scale != nil {
		size = scale.Size
	}
	return min(max(size, int(wanted.Autoscale.Min)), int(wanted.Autoscale.Max))
}

// expelled says why repair or the autoscaler takes a machine out, or is empty.
func (a *arrangement) expelled(name string) string {
	m := a.Machines[name]
	if scale := a.scaleOf(a.wanted(a.poolOf(m))); scale != nil && slices.Contains(scale.Deleted, name) {
		return "the autoscaler has given it up"
	}
	return m.Broken
}

// split returns a pool's machines that count towards it, and those that are outdated. The expelled are neither.
func (a *arrangement) split(pool string) (current, outdated []string) {
	for _, name := range a.where(func(m *machine) bool { return a.poolOf(m) == pool && m.Stage != Doomed }) {
		switch m := a.Machines[name]; {
		case a.expelled(name) != "":
		case a.outdated(m) != "":
			outdated = append(outdated, name)
		case !m.Stage.IsComing() || a.blocked[pool] == nil:
			current = append(current, name)
		}
	}
	return current, outdated
}

// leeway is how far a pool may be above and below its size. One pool rolls at a time, control planes first.
func (a *arrangement) leeway(pool string) (surge, unavailable int) {
	rolling := slices.DeleteFunc(slices.Clone(a.desired.CloudPools), func(other spec.CloudPool) bool {
		_, outdated := a.split(other.Like.Pool)
		return len(outdated) == 0 || a.size(other.Like.Pool) == 0
	})
	slices.SortStableFunc(rolling, func(x, y spec.CloudPool) int { return cmp.Compare(x.Like.Role, y.Like.Role) })
	if len(rolling) == 0 || rolling[0].Like.Pool != pool {
		return 0, 0
	}
	_, outdated := a.split(pool)
	if rolling[0].Like.Role != spec.RoleWorker || slices.ContainsFunc(outdated, func(name string) bool {
		return a.Generations[a.Machines[name].Generation].Like.Role != spec.RoleWorker
	}) {
		return 1, 0
	}
	return int(*a.desired.Rollout.MaxSurge), int(a.desired.Rollout.MaxUnavailable)
}

// order adds the machines that the pools lack. A setback holds while the definition stays, unless again is set.
func (a *arrangement) order(taken func(name string) bool, again bool) {
	for i := range a.desired.CloudPools {
		wanted := &a.desired.CloudPools[i]
		name := wanted.Like.Pool
		pool, size := a.Pools[name], a.size(name)
		current, outdated := a.split(name)
		if pool.Setback != nil && (again || pool.Setback.Definition != a.definition()) {
			pool.Setback = nil
		}
		if setback := pool.Setback; setback != nil && a.now.Before(setback.Until) && len(current) < size {
			a.blocked[name] = setback.err()
			continue
		}
		// A server that is yet to be deleted counts, as it does for the bill.
		surge, _ := a.leeway(name)
		room := size + surge - len(a.where(func(m *machine) bool { return a.poolOf(m) == name && m.Broken == "" }))
		rolling := len(a.where(func(m *machine) bool { return a.poolOf(m) == name && m.Broken == "" && a.outdated(m) != "" })) > 0
		proven := len(slices.DeleteFunc(slices.Clone(current), func(name string) bool { return a.Machines[name].Stage != Proven }))
		pool.Owed = max(0, min(pool.Owed, size-proven))
		unasked := pool.Owed - len(slices.DeleteFunc(slices.Clone(current), func(name string) bool { return a.Machines[name].Stage == Proven || !a.Machines[name].Unasked }))
		if wanted.Autoscale != nil && pool.Limits == a.limitsOf(wanted) {
			unasked = size - len(current) - len(outdated)
		}
		for number := pool.Last + 1; len(current) < size; number++ {
			id := name + "-" + strconv.Itoa(number)
			// The autoscaler may have given up one of this name before it worked, and its successor would be deleted for that.
			if a.Machines[id] != nil || taken(id) || slices.Contains(cmp.Or(a.scaleOf(wanted), &Scale{}).Deleted, id) {
				continue
			}
			m := &machine{Generation: a.generationFor(wanted).Key, Number: number, Stage: Ordered, Created: a.now, Unasked: unasked > 0, fresh: true}
			if room <= 0 && rolling {
				m.Stage = Queued
			}
			if len(wanted.Zones) > 0 {
				m.Zone = slices.MinFunc(wanted.Zones, func(x, y string) int { return a.inZone(current, x) - a.inZone(current, y) })
			}
			a.Machines[id], current, room, unasked = m, append(current, id), room-1, unasked-1
		}
	}
}

// surplus has why each machine is to go, in this wave or a later one. An outdated one stays for as long as no successor can be had.
func (a *arrangement) surplus(standing func(name string) Standing) (now, later map[string]string) {
	now, later = map[string]string{}, map[string]string{}
	for _, name := range a.where(func(m *machine) bool { return m.Stage != Doomed }) {
		if m := a.Machines[name]; a.expelled(name) != "" || m.Stage != Proven && a.outdated(m) != "" {
			now[name] = cmp.Or(a.expelled(name), a.outdated(m))
		}
	}
	if a.restoring {
		return now, later
	}
	for _, pool := range keys(a.Pools) {
		size := a.size(pool)
		_, unavailable := a.leeway(pool)
		current, outdated := a.split(pool)
		outdated = slices.DeleteFunc(outdated, func(name string) bool { return now[name] != "" })
		pick := func(names *[]string) string {
			name := slices.MaxFunc(*names, func(x, y string) int {
				return slices.Compare(a.dispensability(x, *names, standing(x)), a.dispensability(y, *names, standing(y)))
			})
			*names = slices.DeleteFunc(*names, func(other string) bool { return other == name })
			return name
		}
		for len(current) > size {
			now[pick(&current)] = "its pool shrinks"
		}
		// A new one counts, since none leaves before those of its wave are Ready.
		serves := func(name string) bool {
			stage := a.Machines[name].Stage
			return stage != Queued && (stage != Proven || !standing(name).Sick && !standing(name).Leaving)
		}
		spare := len(slices.DeleteFunc(slices.Concat(current, outdated), func(name string) bool { return !serves(name) })) - max(0, size-unavailable)
		for len(current)+len(outdated) > size {
			name, wave := pick(&outdated), now
			if serves(name) {
				if spare--; spare < 0 {
					wave = later
				}
			}
			wave[name] = a.outdated(a.Machines[name])
		}
	}
	return now, later
}

// dispensability is highest for the machine that goes first.
func (a *arrangement) dispensability(name string, among []string, standing Standing) []int {
	m, rank := a.Machines[name], map[bool]int{true: 1}
	return []int{rank[standing.Leaving], rank[m.Stage != Proven], rank[standing.Marked], rank[standing.Sick], a.inZone(among, m.Zone), m.Number}
}
