package api

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
)

// Client talks to a daemon. An answer that is not a success is an [*Error].
type Client struct {
	// Server is the daemon's URL, such as http://127.0.0.1:9620.
	Server string
	Token  string
	// HTTP sends the requests. Nil means [http.DefaultClient].
	HTTP *http.Client
}

// Status returns how the fleet stands.
func (c Client) Status(ctx context.Context) (Status, error) {
	return call[Status](ctx, c, http.MethodGet, "status", "", nil)
}

// Approve releases the steps of a cluster that are held under an ID, and
// returns them.
func (c Client) Approve(ctx context.Context, cluster string, approval Approval) (Hold, error) {
	return post[Hold](ctx, c, clusterRoute(cluster, "approvals"), approval)
}

// Do carries out an action on a cluster, or on one of its apps.
func (c Client) Do(ctx context.Context, action Action, cluster string, command Command) (Receipt, error) {
	return post[Receipt](ctx, c, clusterRoute(cluster, string(action)), command)
}

// Sync has the repo fetched, and returns how the fleet stands once that is taken in.
func (c Client) Sync(ctx context.Context, request Sync) (Status, error) {
	return post[Status](ctx, c, "sync", request)
}

// Rollout says how far a commit, by its full hash, has come.
func (c Client) Rollout(ctx context.Context, revision string) (Rollout, error) {
	return call[Rollout](ctx, c, http.MethodGet, "revisions/"+url.PathEscape(revision), "", nil)
}

// State reads or repairs the state of a stack.
func (c Client) State(ctx context.Context, cluster, stack string, request StateRequest) (StateResult, error) {
	return post[StateResult](ctx, c, clusterRoute(cluster, "stacks/"+url.PathEscape(stack)+"/state"), request)
}

// Kubeconfig returns a short-lived one for a cluster that Windvane has built.
func (c Client) Kubeconfig(ctx context.Context, cluster string, request KubeconfigRequest) (Kubeconfig, error) {
	return post[Kubeconfig](ctx, c, clusterRoute(cluster, "kubeconfig"), request)
}

// Backup returns a sealed file for `windvane restore`.
func (c Client) Backup(ctx context.Context) ([]byte, error) {
	file, err := c.send(ctx, http.MethodPost, "backup", "", nil)
	if err == nil && !bytes.HasPrefix(file, []byte("age-encryption.org/")) {
		return nil, fmt.Errorf("what %s answered is no backup. Is it a proxy that wants a login?", c.Server)
	}
	return file, err
}

// History returns what has happened to a cluster, the newest first.
func (c Client) History(ctx context.Context, cluster string, query HistoryQuery) ([]HistoryEntry, error) {
	values := url.Values{"unit": {query.Unit}, "before": {strconv.Itoa(query.Before)}, "limit": {strconv.Itoa(query.Limit)}}
	return call[[]HistoryEntry](ctx, c, http.MethodGet, clusterRoute(cluster, "history?"+values.Encode()), "", nil)
}

// Logs returns the log of a unit, such as "app/shop", or with no name those of all
// of a cluster's. The oldest entry is first.
func (c Client) Logs(ctx context.Context, cluster, unit string) ([]LogEntry, error) {
	return call[[]LogEntry](ctx, c, http.MethodGet, clusterRoute(cluster, "logs?unit="+url.QueryEscape(unit)), "", nil)
}

// Plan plans a zip archive of a cluster repo, for one cluster or, with no name,
// for all.
func (c Client) Plan(ctx context.Context, archive io.Reader, cluster string) (Plan, error) {
	return call[Plan](ctx, c, http.MethodPost, "plan?cluster="+url.QueryEscape(cluster), "application/zip", archive)
}

func clusterRoute(cluster, rest string) string {
	return "clusters/" + url.PathEscape(cluster) + "/" + rest
}

func post[Answer, Body any](ctx context.Context, c Client, route string, body Body) (answer Answer, err error) {
	encoded, err := json.Marshal(body)
	if err != nil {
		return answer, err
	}
	return call[Answer](ctx, c, http.MethodPost, route, "application/json", bytes.NewReader(encoded))
}

func call[Answer any](ctx context.Context, c Client, method, route, contentType string, body io.Reader) (answer Answer, err error) {
	content, err := c.send(ctx, method, route, contentType, body)
	if err != nil {
		return answer, err
	}
	if err := json.Unmarshal(content, &answer); err != nil {
		return answer, fmt.Errorf("what %s answered is not Windvane's: %w. Is it a proxy that wants a login?", c.Server, err)
	}
	return answer, nil
}

func (c Client) send(ctx context.Context, method, route, contentType string, body io.Reader) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, strings.TrimSuffix(c.Server, "/")+"/api/v1/"+route, body)
	if err != nil {
		return nil, err
	}
	if body != nil {
		request.Header.Set("Content-Type", contentType)
	}
	if c.Token != "" {
		request.Header.Set("Authorization", "Bearer "+c.Token)
	}
	response, err := cmp.Or(c.HTTP, http.DefaultClient).Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		failure := &Error{Message: fmt.Sprintf("%s answered %s. Is it a Windvane daemon?", c.Server, response.Status), Status: response.StatusCode}
		if response.StatusCode == http.StatusBadRequest && request.URL.Scheme == "http" {
			failure.Message += " One with TLS answers so, unless its URL starts with https://"
		}
		_ = json.NewDecoder(response.Body).Decode(failure) // a proxy's answer leaves the message above
		return nil, failure
	}
	return io.ReadAll(response.Body)
}
