package test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/windvane-dev/windvane/test/internal/bed"
)

// requireHidden looks for values in all that Windvane has printed, pushed or stored.
func (s *scenario) requireHidden(values ...string) {
	s.Helper()
	places := map[string]string{"its output": s.output.String()}
	if s.daemon != nil {
		places["its log"], places["its metrics"] = s.daemon.Log(), s.httpGet("/metrics")
	}
	places["the status branch"], _ = bed.Run(s.origin, s.env, "git", "log", "--patch", "windvane/status")
	require.NoError(s, filepath.WalkDir(s.state, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			content, _ := os.ReadFile(name)
			places[name] = string(content)
		}
		return nil
	}))
	for place, text := range places {
		for _, value := range values {
			require.False(s, strings.Contains(text, value), "%s is in %s", value, place)
		}
	}
}
