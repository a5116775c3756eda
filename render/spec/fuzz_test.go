package spec

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func FuzzAWindowOpensWhenItsCronSays(f *testing.F) {
	f.Add("0 9 * * 1-4", "Europe/Berlin", uint32(8*3600), uint32(1_800_000_000))
	f.Add("30 2 * 3 0", "Europe/Berlin", uint32(60), uint32(1_806_190_000))
	f.Add("0 0 29 2 *", "", uint32(3600), uint32(4_000_000_000))
	f.Add("TZ=UTC", "UTC", uint32(1), uint32(0))
	f.Add("@daily", "Local", uint32(1), uint32(0))
	f.Fuzz(func(t *testing.T, cron, zone string, seconds, at uint32) {
		w, now := Window{Cron: cron, TimeZone: zone, Duration: time.Duration(seconds%1e6+1) * time.Second}, time.Unix(int64(at), 0)
		if w.Check() != nil || cron == "" {
			return
		}
		schedule, err := w.schedule()
		require.NoError(t, err)
		opens := Windows{w}.Opens(now)
		require.False(t, opens.Before(now))
		if start := schedule.Next(now.Add(-w.Duration)); start.IsZero() || start.After(now) {
			require.True(t, opens.After(now), "it is open, and has not begun")
		} else {
			require.True(t, opens.Equal(now), "it has begun, and is not open")
		}
	})
}

func FuzzADelayIsShownAsItCanBeWritten(f *testing.F) {
	for _, seed := range []time.Duration{0, 10 * time.Second, 10 * time.Minute, 10 * time.Hour, time.Hour + 5*time.Second, time.Hour + 500*time.Millisecond} {
		f.Add(int64(seed))
	}
	f.Fuzz(func(t *testing.T, delay int64) {
		read, err := time.ParseDuration(Delay(delay).String())
		require.NoError(t, err)
		require.Equal(t, time.Duration(delay), read)
	})
}

func FuzzAValueThatPassesItsCheckCanBeUsed(f *testing.F) {
	for _, seed := range []string{"1.34.3", "v1.35.0-rc.1", "20270131T090000Z-1.34.3", "40%", "10.96.0.0/12", "::1", "fe80::1%a b", "a.example.com", "https://a:b@c/d", "https://a#\nB=c", "/healthz?a=b", ">=1.2 <2", "v[0-9]*"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		// These go into the configuration files of hosts.
		for _, value := range []interface{ Check() error }{Address(text), IPv4(text), Range(text), Word(text), URL(text), URLPath(text), Domain(text), Version(text), SnapshotName(text)} {
			if value.Check() == nil {
				require.False(t, strings.ContainsAny(text, " \t\r\n\x00\"'`\\"), "%T", value)
			}
		}
		if version := Version(text); version.Check() == nil {
			now := time.Unix(1_800_000_000, 0).UTC()
			taken, of := NameSnapshot(now, version).Parts()
			require.Equal(t, now, taken)
			require.Zero(t, of.Compare(version))
		}
		if share := Share(text); share.Check() == nil && strings.HasSuffix(text, "%") {
			require.LessOrEqual(t, share.Of(7), 7)
		}
		if follow := (Follow{Semver: text}); follow.Check() == nil {
			require.Equal(t, follow.Matches("refs/tags/1.2.3"), follow.Matches("refs/tags/v1.2.3"))
			require.False(t, follow.Matches("refs/heads/1.2.3"))
		}
	})
}
