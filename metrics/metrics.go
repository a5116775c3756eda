// Package metrics has Windvane's Prometheus collectors.
package metrics

import (
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// Metrics are those of one daemon. They are safe for concurrent use.
type Metrics struct {
	registry *prometheus.Registry
	fleet    atomic.Pointer[Fleet]

	runs       *prometheus.CounterVec
	duration   *prometheus.HistogramVec
	steps      *prometheus.CounterVec
	repairs    *prometheus.CounterVec
	sources    *prometheus.CounterVec
	git        *prometheus.CounterVec
	gitSuccess *prometheus.GaugeVec

	webhooks, forge, notifications *prometheus.CounterVec
}

// New returns the metrics of a daemon with a version.
func New(version string) *Metrics {
	registry := prometheus.NewRegistry()
	with := promauto.With(registry)
	m := &Metrics{
		registry: registry,
		runs: with.NewCounterVec(prometheus.CounterOpts{
			Name: "windvane_reconciles_total", Help: "Runs of a unit, by the phase that they ended in.",
		}, []string{"cluster", "kind", "phase"}),
		duration: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "windvane_reconcile_duration_seconds", Help: "How long a run of a unit took, with its wait for health.",
			Buckets: prometheus.ExponentialBuckets(0.01, 4, 10),
		}, []string{"kind"}),
		steps: with.NewCounterVec(prometheus.CounterOpts{
			Name: "windvane_steps_total", Help: "Steps that passed the gate and were begun.",
		}, []string{"cluster", "kind", "action"}),
		repairs: with.NewCounterVec(prometheus.CounterOpts{
			Name: "windvane_drift_repairs_total", Help: "Steps that restore what was already applied once.",
		}, []string{"cluster"}),
		sources: with.NewCounterVec(prometheus.CounterOpts{
			Name: "windvane_source_fetches_total", Help: "Fetches of charts, other repos and files, also from the cache.",
		}, []string{"kind", "result"}),
		git: with.NewCounterVec(prometheus.CounterOpts{
			Name: "windvane_git_operations_total", Help: "Fetches of the tracked branch and of followed refs, and pushes of the status branch.",
		}, []string{"operation", "result"}),
		gitSuccess: with.NewGaugeVec(prometheus.GaugeOpts{
			Name: "windvane_git_last_success_timestamp_seconds", Help: "When a fetch or a push last succeeded.",
		}, []string{"operation"}),
		webhooks: with.NewCounterVec(prometheus.CounterOpts{
			Name: "windvane_webhooks_total", Help: "Requests to /webhook, by whether they were accepted.",
		}, []string{"result"}),
		forge: with.NewCounterVec(prometheus.CounterOpts{
			Name: "windvane_forge_operations_total", Help: "Lists of pull requests, comments and commit statuses.",
		}, []string{"operation", "result"}),
		notifications: with.NewCounterVec(prometheus.CounterOpts{
			Name: "windvane_notifications_total", Help: "Tries at sending a notification.",
		}, []string{"receiver", "result"}),
	}
	with.NewGauge(prometheus.GaugeOpts{
		Name: "windvane_build_info", Help: "The version of Windvane.", ConstLabels: prometheus.Labels{"version": version},
	}).Set(1)
	m.fleet.Store(&Fleet{})
	registry.MustRegister(fleetCollector{&m.fleet}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return m
}

// Handler serves the metrics.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
}

// CountRun counts one run of a unit.
func (m *Metrics) CountRun(cluster, kind, phase string, took time.Duration) {
	m.runs.WithLabelValues(cluster, kind, phase).Inc()
	m.duration.WithLabelValues(kind).Observe(took.Seconds())
}

// CountStep counts one step.
func (m *Metrics) CountStep(cluster, kind, action string, repair bool) {
	m.steps.WithLabelValues(cluster, kind, action).Inc()
	if repairs := m.repairs.WithLabelValues(cluster); repair {
		repairs.Inc()
	}
}

// CountSource counts one fetch of a source.
func (m *Metrics) CountSource(kind string, err error) { countResult(m.sources, kind, err) }

func countResult(counter *prometheus.CounterVec, subject string, err error) {
	// Both series exist from the start, so that the first failure is an increase.
	failures, successes := counter.WithLabelValues(subject, "failure"), counter.WithLabelValues(subject, "success")
	if err != nil {
		failures.Inc()
	} else {
		successes.Inc()
	}
}

// CountGit counts a "fetch" or a "push".
func (m *Metrics) CountGit(operation string, err error) {
	if countResult(m.git, operation, err); err == nil {
		m.gitSuccess.WithLabelValues(operation).SetToCurrentTime()
	}
}

// CountWebhook counts one request, as "accepted", "unauthorized" or "unreadable".
func (m *Metrics) CountWebhook(result string) { m.webhooks.WithLabelValues(result).Inc() }

// CountForge counts a "list", a "comment" or a "status".
func (m *Metrics) CountForge(operation string, err error) { countResult(m.forge, operation, err) }

// CountNotification counts one try, at "slack" or at "webhook".
func (m *Metrics) CountNotification(receiver string, err error) {
	countResult(m.notifications, receiver, err)
}

// SetFleet replaces the series that say how things stand.
func (m *Metrics) SetFleet(fleet Fleet) { m.fleet.Store(&fleet) }
