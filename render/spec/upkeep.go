package spec

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Rollout says how machines come and go.
type Rollout struct {
	MaxSurge       *Size         `json:"maxSurge" jsonschema_description:"How many machines a pool of workers may have above its size while it is replaced. The default is 1."`
	MaxUnavailable Size          `json:"maxUnavailable" jsonschema_description:"How many it may lack then. An upgrade takes this many workers out at once, and at least one."`
	After          Instant       `json:"after" jsonschema_description:"From this time on, each cloud machine that is older is replaced."`
	BootTimeout    time.Duration `json:"bootTimeout" jsonschema_description:"How long a new cloud machine may take to let Windvane in. The default is 10m."`
	DrainTimeout   time.Duration `json:"drainTimeout" jsonschema_description:"How long a drain may take. The default is 30m."`
}

// Check refuses limits within which nothing can move.
func (r Rollout) Check() error {
	if r.MaxSurge != nil && *r.MaxSurge == 0 && r.MaxUnavailable == 0 {
		return errors.New("with maxSurge and maxUnavailable both 0, no machine could be replaced. Raise one")
	}
	return nil
}

// Instant is a time, as in RFC 3339.
type Instant string

// Time is zero for none.
func (i Instant) Time() time.Time {
	parsed, _ := time.Parse(time.RFC3339, string(i))
	return parsed
}

// Check validates the time.
func (i Instant) Check() error {
	if i.Time().IsZero() {
		return fmt.Errorf("%q is no time. Write it as 2027-01-31T09:00:00Z", i)
	}
	return nil
}

// Repair says when a node that has failed is replaced.
type Repair struct {
	After        time.Duration `json:"after" jsonschema_description:"How long a node may be unhealthy. The default is 10m."`
	MaxUnhealthy Share         `json:"maxUnhealthy" jsonschema_description:"With more unhealthy nodes than this number or percentage, none is repaired. 0 turns repair off. The default is 40%."`
}

// Share is a number, or a percentage.
type Share string

// Of rounds a percentage down, but not to zero.
func (s Share) Of(total int) int {
	text, percent := strings.CutSuffix(string(s), "%")
	number, _ := strconv.Atoi(text)
	if percent && number > 0 {
		return max(1, total*number/100)
	}
	return number
}

var share = regexp.MustCompile(`^([0-9]{1,4}|[0-9]{1,2}%|100%)$`)

// Check validates the share.
func (s Share) Check() error {
	if !share.MatchString(string(s)) {
		return fmt.Errorf("%q is neither a number nor a percentage. Write it as 2, or as 40%%", s)
	}
	return nil
}

// Autoscale lets the cluster-autoscaler choose a pool's size.
type Autoscale struct {
	Min      Size                `json:"min" jsonschema_description:"The fewest machines."`
	Max      Size                `json:"max" jsonschema_description:"The most machines."`
	Capacity map[string]Quantity `json:"capacity" jsonschema_description:"What a node has, such as cpu and memory. It is needed to scale from zero before the pool has had one."`
}

// Check validates the limits.
func (a Autoscale) Check() error {
	if a.Max < a.Min {
		return fmt.Errorf("max, %d, is less than min, %d. Raise it", a.Max, a.Min)
	}
	return nil
}

// Snapshots says when etcd is saved.
type Snapshots struct {
	Every time.Duration `json:"every" jsonschema_description:"The time between two. The default is 6h."`
	Keep  *Size         `json:"keep" jsonschema_description:"How many are kept. With 0, one is taken only before an upgrade. The default is 8."`
}

// SnapshotName is a time and a version of Kubernetes.
type SnapshotName string

const snapshotTime = "20060102T150405Z"

// NameSnapshot names one that is taken now.
func NameSnapshot(now time.Time, version Version) SnapshotName {
	return SnapshotName(now.UTC().Format(snapshotTime) + "-" + version.Bare())
}

// Parts are zero unless the name is valid.
func (n SnapshotName) Parts() (time.Time, Version) {
	when, version, _ := strings.Cut(string(n), "-")
	taken, err := time.Parse(snapshotTime, when)
	if err != nil || Version(version).Check() != nil {
		return time.Time{}, ""
	}
	return taken, Version(version)
}

// Check validates the name.
func (n SnapshotName) Check() error {
	if _, version := n.Parts(); version == "" {
		return fmt.Errorf("%q names no snapshot. Write it as status does, such as 20270131T090000Z-1.34.3", n)
	}
	return nil
}
