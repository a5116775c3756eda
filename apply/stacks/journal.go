package stacks

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// event is one line of an apply's journal. Its text is masked.
type event struct {
	Started time.Time `json:"started,omitzero"`
	Begun   string    `json:"begun,omitempty"`
	Done    string    `json:"done,omitempty"`
	Created string    `json:"created,omitempty"`
	Problem string    `json:"problem,omitempty"`
	// Ended is set if OpenTofu stopped by itself, and so saved its state.
	Ended bool `json:"ended,omitempty"`
}

func journalFile(home string) string { return filepath.Join(home, "journal") }

// journal is what an apply is known to have done.
type journal struct {
	started                     time.Time
	created, underway, problems []string
	ended                       bool
}

func (j journal) died() bool      { return !j.started.IsZero() && !j.ended }
func (j journal) succeeded() bool { return j.ended && len(j.problems) == 0 }

func readJournal(home string) journal {
	var j journal
	text, _ := os.ReadFile(journalFile(home)) // none means that nothing ran
	for line := range bytes.Lines(text) {
		var e event
		switch _ = json.Unmarshal(line, &e); { // a crash may cut the last line short
		case !e.Started.IsZero():
			j.started = e.Started
		case e.Begun != "":
			j.underway = append(j.underway, e.Begun)
		case e.Done != "":
			j.underway = slices.DeleteFunc(j.underway, func(address string) bool { return address == e.Done })
			if e.Created != "" {
				j.created = append(j.created, e.Created)
			}
		case e.Problem != "":
			j.problems = append(j.problems, e.Problem)
		case e.Ended:
			j.ended = true
		}
	}
	return j
}

type journalWriter struct{ file *os.File }

// write is on disk when it returns, as the journal is for power cuts too.
func (w journalWriter) write(e event) error {
	if err := json.NewEncoder(w.file).Encode(e); err != nil {
		return err
	}
	return w.file.Sync()
}
