package api

import "time"

// Event is what a [Notification] tells of.
type Event string

// The events.
const (
	EventFailed    Event = "failed"
	EventRecovered Event = "recovered"
	EventHeld      Event = "held"
)

// Notification is the body that a webhook for notifications gets.
type Notification struct {
	// ID stays the same when a delivery is tried again.
	ID    string    `json:"id"`
	Event Event     `json:"event"`
	Time  time.Time `json:"time"`
	// Cluster is empty where it is the repo's head that is refused.
	Cluster  string `json:"cluster"`
	Revision string `json:"revision"`
	Message  string `json:"message"`
	// Held has the holds that are new, without their diffs.
	Held []Hold `json:"held,omitempty"`
}
