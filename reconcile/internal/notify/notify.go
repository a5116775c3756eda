// Package notify tells a receiver of failures, recoveries and held steps, once each.
package notify

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"sync/atomic"
	"time"

	"github.com/windvane-dev/windvane/apply/store"
	"github.com/windvane-dev/windvane/metrics"
	"github.com/windvane-dev/windvane/reconcile/api"
	"github.com/windvane-dev/windvane/reconcile/internal/chore"
)

// remembered bounds the faults and holds of a cluster that are not told again.
const remembered = 1000

// Receiver is where notifications go. Its URL is a secret.
type Receiver struct {
	URL string
	// Slack is set if it takes Slack's messages. Any other gets events, signed with Secret.
	Slack  bool
	Secret string
}

// View is how the fleet stands.
type View struct {
	Status api.Status
	// Faults name the failures of each cluster.
	Faults map[string][]string
	// Refusal is set while the head of the tracked branch is not trusted.
	Refusal string
}

// Notifier serves one receiver. It keeps no queue: a receiver that was down hears
// of what has changed since it was last told.
type Notifier struct {
	// Bell rings when [Notifier.Send] may have something to send.
	Bell chore.Bell

	receiver Receiver
	name     string
	client   http.Client
	store    *store.Store
	metrics  *metrics.Metrics
	view     atomic.Pointer[View]
}

// New does not contact the receiver.
func New(receiver Receiver, client http.Client, s *store.Store, m *metrics.Metrics) (*Notifier, error) {
	name, variable := "webhook", "WINDVANE_NOTIFY_URL"
	if receiver.Slack {
		name, variable = "slack", "WINDVANE_SLACK_URL"
	} else if receiver.Secret == "" {
		return nil, errors.New("WINDVANE_NOTIFY_URL needs WINDVANE_NOTIFY_SECRET, with which each notification is signed")
	}
	if address, err := url.Parse(receiver.URL); err != nil || address.Host == "" || address.Scheme != "https" && address.Scheme != "http" {
		return nil, fmt.Errorf("%s must be an https or http URL", variable)
	}
	// A redirect would lose the body, and then look like a success.
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	n := &Notifier{Bell: chore.NewBell(), receiver: receiver, name: name, client: client, store: s, metrics: m}
	n.view.Store(&View{})
	return n, nil
}

// Show hands over the latest view. It never blocks.
func (n *Notifier) Show(view View) {
	if !reflect.DeepEqual(&view, n.view.Swap(&view)) {
		n.Bell.Ring()
	}
}

// told is what a receiver has heard of a cluster since all was last well there.
type told struct {
	Faults []string `json:"faults,omitempty"`
	Holds  []string `json:"holds,omitempty"`
}

type record struct {
	// Sent counts the notifications, to tell a repeat from a retry.
	Sent int `json:"sent"`
	// Clusters has the repo itself under no name.
	Clusters map[string]told `json:"clusters"`
}

// Send tells the receiver what it has not heard.
func (n *Notifier) Send(ctx context.Context) error {
	key, view := "notified/"+n.name, n.view.Load()
	rec, err := store.Get[record](n.store, key)
	if err != nil {
		return err
	}
	if rec.Clusters == nil {
		rec.Clusters = map[string]told{}
	}
	for cluster, faults := range view.subjects {
		for {
			was := rec.Clusters[cluster.Name]
			event, now := next(cluster, faults, was)
			if reflect.DeepEqual(was, now) {
				break
			}
			if event.Event != "" {
				event.ID = n.store.Key().Digest("notification", fmt.Sprint(rec.Sent, event.Event, cluster.Name, now))[:32]
				err := n.post(ctx, event)
				if n.metrics.CountNotification(n.name, err); err != nil {
					return err
				}
				rec.Sent++
			}
			if rec.Clusters[cluster.Name] = now; len(now.Faults)+len(now.Holds) == 0 {
				delete(rec.Clusters, cluster.Name)
			}
			if err := store.Put(n.store, key, rec); err != nil {
				return err
			}
		}
	}
	return nil
}

// subjects yields the repo, as a cluster with no name, and then each cluster.
func (v *View) subjects(yield func(api.Cluster, []string) bool) {
	repo, faults := api.Cluster{Phase: api.Progressing, Revision: v.Status.Revision}, []string(nil)
	if v.Refusal != "" {
		repo.Phase, repo.Message, faults = api.Failed, v.Refusal, []string{v.Refusal}
	} else if v.Status.FetchError == "" && v.Status.Revision != "" {
		repo.Phase = api.Ready
	}
	if yield(repo, faults) {
		_ = slices.ContainsFunc(v.Status.Clusters, func(c api.Cluster) bool { return !yield(c, v.Faults[c.Name]) })
	}
}

// next returns one thing that is news, and what has been told once it is sent.
func next(c api.Cluster, faults []string, was told) (api.Notification, told) {
	event := api.Notification{Time: time.Now().UTC().Truncate(time.Second), Cluster: c.Name, Revision: c.Revision}
	if faults = slices.DeleteFunc(slices.Clone(faults), func(fault string) bool { return slices.Contains(was.Faults, fault) }); len(faults) > 0 {
		event.Event, event.Message = api.EventFailed, c.Message
		return event, told{Faults: remember(was.Faults, faults), Holds: was.Holds}
	}

	var holds []string
	for name, unit := range c.Units() {
		for _, hold := range c.Held {
			if hold.Unit == name && !slices.Contains(was.Holds, hold.ID) {
				holds, event.Held = append(holds, hold.ID), append(event.Held, hold)
				event.Message += name + ": " + unit.Message + "\n"
			}
		}
	}
	if len(holds) > 0 {
		event.Event = api.EventHeld
		return event, told{Faults: was.Faults, Holds: remember(was.Holds, holds)}
	}

	if !c.Settled() {
		return event, was
	}
	if len(was.Faults) > 0 {
		event.Event = api.EventRecovered
	}
	return event, told{}
}

func remember(old, more []string) []string {
	return slices.Concat(old[max(0, len(old)-remembered):], more)
}
