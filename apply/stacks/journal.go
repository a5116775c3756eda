package stacks

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/windvane-dev/windvane/secrets"
)

// event is one line of an apply's journal. Its text is masked.
type event struct {
	Started time.Time `json:"started,omitzero"`
	// Who comes with Started.
	Who   string `json:"who,omitempty"`
	Begun string `json:"begun,omitempty"`
	Done  string `json:"done,omitempty"`
	// Said is OpenTofu's own line on what is Done.
	Said    string `json:"said,omitempty"`
	Created string `json:"created,omitempty"`
	Problem string `json:"problem,omitempty"`
	// Ended is set if OpenTofu stopped by itself, and so saved its state.
	Ended bool `json:"ended,omitempty"`
}

const (
	journalName      = "journal"
	progressInterval = time.Second
)

func journalFile(home string) string { return filepath.Join(home, journalName) }

// journal is what an apply is known to have done.
type journal struct {
	started                           time.Time
	created, underway, said, problems []string
	// made has the addresses in created.
	made  []string
	who   string
	ended bool
}

func (j journal) died() bool      { return !j.started.IsZero() && !j.ended }
func (j journal) succeeded() bool { return j.ended && len(j.problems) == 0 }

// isIn reports whether a state has all that was created. A masked address cannot be looked for.
func (j journal) isIn(s state) bool {
	addresses := s.addresses()
	return !slices.ContainsFunc(j.made, func(address string) bool {
		_, found := slices.BinarySearch(addresses, address)
		return !found && !strings.Contains(address, secrets.Masked)
	})
}

func readJournal(home string) journal {
	text, _ := os.ReadFile(journalFile(home)) // none means that nothing ran
	return parseJournal(text)
}

func parseJournal(text []byte) (j journal) {
	for line := range bytes.Lines(text) {
		var e event
		switch _ = json.Unmarshal(line, &e); { // a crash may cut the last line short
		case !e.Started.IsZero():
			j.started, j.who = e.Started, e.Who
		case e.Begun != "":
			j.underway = append(j.underway, e.Begun)
		case e.Done != "":
			j.underway = slices.DeleteFunc(j.underway, func(address string) bool { return address == e.Done })
			if j.said = append(j.said, e.Said); e.Created != "" {
				j.created, j.made = append(j.created, e.Created), append(j.made, e.Done)
			}
		case e.Problem != "":
			j.problems = append(j.problems, e.Problem)
		case e.Ended:
			j.ended = true
		}
	}
	return j
}

func (j journal) progress() string {
	text := fmt.Sprint(len(j.said), " done")
	if len(j.underway) > 0 {
		text += "; under way: " + strings.Join(j.underway[:min(len(j.underway), 3)], ", ")
	}
	if len(j.underway) > 3 {
		text += fmt.Sprintf(" and %d more", len(j.underway)-3)
	}
	return text
}

// follow reports the progress in a stack's journal, until it is stopped.
func follow(home string, report func(string)) (stop func()) {
	quit, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		for last := ""; ; {
			select {
			case <-time.After(progressInterval):
			case <-quit:
				return
			}
			run := readJournal(home)
			now := run.progress()
			if free, err := freeSpace(home); err == nil && free < fullDisk {
				now += ". The state dir's disk is full, and OpenTofu's state stays in memory until there is room"
			}
			if !run.started.IsZero() && now != last {
				last = now
				report(now)
			}
		}
	}()
	return func() { close(quit); <-done }
}

type journalWriter struct {
	file *os.File
	// unwritten is what the disk has not taken yet.
	unwritten []byte
}

// write is on disk when it returns nil, as the journal is for power cuts too.
func (w *journalWriter) write(e event) error {
	w.unwritten = append(append(w.unwritten, encode(e)...), '\n')
	return w.flush()
}

func (w *journalWriter) flush() error {
	n, err := w.file.Write(w.unwritten)
	if w.unwritten = w.unwritten[n:]; err != nil {
		return err
	}
	return w.file.Sync()
}
