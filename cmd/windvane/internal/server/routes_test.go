package server

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/windvane-dev/windvane/metrics"
)

func TestTheManualHasEachRouteAndNoOther(t *testing.T) {
	manual, err := os.ReadFile("../../../../docs/api.md")
	require.NoError(t, err)
	var documented []string
	for _, row := range regexp.MustCompile("(?m)^\\| `([A-Z]+ /[^`]*)` ").FindAllStringSubmatch(string(manual), -1) {
		documented = append(documented, row[1])
	}

	s := server{Options: Options{Metrics: metrics.New("")}}
	var served []string
	for _, pattern := range slices.AppendSeq(slices.Collect(maps.Keys(s.openRoutes())), maps.Keys(s.apiRoutes())) {
		served = append(served, regexp.MustCompile(`\{\w+\}`).ReplaceAllStringFunc(pattern, func(name string) string { return strings.ToUpper(strings.Trim(name, "{}")) }))
	}
	assert.ElementsMatch(t, served, documented)
}
