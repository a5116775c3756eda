package reconcile

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/windvane-dev/windvane/render/spec"
)

func TestWhenWindowsOpen(t *testing.T) {
	office := spec.Windows{{Cron: "0 9 * * 1-4", Duration: 8 * time.Hour, TimeZone: "Europe/Berlin"}}
	night := spec.Windows{{Cron: "0 22 * * *", Duration: 4 * time.Hour}}
	afternoon := spec.Windows{{Cron: "0 14 * * *", Duration: 6 * time.Hour}}
	// 2027-03-25 is a Thursday, and summer time starts on the Sunday after.
	for name, each := range map[string]struct {
		accepted, desired spec.Windows
		now, want         string
	}{
		"none":                         {nil, nil, "03-25 03:00", "03-25 03:00"},
		"before":                       {office, office, "03-25 07:59", "03-25 08:00"},
		"at the start":                 {office, office, "03-25 08:00", "03-25 08:00"},
		"just before the end":          {office, office, "03-25 15:59", "03-25 15:59"},
		"at the end, into summer time": {office, office, "03-25 16:00", "03-29 07:00"},
		"past midnight":                {night, night, "03-26 01:30", "03-26 01:30"},
		"the earlier of two":           {append(office, night...), append(office, night...), "03-25 17:00", "03-25 22:00"},
		"removed":                      {office, nil, "03-25 17:00", "03-29 07:00"},
		"moved":                        {office, afternoon, "03-25 09:00", "03-25 14:00"},
		"moved to where none overlaps": {office, night, "03-25 23:00", "03-29 07:00"},
	} {
		now, err := time.Parse("2006-01-02 15:04", "2027-"+each.now)
		require.NoError(t, err)
		assert.Equal(t, each.want, bothOpen(each.accepted, each.desired, now).UTC().Format("01-02 15:04"), name)
	}
}
