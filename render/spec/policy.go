package spec

import (
	"errors"
	"fmt"
	"path"
	"strings"
	"time"
	_ "time/tzdata" // a container may have no zones of its own

	"github.com/Masterminds/semver/v3"
	"github.com/robfig/cron/v3"
)

// Policy is the part of a Cluster that says which commits reach it, and when. It
// is read from the head of the tracked branch.
type Policy struct {
	Gate    Gate    `json:"gate" jsonschema:"enum=destructive,enum=always,enum=none" jsonschema_description:"Which steps wait for approval. The default is destructive."`
	Follow  *Follow `json:"follow" jsonschema_description:"The tags or the branch to take commits from. The default is the tracked branch."`
	After   *After  `json:"after" jsonschema_description:"The clusters on which a commit must have been Ready first."`
	Windows Windows `json:"windows" jsonschema_description:"The times in which changes may begin. The default is always."`
	Paused  bool    `json:"paused" jsonschema_description:"Change nothing in this cluster."`
}

// Follow picks refs. One field is set.
type Follow struct {
	Tag    string `json:"tag" jsonschema_description:"A pattern, such as release-*. The newest tag that matches is taken."`
	Branch string `json:"branch" jsonschema_description:"A branch, whose newest commit is taken."`
	Semver string `json:"semver" jsonschema_description:"A range, such as >=1.2 <2. The highest tag in it is taken."`
}

// Check validates the pattern and the range.
func (f Follow) Check() error {
	if _, err := path.Match(f.Tag, ""); err != nil {
		return fmt.Errorf("%q is no pattern for tags. Write it as release-* or v[0-9]*", f.Tag)
	}
	if _, err := semver.NewConstraint(f.Semver); err != nil && f.Semver != "" {
		return fmt.Errorf(`%q is no range of versions. Write it as ">=1.2 <2" or "^1"`, f.Semver)
	}
	if strings.HasPrefix(f.Tag, "refs/") || strings.HasPrefix(f.Branch, "refs/") {
		return errors.New("write the name without refs/tags/ or refs/heads/")
	}
	return nil
}

// Matches takes the full name of a ref.
func (f Follow) Matches(ref string) bool {
	tag, isTag := strings.CutPrefix(ref, "refs/tags/")
	switch {
	case f.Branch != "":
		return ref == "refs/heads/"+f.Branch
	case !isTag:
		return false
	case f.Tag != "":
		matches, _ := path.Match(f.Tag, tag) // the pattern has been checked
		return matches
	}
	versions, rangeErr := semver.NewConstraint(f.Semver)
	version, err := semver.StrictNewVersion(strings.TrimPrefix(tag, "v"))
	return rangeErr == nil && err == nil && versions.Check(version)
}

func (f Follow) String() string {
	switch {
	case f.Branch != "":
		return "the branch " + f.Branch
	case f.Tag != "":
		return "a tag that matches " + f.Tag
	}
	return "a tag in the range " + f.Semver
}

// After names where a commit has to prove itself.
type After struct {
	Clusters Names `json:"clusters" jsonschema_description:"It must have been Ready on all of these."`
	Soak     Delay `json:"soak" jsonschema_description:"How long it must have been Ready there."`
	Apps     Names `json:"apps" jsonschema_description:"Wait on these apps alone."`
}

// Delay is a duration that may be zero.
type Delay time.Duration

func (d Delay) String() string { return shortDuration(time.Duration(d)) }

// shortDuration writes 8h for 8h0m0s.
func shortDuration(d time.Duration) string {
	return strings.Replace(strings.Replace(d.String(), "m0s", "m", 1), "h0m", "h", 1)
}

func (a After) String() string {
	text := strings.Join(a.Clusters, ", ")
	if len(a.Apps) > 0 {
		text = strings.Join(a.Apps, ", ") + " on " + text
	}
	if a.Soak > 0 {
		text += " with a soak of " + a.Soak.String()
	}
	return text
}

// Window is a time that comes round.
type Window struct {
	Cron     string        `json:"cron" jsonschema_description:"When it opens: minute, hour, day of the month, month and day of the week."`
	Duration time.Duration `json:"duration" jsonschema_description:"How long it stays open."`
	TimeZone string        `json:"timeZone" jsonschema_description:"Such as Europe/Berlin. The default is UTC."`
}

func (w Window) String() string {
	return strings.TrimSpace(fmt.Sprintf("%q for %s %s", w.Cron, shortDuration(w.Duration), w.TimeZone))
}

// Check validates the schedule and the zone.
func (w Window) Check() error {
	if _, err := time.LoadLocation(w.TimeZone); err != nil || w.TimeZone == "Local" {
		return fmt.Errorf("unknown timeZone %q. Write it as Europe/Berlin or UTC", w.TimeZone)
	}
	if w.Cron == "" {
		return nil
	}
	schedule, err := w.schedule()
	if err != nil {
		return fmt.Errorf(`the cron %q is not valid: %w. Write minute, hour, day, month and weekday (0 is Sunday), such as "0 9 * * 1-4"`, w.Cron, err)
	}
	if schedule.Next(time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)).IsZero() {
		return fmt.Errorf("the cron %q never comes round. Correct its day or its month", w.Cron)
	}
	return nil
}

func (w Window) schedule() (cron.Schedule, error) {
	// With a zone in front, the parser reads none from the schedule itself.
	return cron.NewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow).Parse("TZ=" + w.TimeZone + " " + w.Cron)
}

// Windows are open when any of them is. Having none is being always open.
type Windows []Window

// Opens returns the first time, from now on, at which they are open.
func (ws Windows) Opens(now time.Time) time.Time {
	var first time.Time
	for _, w := range ws {
		schedule, err := w.schedule()
		if err != nil {
			continue
		}
		start := schedule.Next(now.Add(-w.Duration))
		if start.IsZero() {
			// The schedule looks five years ahead, and a leap day can be eight away.
			start = schedule.Next(now.AddDate(4, 0, 0))
		}
		if first.IsZero() || start.Before(first) {
			first = start
		}
	}
	if first.Before(now) {
		return now
	}
	return first
}
