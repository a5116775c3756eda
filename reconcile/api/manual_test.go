package api

import (
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gopkg.in/yaml.v3"
)

// The names in these types are a promise, and the manual is where it is made.

func read(t *testing.T, name string) string {
	text, err := os.ReadFile(name)
	require.NoError(t, err)
	return string(text)
}

func matches(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

// fieldsOf lists what a type has in an encoding, as paths such as held[].id and apps.NAME.phase.
func fieldsOf(of reflect.Type, encoding, path string) (paths []string) {
	switch {
	case of.Kind() == reflect.Pointer:
		return fieldsOf(of.Elem(), encoding, path)
	case of.Kind() == reflect.Slice:
		return fieldsOf(of.Elem(), encoding, path+"[]")
	case of.Kind() == reflect.Map:
		return fieldsOf(of.Elem(), encoding, path+".NAME")
	case of.Kind() != reflect.Struct || of == reflect.TypeFor[time.Time]():
		return nil
	}
	for _, field := range reflect.VisibleFields(of) {
		if name, _, _ := strings.Cut(field.Tag.Get(encoding), ","); name != "-" && !field.Anonymous {
			inner := strings.TrimPrefix(path+"."+name, ".")
			paths = append(append(paths, inner), fieldsOf(field.Type, encoding, inner)...)
		}
	}
	return paths
}

func TestTheManualHasEachFieldOfAStatusFile(t *testing.T) {
	_, section, _ := strings.Cut(read(t, "../../docs/status.md"), "## In Git\n")
	section, _, _ = strings.Cut(section, "\n## ")
	var listed []string
	for _, row := range regexp.MustCompile("(?m)^\\| (`.*`) \\| (.*) \\|$").FindAllStringSubmatch(section, -1) {
		for _, path := range matches("`([^`]+)`", row[1]) {
			listed = append(listed, strings.TrimSuffix(strings.TrimSuffix(path, ".NAME"), "[]"))
			for _, field := range matches("`(\\w+)`", row[2]) {
				listed = append(listed, path+"."+field)
			}
		}
	}
	var fields []string
	for _, path := range fieldsOf(reflect.TypeFor[Cluster](), "yaml", "") {
		// One row describes both pauses.
		if !strings.HasPrefix(path, "apps.NAME.pause.") {
			fields = append(fields, path)
		}
	}
	assert.ElementsMatch(t, fields, slices.Compact(slices.Sorted(slices.Values(listed))))
	assert.Subset(t, fieldsOf(reflect.TypeFor[Cluster](), "json", ""), fields, "the API has the same names")

	example := yaml.NewDecoder(strings.NewReader(matches("(?s)```yaml\n(.*?)```", section)[0]))
	example.KnownFields(true)
	assert.NoError(t, example.Decode(new(Cluster)))
}

func TestTheManualHasEachPhaseEventAndAction(t *testing.T) {
	code := read(t, "status.go") + read(t, "history.go") + read(t, "notification.go") + read(t, "../../apply/step.go")
	for kind, page := range map[string]string{"Phase": "status", "HistoryEvent": "status", "Action": "status", "WaitReason": "promotion", "Event": "notifications"} {
		values := matches(` `+kind+` += "(\w+)"`, code)
		require.NotEmpty(t, values, kind)
		for _, value := range values {
			assert.Contains(t, read(t, "../../docs/"+page+".md"), "`"+value+"`", "%s.md lacks a %s", page, kind)
		}
	}
}

func TestTheManualHasEachFieldOfTheAPI(t *testing.T) {
	words := matches("[`\".](\\w+)", read(t, "../../docs/api.md")+read(t, "../../docs/status.md")+read(t, "../../docs/notifications.md"))
	for _, body := range []any{
		Status{}, Sync{}, Rollout{}, Plan{}, Approval{}, Command{}, Receipt{}, HistoryEntry{}, LogEntry{},
		StateRequest{}, StateResult{}, KubeconfigRequest{}, Kubeconfig{}, Notification{}, Error{},
	} {
		for _, path := range fieldsOf(reflect.TypeOf(body), "json", "") {
			assert.True(t, slices.Contains(words, path[strings.LastIndex(path, ".")+1:]), "the manual lacks %s of %T", path, body)
		}
	}
}
