# For `promtool test rules`. Time starts at 0, so a negative timestamp is one before the test.
# A check of ALERTS names all that fires, and so also shows that nothing else does.
rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a healthy installation has no alert, not even a pending one
    interval: 1m
    input_series:
      - &running {series: 'windvane_build_info{job="a", instance="0"}', values: 1x130}
      - &prod {series: 'windvane_cluster_info{job="a", instance="0", cluster="prod"}', values: 1x130}
      - {series: 'process_start_time_seconds{job="a", instance="0"}', values: 0x130}
      - {series: 'windvane_poll_interval_seconds{job="a", instance="0"}', values: 60x130}
      - {series: 'windvane_git_last_success_timestamp_seconds{job="a", instance="0", operation="fetch"}', values: 0+60x130}
      - {series: 'windvane_outage{job="a", instance="0", operation="fetch"}', values: 0x130}
      - {series: 'windvane_outage{job="a", instance="0", operation="push"}', values: 0x130}
      - {series: 'windvane_outage{job="a", instance="0", operation="forge"}', values: 0x130}
      - {series: 'windvane_outage{job="a", instance="0", operation="notify"}', values: 0x130}
      - {series: 'windvane_known_clusters{job="a", instance="0"}', values: 1x130}
      - {series: 'windvane_repo_problems{job="a", instance="0"}', values: 0x130}
      - {series: 'windvane_failing_sources{job="a", instance="0"}', values: 0x130}
      - {series: 'windvane_webhooks_total{job="a", instance="0", result="unauthorized"}', values: 0x130}
      - {series: 'windvane_cluster_phase{job="a", instance="0", cluster="prod", phase="Ready"}', values: 1x130}
      - {series: 'windvane_cluster_phase{job="a", instance="0", cluster="prod", phase="Failed"}', values: 0x130}
      - {series: 'windvane_cluster_phase{job="a", instance="0", cluster="prod", phase="Orphaned"}', values: 0x130}
      - {series: 'windvane_unit_phase{job="a", instance="0", cluster="prod", kind="app", name="shop", phase="Ready"}', values: 1x130}
      - {series: 'windvane_node_phase{job="a", instance="0", cluster="prod", name="rack-1", pool="rack", role="worker", phase="Ready"}', values: 1x130}
    promql_expr_test:
      - {expr: 'last_over_time(ALERTS[130m])', eval_time: 130m, exp_samples: []}

  - name: an installation is down once its last replica is, whatever another installation does
    interval: 1m
    input_series:
      - *running
      - {series: 'windvane_build_info{job="b", instance="0"}', values: 1x4 stale}
      - {series: 'windvane_build_info{job="b", instance="1"}', values: 1x19 stale}
    promql_expr_test:
      - {expr: &firing 'sum without (alertstate) (ALERTS{alertstate="firing"})', eval_time: 24m, exp_samples: []}
      - {expr: *firing, eval_time: 25m, exp_samples: [{value: 1, labels: '{alertname="WindvaneDown", severity="critical", job="b"}'}]}

  - name: with no series at all, Windvane is down
    interval: 1m
    input_series: []
    promql_expr_test:
      - {expr: *firing, eval_time: 5m, exp_samples: [{value: 1, labels: '{alertname="WindvaneDown", severity="critical"}'}]}

  - name: restarts count for Windvane alone, even in a job that it shares
    interval: 1m
    input_series:
      - *running
      - {series: 'process_start_time_seconds{job="a", instance="0"}', values: 0x9 600x4 900x4 1200x4 1500x60}
      - {series: 'process_start_time_seconds{job="a", instance="another-program"}', values: 0+60x90}
    promql_expr_test:
      - {expr: *firing, eval_time: 24m, exp_samples: []}
      - {expr: *firing, eval_time: 45m, exp_samples: []}
    alert_rule_test:
      - alertname: WindvaneRestarting
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, job: a}
            exp_annotations:
              summary: Windvane keeps restarting.
              description: A replica has restarted 4 times in 30 minutes. Read the end of its last log, and check its memory limit.

  - name: a cluster with two owners does not hide one with none, and owning nothing counts too
    interval: 1m
    input_series:
      - *running
      - *prod
      - {series: 'windvane_known_clusters{job="a", instance="0"}', values: 2x60}
      - {series: 'windvane_known_clusters{job="a", instance="1"}', values: 2x60}
      - {series: 'windvane_cluster_info{job="a", instance="1", cluster="prod"}', values: 1x60}
      - {series: 'windvane_cluster_info{job="a", instance="1", cluster="staging"}', values: 1x9 stale _x19 1x30}
      - {series: 'windvane_known_clusters{job="b", instance="0"}', values: _x10 3x19 0x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 19m, exp_samples: []}
      - {expr: *firing, eval_time: 30m, exp_samples: []}
    alert_rule_test:
      - alertname: WindvaneClusterUnowned
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, job: a}
            exp_annotations:
              summary: No replica owns some of the clusters.
              description: "Clusters without an owner: 1. Check that each replica is scraped, and can reach its Leases."
          - exp_labels: {severity: critical, job: b}
            exp_annotations:
              summary: No replica owns some of the clusters.
              description: "Clusters without an owner: 3. Check that each replica is scraped, and can reach its Leases."

  - name: each outage has its own alert, on any replica, and a failing fetch is no stalled poll
    interval: 1m
    input_series:
      - *running
      - {series: 'windvane_outage{job="a", instance="1", operation="fetch"}', values: 0x70}
      - {series: 'windvane_outage{job="a", instance="0", operation="fetch"}', values: 1x64 0x5}
      - {series: 'windvane_git_last_success_timestamp_seconds{job="a", instance="0", operation="fetch"}', values: 0x64 3900x5}
      - {series: 'windvane_poll_interval_seconds{job="a", instance="0"}', values: 60x70}
      - {series: 'windvane_outage{job="a", instance="0", operation="push"}', values: 1x30 0x40}
      - {series: 'windvane_outage{job="a", instance="0", operation="notify"}', values: 0x9 1x30 0x30}
      - {series: 'windvane_repo_problems{job="a", instance="0"}', values: 0x9 2x30 0x30}
      - {series: 'windvane_failing_sources{job="a", instance="0"}', values: 1x64 0x5}
      # The forge passes from one replica to the other.
      - {series: 'windvane_outage{job="a", instance="0", operation="forge"}', values: 0x29 1x14 0x25}
      - {series: 'windvane_outage{job="a", instance="1", operation="forge"}', values: 0x44 1x19 0x5}
    promql_expr_test:
      - {expr: *firing, eval_time: 14m, exp_samples: []}
      - {expr: *firing, eval_time: 29m, exp_samples: [&fetch {value: 1, labels: '{alertname="WindvaneFetchFailing", severity="critical", job="a"}'}]}
      - {expr: *firing, eval_time: 30m, exp_samples: [*fetch, {value: 1, labels: '{alertname="WindvaneStatusPushFailing", severity="warning", job="a"}'}]}
      - expr: *firing
        eval_time: 40m
        exp_samples:
          - *fetch
          - {value: 1, labels: '{alertname="WindvaneNotificationsFailing", severity="warning", job="a"}'}
          - {value: 1, labels: '{alertname="WindvaneRepoProblems", severity="warning", job="a"}'}
      - expr: *firing
        eval_time: 60m
        exp_samples:
          - *fetch
          - {value: 1, labels: '{alertname="WindvaneForgeFailing", severity="warning", job="a"}'}
          - {value: 1, labels: '{alertname="WindvaneSourceFailing", severity="warning", job="a"}'}
      - {expr: *firing, eval_time: 65m, exp_samples: []}

  - name: a poll is late by its own interval, from the last fetch or else from the start
    interval: 1m
    input_series:
      - *running
      - {series: 'process_start_time_seconds{job="a", instance="0"}', values: 0x60}
      - {series: 'windvane_poll_interval_seconds{job="a", instance="0"}', values: 60x60}
      - {series: 'windvane_git_last_success_timestamp_seconds{job="a", instance="0", operation="fetch"}', values: 0+60x10 600x50}
      - {series: 'process_start_time_seconds{job="never", instance="0"}', values: 0x60}
      - {series: 'windvane_poll_interval_seconds{job="never", instance="0"}', values: 60x60}
      - {series: 'process_start_time_seconds{job="hourly", instance="0"}', values: 0x60}
      - {series: 'windvane_poll_interval_seconds{job="hourly", instance="0"}', values: 3600x60}
      - {series: 'process_start_time_seconds{job="another-program", instance="0"}', values: 0x60}
    promql_expr_test:
      - {expr: *firing, eval_time: 17m, exp_samples: []}
      - {expr: *firing, eval_time: 27m, exp_samples: [&never {value: 1, labels: '{alertname="WindvanePollStalled", severity="critical", job="never"}'}]}
      - {expr: *firing, eval_time: 59m, exp_samples: [*never, {value: 1, labels: '{alertname="WindvanePollStalled", severity="critical", job="a"}'}]}

  - name: refused webhooks matter only while none is accepted
    interval: 1m
    input_series:
      - *running
      - {series: 'windvane_webhooks_total{job="a", instance="0", result="unauthorized"}', values: 0+1x60}
      - {series: 'windvane_webhooks_total{job="a", instance="0", result="accepted"}', values: 0x60}
      - {series: 'windvane_webhooks_total{job="a", instance="1", result="accepted"}', values: 0x29 1x30}
      - {series: 'windvane_webhooks_total{job="one-stray", instance="0", result="unauthorized"}', values: 0 1x60}
    promql_expr_test:
      - {expr: *firing, eval_time: 29m, exp_samples: [{value: 1, labels: '{alertname="WindvaneWebhooksRefused", severity="warning", job="a"}'}]}
      - {expr: *firing, eval_time: 30m, exp_samples: []}

  - name: a failure is timed across two moves, stays firing through the second, and ends as soon as it is mended
    interval: 1m
    input_series:
      - *running
      - {series: 'windvane_cluster_info{job="a", instance="0", cluster="prod"}', values: 1x7 stale _x13 1x20}
      - {series: 'windvane_cluster_phase{job="a", instance="0", cluster="prod", phase="Failed"}', values: 1x7 stale _x13 1x7 0x12}
      - {series: 'windvane_unit_phase{job="a", instance="0", cluster="prod", kind="app", name="shop", phase="Failed"}', values: 1x7 stale _x13 1x7 stale}
      - {series: 'windvane_cluster_info{job="a", instance="1", cluster="prod"}', values: _x10 1x9 stale}
      - {series: 'windvane_cluster_phase{job="a", instance="1", cluster="prod", phase="Failed"}', values: _x10 0 1x8 stale}
      - {series: 'windvane_unit_phase{job="a", instance="1", cluster="prod", kind="app", name="shop", phase="Progressing"}', values: _x10 1 stale}
      - {series: 'windvane_unit_phase{job="a", instance="1", cluster="prod", kind="app", name="shop", phase="Failed"}', values: _x11 1x8 stale}
    promql_expr_test:
      - {expr: *firing, eval_time: 14m, exp_samples: []}
      - expr: *firing
        eval_time: 21m
        exp_samples: [&shop {value: 1, labels: '{alertname="WindvaneUnitFailed", severity="critical", job="a", cluster="prod", kind="app", name="shop"}'}]
      - {expr: *firing, eval_time: 29m, exp_samples: [*shop]}
      - {expr: *firing, eval_time: 30m, exp_samples: []}
    alert_rule_test:
      - alertname: WindvaneUnitFailed
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, job: a, cluster: prod, kind: app, name: shop}
            exp_annotations:
              summary: app/shop fails on prod.
              description: It is tried again, and what depends on it waits. `windvane status prod` has the error.

  - name: a cluster's own failure is told apart from that of a namesake's unit, and ends when the cluster goes
    interval: 1m
    input_series:
      - *running
      - {series: 'windvane_cluster_info{job="a", instance="0", cluster="prod"}', values: 1x19 stale}
      - {series: 'windvane_cluster_phase{job="a", instance="0", cluster="prod", phase="Failed"}', values: 1x19 stale}
      - {series: 'windvane_cluster_info{job="b", instance="0", cluster="prod"}', values: 1x19 stale}
      - {series: 'windvane_cluster_phase{job="b", instance="0", cluster="prod", phase="Failed"}', values: 1x19 stale}
      - {series: 'windvane_unit_phase{job="b", instance="0", cluster="prod", kind="connect", phase="Failed"}', values: 1x19 stale}
    promql_expr_test:
      - {expr: *firing, eval_time: 14m, exp_samples: []}
      - expr: *firing
        eval_time: 22m
        exp_samples:
          - {value: 1, labels: '{alertname="WindvaneClusterFailed", severity="critical", job="a", cluster="prod", phase="Failed"}'}
          - {value: 1, labels: '{alertname="WindvaneUnitFailed", severity="critical", job="b", cluster="prod", kind="connect"}'}
      - {expr: *firing, eval_time: 25m, exp_samples: []}

  - name: a node that is not Ready is timed across its phases and a restart, until it is Ready or gone
    interval: 1m
    input_series:
      - *running
      - {series: 'windvane_cluster_info{job="a", instance="0", cluster="prod"}', values: 1x19 stale _x2 1x30}
      - {series: 'windvane_node_phase{job="a", instance="0", cluster="prod", name="rack-1", pool="rack", role="worker", phase="Progressing"}', values: 1x9 stale}
      - {series: 'windvane_node_phase{job="a", instance="0", cluster="prod", name="rack-1", pool="rack", role="worker", phase="Failed"}', values: _x10 1x9 stale _x2 1x11 stale}
      - {series: 'windvane_node_phase{job="a", instance="0", cluster="prod", name="rack-1", pool="rack", role="worker", phase="Ready"}', values: _x35 1x15}
      - {series: 'windvane_node_phase{job="a", instance="0", cluster="prod", name="gone", pool="rack", role="worker", phase="Failed"}', values: 1x19 stale _x2 1x5 stale}
    promql_expr_test:
      - {expr: *firing, eval_time: 29m, exp_samples: []}
      - {expr: *firing, eval_time: 35m, exp_samples: []}
    alert_rule_test:
      - alertname: WindvaneNodeNotReady
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, job: a, cluster: prod, name: rack-1, pool: rack, role: worker}
            exp_annotations:
              summary: Node rack-1 of prod has not been Ready for 30 minutes.
              description: "`windvane status prod` says why, and `windvane logs prod --machines` what was done to it."

  - name: a certificate is not renewed, and a snapshot is not taken
    interval: 1m
    input_series:
      - *running
      - {series: 'windvane_node_certificate_expiry_timestamp_seconds{job="a", instance="0", cluster="prod", name="cp-1"}', values: 2595600x80}
      - {series: 'windvane_node_certificate_expiry_timestamp_seconds{job="a", instance="0", cluster="prod", name="cp-2"}', values: 2595600x64 31536000x15}
      - {series: 'windvane_cluster_snapshot_due_timestamp_seconds{job="a", instance="0", cluster="prod"}', values: 0x80}
      - {series: 'windvane_cluster_snapshot_due_timestamp_seconds{job="a", instance="0", cluster="edge"}', values: 0x64 25200x15}
    alert_rule_test:
      - {alertname: WindvaneCertificateExpiring, eval_time: 69m, exp_alerts: []}
      - {alertname: WindvaneSnapshotOverdue, eval_time: 69m, exp_alerts: []}
      - alertname: WindvaneCertificateExpiring
        eval_time: 75m
        exp_alerts:
          - exp_labels: {severity: warning, job: a, cluster: prod, name: cp-1}
            exp_annotations:
              summary: A certificate on cp-1 of prod has under 30 days left.
              description: "`windvane status prod` says what keeps it from being renewed."
      - alertname: WindvaneSnapshotOverdue
        eval_time: 75m
        exp_alerts:
          - exp_labels: {severity: warning, job: a, cluster: prod}
            exp_annotations:
              summary: The snapshot of prod's etcd is over an hour late.
              description: "`windvane logs prod --machines` has the error."

  - name: a hold excuses the nodes that wait, and no others
    interval: 1m
    input_series:
      - *running
      - *prod
      - {series: 'windvane_unit_held_since_timestamp_seconds{job="a", instance="0", cluster="prod", kind="machines"}', values: 0x39 stale}
      - {series: 'windvane_node_phase{job="a", instance="0", cluster="prod", name="rack-1", pool="rack", role="worker", phase="Waiting"}', values: 1x70}
      - {series: 'windvane_node_phase{job="a", instance="0", cluster="prod", name="rack-2", pool="rack", role="worker", phase="Failed"}', values: 1x70}
    promql_expr_test:
      - expr: *firing
        eval_time: 69m
        exp_samples: [&rack2 {value: 1, labels: '{alertname="WindvaneNodeNotReady", severity="warning", job="a", cluster="prod", name="rack-2", pool="rack", role="worker"}'}]
      - expr: *firing
        eval_time: 70m
        exp_samples: [*rack2, {value: 1, labels: '{alertname="WindvaneNodeNotReady", severity="warning", job="a", cluster="prod", name="rack-1", pool="rack", role="worker"}'}]

  - name: a cluster is stuck an hour after its soak ends, a move notwithstanding, and a paused one never is
    interval: 1m
    input_series:
      - *running
      - {series: 'windvane_cluster_info{job="a", instance="0", cluster="prod"}', values: 1x89 stale _x2 1x40}
      - {series: 'windvane_cluster_behind_since_timestamp_seconds{job="a", instance="0", cluster="prod"}', values: 0x89 stale _x2 0x40}
      - {series: 'windvane_cluster_phase{job="a", instance="0", cluster="prod", phase="Waiting"}', values: 1x89 stale _x2 1x40}
      - {series: 'windvane_cluster_waiting{job="a", instance="0", cluster="prod", reason="soak"}', values: 1x69 0x19 stale _x2 0x40}
      - {series: 'windvane_cluster_behind_since_timestamp_seconds{job="a", instance="0", cluster="paused"}', values: 0x130}
      - {series: 'windvane_cluster_phase{job="a", instance="0", cluster="paused", phase="Paused"}', values: 1x130}
      - {series: 'windvane_cluster_phase{job="a", instance="0", cluster="paused", phase="Waiting"}', values: 0x130}
    promql_expr_test:
      - {expr: *firing, eval_time: 129m, exp_samples: []}
      - {expr: *firing, eval_time: 130m, exp_samples: [{value: 1, labels: '{alertname="WindvaneClusterStuck", severity="warning", job="a", cluster="prod"}'}]}

  - name: a week behind is too long whatever the reason, and an orphan is told of after an hour
    interval: 1m
    input_series:
      - *running
      - *prod
      - {series: 'windvane_cluster_behind_since_timestamp_seconds{job="a", instance="0", cluster="prod"}', values: -604200x29 stale}
      - {series: 'windvane_cluster_waiting{job="a", instance="0", cluster="prod", reason="cluster"}', values: 1x29 0x30}
      - {series: 'windvane_cluster_phase{job="a", instance="0", cluster="old", phase="Orphaned"}', values: 1x60}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: []}
      - {expr: *firing, eval_time: 21m, exp_samples: [{value: 1, labels: '{alertname="WindvaneClusterFarBehind", severity="warning", job="a", cluster="prod"}'}]}
      - {expr: *firing, eval_time: 59m, exp_samples: []}
      - {expr: *firing, eval_time: 60m, exp_samples: [{value: 1, labels: '{alertname="WindvaneClusterOrphaned", severity="info", job="a", cluster="old", phase="Orphaned"}'}]}

  - name: holds and pauses fire by their age, last through a restart, and end at once
    interval: 1m
    input_series:
      - *running
      - {series: 'windvane_cluster_info{job="a", instance="0", cluster="prod"}', values: 1x14 stale _x2 1x20}
      - {series: 'windvane_unit_held_since_timestamp_seconds{job="a", instance="0", cluster="prod", kind="stack", name="net"}', values: -13800x14 stale _x2 -13800x6 stale}
      - {series: 'windvane_unit_paused_since_timestamp_seconds{job="a", instance="0", cluster="prod", kind="app", name="shop"}', values: -85800x14 stale _x2 -85800x6 stale}
      - {series: 'windvane_cluster_paused_since_timestamp_seconds{job="a", instance="0", cluster="prod"}', values: -85800x14 stale _x2 -85800x6 stale}
    promql_expr_test:
      - {expr: *firing, eval_time: 10m, exp_samples: []}
      - {expr: *firing, eval_time: 25m, exp_samples: []}
    alert_rule_test:
      - alertname: WindvanePlanHeld
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, job: a, cluster: prod, kind: stack, name: net}
            exp_annotations:
              summary: stack/net on prod has awaited approval for 4h 6m 0s.
              description: "`windvane status prod` shows the steps. Approve them, or revert the commit."
      - alertname: WindvanePauseForgotten
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, job: a, cluster: prod}
            exp_annotations:
              summary: prod has been paused for 1d 0h 6m 0s.
              description: It gets no commits and no repairs until `windvane resume prod`.
          - exp_labels: {severity: warning, job: a, cluster: prod, kind: app, name: shop}
            exp_annotations:
              summary: app/shop on prod has been paused for 1d 0h 6m 0s.
              description: It gets no commits and no repairs until `windvane resume prod --app shop`.

  - name: drift that stays fires after an hour, and a fight after half of one, even with truces
    interval: 1m
    input_series:
      - *running
      - *prod
      - {series: 'windvane_unit_drifted_objects{job="a", instance="0", cluster="prod", kind="app", name="blog", state="Drifted"}', values: 2x29 stale}
      - {series: 'windvane_unit_drifted_objects{job="a", instance="0", cluster="prod", kind="app", name="blog", state="Paused"}', values: _x30 2x40}
      - {series: 'windvane_unit_drifted_objects{job="a", instance="0", cluster="prod", kind="app", name="shop", state="Fought"}', values: 1x9 stale _x3 1x9 stale _x3 1x9 stale}
      - {series: 'windvane_unit_drifted_objects{job="a", instance="0", cluster="prod", kind="app", name="brief", state="Fought"}', values: 1x5 stale}
    promql_expr_test:
      - {expr: *firing, eval_time: 29m, exp_samples: []}
      - expr: *firing
        eval_time: 30m
        exp_samples: [{value: 1, labels: '{alertname="WindvaneDriftFought", severity="warning", job="a", cluster="prod", kind="app", name="shop", state="Fought"}'}]
      - {expr: *firing, eval_time: 59m, exp_samples: []}
      - expr: *firing
        eval_time: 60m
        exp_samples: [{value: 1, labels: '{alertname="WindvaneDriftUnrepaired", severity="warning", job="a", cluster="prod", kind="app", name="blog"}'}]
