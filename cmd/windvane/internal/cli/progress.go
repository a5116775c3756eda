package cli

import (
	"fmt"
	"strings"
	"time"

	"github.com/windvane-dev/windvane/cmd/windvane/internal/terminal"
	"github.com/windvane-dev/windvane/reconcile/api"
)

// showProgress keeps the units that are not Ready on the screen, until it is stopped.
func showProgress(screen *terminal.Printer, status func() api.Status) (stop func()) {
	quit, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		ticker := time.NewTicker(100 * time.Millisecond)
		defer ticker.Stop()
		for began := time.Now(); ; {
			screen.Redraw(progressLines(screen, status(), time.Since(began)))
			select {
			case <-ticker.C:
			case <-quit:
				screen.Redraw(nil)
				return
			}
		}
	}()
	return func() { close(quit); <-done }
}

func progressLines(screen *terminal.Printer, status api.Status, elapsed time.Duration) []string {
	var lines []string
	ready := 0
	for _, cluster := range status.Clusters {
		for name, unit := range cluster.Units() {
			if unit.Phase == api.Ready {
				ready++
				continue
			}
			message, _, _ := strings.Cut(unit.Message, "\n")
			lines = append(lines, fmt.Sprintf("  %s %s %s", paintPhase(screen, unit.Phase), screen.Paint(terminal.Plain, cluster.Name+" "+name), screen.Paint(terminal.Faint, message)))
		}
	}
	heading := fmt.Sprintf("Reconciling %.8s: %d of %d units Ready", status.Revision, ready, ready+len(lines))
	if status.Revision == "" {
		heading = "Fetching"
	}
	return append([]string{screen.Paint(terminal.Bold, fmt.Sprintf("%s (%.0fs)", heading, elapsed.Seconds()))}, lines...)
}
