package notify

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/windvane-dev/windvane/reconcile/api"
)

// lastWords is how long a delivery may go on once the daemon stops. One that is cut
// off may have arrived, and would be sent again.
const lastWords = 3 * time.Second

func (n *Notifier) post(daemon context.Context, event api.Notification) error {
	if daemon.Err() != nil {
		return daemon.Err()
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(daemon))
	defer cancel()
	defer context.AfterFunc(daemon, func() { time.AfterFunc(lastWords, cancel) })()

	event.Message = strings.TrimSpace(event.Message)
	for i, hold := range event.Held {
		event.Held[i].Steps = slices.Clone(hold.Steps)
		for j := range hold.Steps {
			event.Held[i].Steps[j].Diff = ""
		}
	}
	body, err := json.Marshal(event)
	if n.receiver.Slack {
		body, err = json.Marshal(slackMessage{Text: slackText(event)})
	}
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, n.receiver.URL, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "windvane")
	if !n.receiver.Slack {
		mac := hmac.New(sha256.New, []byte(n.receiver.Secret))
		mac.Write(body)
		request.Header.Set("X-Windvane-Signature", fmt.Sprintf("sha256=%x", mac.Sum(nil)))
	}

	response, err := n.client.Do(request)
	if failure, quotesURL := errors.AsType[*url.Error](err); quotesURL {
		err = failure.Err
	}
	if err != nil {
		return fmt.Errorf("notify %s: %w", request.URL.Host, err)
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("notify %s: it answered %d %s. Check its URL", request.URL.Host, response.StatusCode, http.StatusText(response.StatusCode))
	}
	return nil
}

type slackMessage struct {
	Text string `json:"text"`
}

// slackQuoting keeps text within a code block, where it can mention nobody.
var slackQuoting = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "`", "'")

func slackText(event api.Notification) string {
	subject := "The repo"
	if event.Cluster != "" {
		subject = "Cluster `" + event.Cluster + "`"
	}
	text := subject + map[api.Event]string{api.EventFailed: " has failed", api.EventRecovered: " has recovered", api.EventHeld: " waits for approval"}[event.Event]
	if event.Revision != "" && (event.Cluster != "" || event.Event == api.EventRecovered) {
		text += fmt.Sprintf(" at `%.8s`", event.Revision)
	}
	if event.Message == "" {
		return text + "."
	}
	// Slack splits a message of over 4,000 characters, which would end the block.
	const slackLimit = 3000
	quoted := []rune(slackQuoting.Replace(event.Message))
	if len(quoted) > slackLimit {
		quoted = append(quoted[:slackLimit], '…')
	}
	return text + ":\n```\n" + string(quoted) + "\n```"
}
