// Package metrics has Windvane's Prometheus collectors. Beside it are the Grafana
// dashboards and the alert rules that read them.
package metrics

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// Metrics are those of one daemon. They are safe for concurrent use.
//
// No label is named job, instance, namespace, pod, container, service or
// endpoint: scrapers attach those themselves.
type Metrics struct {
	registry *prometheus.Registry
	fleet    *fleetCollector

	git, sources, forge, notifications attempts
	gitSuccess                         *prometheus.GaugeVec
	webhooks                           *prometheus.CounterVec
}

// New returns the metrics of a daemon with a version. Each counter starts at
// zero, because increase() does not see the event that makes a series.
func New(version string) *Metrics {
	registry := prometheus.NewRegistry()
	with := promauto.With(registry)
	m := &Metrics{
		registry: registry,
		fleet:    &fleetCollector{tallies: map[string]*tally{}},
		git: newAttempts(with, "windvane_git_operations_total", "Fetches of the tracked branch and of followed refs, and pushes of the status branch.",
			"operation", "fetch", "push"),
		sources: newAttempts(with, "windvane_source_fetches_total", "Fetches of charts, other repos and files, also from the cache.",
			"kind", "chart", "git", "file"),
		forge: newAttempts(with, "windvane_forge_operations_total", "Lists of pull requests, comments and commit statuses.",
			"operation", "list", "comment", "status"),
		notifications: newAttempts(with, "windvane_notifications_total", "Tries at sending a notification.",
			"receiver", "slack", "webhook"),
		gitSuccess: with.NewGaugeVec(prometheus.GaugeOpts{
			Name: "windvane_git_last_success_timestamp_seconds", Help: "When a fetch or a push last succeeded.",
		}, []string{"operation"}),
		webhooks: with.NewCounterVec(prometheus.CounterOpts{
			Name: "windvane_webhooks_total", Help: "Requests to /webhook, by whether they were accepted.",
		}, []string{"result"}),
	}
	for _, result := range []string{"accepted", "unauthorized", "unreadable"} {
		m.webhooks.WithLabelValues(result)
	}
	with.NewGauge(prometheus.GaugeOpts{
		Name: "windvane_build_info", Help: "The version of Windvane.", ConstLabels: prometheus.Labels{"version": version},
	}).Set(1)
	registry.MustRegister(m.fleet, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return m
}

// attempts counts by a subject, and by whether they succeeded.
type attempts struct{ counter *prometheus.CounterVec }

func newAttempts(with promauto.Factory, name, help, label string, subjects ...string) attempts {
	counter := with.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{label, "result"})
	for _, subject := range subjects {
		counter.WithLabelValues(subject, "success")
		counter.WithLabelValues(subject, "failure")
	}
	return attempts{counter}
}

func (a attempts) count(subject string, err error) {
	result := "success"
	if err != nil {
		result = "failure"
	}
	a.counter.WithLabelValues(subject, result).Inc()
}

// mostScrapes bounds those that are answered at once: they need no token, and each
// builds every series.
const mostScrapes = 16

// Handler serves the metrics.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{MaxRequestsInFlight: mostScrapes})
}

// CountSource counts one fetch of a "chart", a "git" repo or a "file".
func (m *Metrics) CountSource(kind string, err error) { m.sources.count(kind, err) }

// CountGit counts a "fetch" or a "push".
func (m *Metrics) CountGit(operation string, err error) {
	if m.git.count(operation, err); err == nil {
		m.gitSuccess.WithLabelValues(operation).SetToCurrentTime()
	}
}

// CountWebhook counts one request, as "accepted", "unauthorized" or "unreadable".
func (m *Metrics) CountWebhook(result string) { m.webhooks.WithLabelValues(result).Inc() }

// CountForge counts a "list", a "comment" or a "status".
func (m *Metrics) CountForge(operation string, err error) { m.forge.count(operation, err) }

// CountNotification counts one try, at "slack" or at "webhook".
func (m *Metrics) CountNotification(receiver string, err error) { m.notifications.count(receiver, err) }
