package machines

import (
	"testing"

	"github.com/windvane-dev/windvane/apply/machines/internal/shape"
)

func TestTheRecordHasTheFieldsThatWereStored(t *testing.T) {
	shape.Check[record](t, "testdata/record.fields")
}
