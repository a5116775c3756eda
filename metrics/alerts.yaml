# Prometheus rules for Windvane. docs/metrics.md says what to do about each alert.
# Each job is one installation, and each of its instances a replica.
groups:
  - name: windvane-daemon
    rules:
      # A job is known by what it has exported. After a day, only the second half can tell.
      - alert: WindvaneDown
        expr: |
          max by (job) (last_over_time(windvane_build_info[1d])) unless on (job) windvane_build_info
          or on () absent(windvane_build_info)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica of Windvane can be scraped.
          description: Commits may not be applied, nor drift repaired. Check that the daemon runs, and that Prometheus can reach it.

      - alert: WindvaneRestarting
        expr: |
          max by (job) (
            changes(process_start_time_seconds[30m]) and on (job, instance) last_over_time(windvane_build_info[30m])
          ) > 3
        labels: {severity: warning}
        annotations:
          summary: Windvane keeps restarting.
          description: A replica has restarted {{ $value }} times in 30 minutes. Read the end of its last log, and check its memory limit.

      - alert: WindvaneClusterUnowned
        expr: |
          max by (job) (windvane_known_clusters)
          - (count by (job) (group by (job, cluster) (windvane_cluster_info)) or 0 * max by (job) (windvane_known_clusters))
          > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: No replica owns some of the clusters.
          description: "Clusters without an owner: {{ $value }}. Check that each replica is scraped, and can reach its Leases."

      - alert: WindvaneFetchFailing
        expr: max by (job) (windvane_outage{operation="fetch"}) == 1
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: Windvane cannot fetch the repo, or refuses its head.
          description: Clusters stay at the last commit. `windvane status` has the error.

      # A daemon that hangs reports no outage.
      - alert: WindvanePollStalled
        expr: |
          max by (job) (
            time() - (windvane_git_last_success_timestamp_seconds{operation="fetch"} or on (job, instance) process_start_time_seconds)
            > on (job, instance) (2 * windvane_poll_interval_seconds + 600)
            unless on (job, instance) windvane_outage{operation="fetch"} == 1
          )
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Windvane has stopped polling the repo.
          description: A replica has not fetched for {{ $value | humanizeDuration }}, and reports no error. Restart it.

      - alert: WindvaneStatusPushFailing
        expr: max by (job) (windvane_outage{operation="push"}) == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Windvane cannot push the status branch.
          description: The status in Git is out of date. `windvane status` has the error.

      - alert: WindvaneForgeFailing
        expr: max by (job) (windvane_outage{operation="forge"}) == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Windvane cannot use the forge's API.
          description: Pull requests get no plans, and reviews approve nothing. `windvane status` has the error.

      - alert: WindvaneNotificationsFailing
        expr: max by (job) (windvane_outage{operation="notify"}) == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Windvane cannot send notifications.
          description: Failures and holds go untold. `windvane status` has the error.

      # Anyone may send a bad request, so it counts only while no good one comes.
      - alert: WindvaneWebhooksRefused
        expr: |
          sum by (job) (increase(windvane_webhooks_total{result!="accepted"}[1h])) > 2
          unless sum by (job) (increase(windvane_webhooks_total{result="accepted"}[1h])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Windvane refuses every webhook.
          description: Commits wait for the next poll. Give the forge's webhook the daemon's WINDVANE_WEBHOOK_SECRET.

      - alert: WindvaneSourceFailing
        expr: max by (job) (windvane_failing_sources) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: A chart, repo or file cannot be fetched.
          description: "Sources that fail: {{ $value }}. Their apps stay at the last revision. The daemon's log names them."

      - alert: WindvaneRepoProblems
        expr: max by (job) (windvane_repo_problems) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The repo has faults.
          description: "Faults in the commit in use: {{ $value }}. `windvane validate` gives each with its file and line."

  - name: windvane-clusters
    rules:
      # While a cluster moves to another replica, or the daemon restarts, it has no series.
      # These records carry its last values over such a gap, for up to five minutes, so that
      # an alert neither resolves nor starts its `for` again. At other times they add no lag.
      - record: cluster:windvane_cluster_phase:max
        expr: |
          max by (job, cluster, phase) (
            windvane_cluster_phase or last_over_time(windvane_cluster_phase[5m]) unless on (job, cluster) windvane_cluster_info
          )
      - record: cluster:windvane_cluster_waiting:max
        expr: |
          max by (job, cluster) (
            windvane_cluster_waiting or last_over_time(windvane_cluster_waiting[5m]) unless on (job, cluster) windvane_cluster_info
          )
      - record: cluster:windvane_cluster_behind_since_timestamp_seconds:max
        expr: |
          max by (job, cluster) (
            windvane_cluster_behind_since_timestamp_seconds
            or last_over_time(windvane_cluster_behind_since_timestamp_seconds[5m]) unless on (job, cluster) windvane_cluster_info
          )
      - record: cluster:windvane_cluster_paused_since_timestamp_seconds:max
        expr: |
          max by (job, cluster) (
            windvane_cluster_paused_since_timestamp_seconds
            or last_over_time(windvane_cluster_paused_since_timestamp_seconds[5m]) unless on (job, cluster) windvane_cluster_info
          )
      # A new owner shows a failing app as Progressing until it has connected.
      - record: unit:windvane_unit_failed:max
        expr: |
          max by (job, cluster, kind, name) (
            windvane_unit_phase{phase="Failed"}
            or last_over_time(windvane_unit_phase{phase="Failed"}[5m]) and on (job, cluster, kind, name) windvane_unit_phase{phase="Progressing"}
            or last_over_time(windvane_unit_phase{phase="Failed"}[5m]) unless on (job, cluster) windvane_cluster_info
          )
      - record: unit:windvane_unit_held_since_timestamp_seconds:max
        expr: |
          max by (job, cluster, kind, name) (
            windvane_unit_held_since_timestamp_seconds
            or last_over_time(windvane_unit_held_since_timestamp_seconds[5m]) unless on (job, cluster) windvane_cluster_info
          )
      - record: unit:windvane_unit_paused_since_timestamp_seconds:max
        expr: |
          max by (job, cluster, kind, name) (
            windvane_unit_paused_since_timestamp_seconds
            or last_over_time(windvane_unit_paused_since_timestamp_seconds[5m]) unless on (job, cluster) windvane_cluster_info
          )
      - record: unit:windvane_unit_drifted_objects:max
        expr: |
          max by (job, cluster, kind, name, state) (
            windvane_unit_drifted_objects
            or last_over_time(windvane_unit_drifted_objects[5m]) unless on (job, cluster) windvane_cluster_info
          )
      - record: node:windvane_node_phase:max
        expr: |
          max by (job, cluster, name, pool, role, phase) (
            windvane_node_phase or last_over_time(windvane_node_phase[5m]) unless on (job, cluster) windvane_cluster_info
          )

      - alert: WindvaneUnitFailed
        expr: unit:windvane_unit_failed:max == 1
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.kind }}{{ with $labels.name }}/{{ . }}{{ end }} fails on {{ $labels.cluster }}."
          description: It is tried again, and what depends on it waits. `windvane status {{ $labels.cluster }}` has the error.

      - alert: WindvaneClusterFailed
        expr: cluster:windvane_cluster_phase:max{phase="Failed"} == 1 unless on (job, cluster) unit:windvane_unit_failed:max
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.cluster }} fails, though none of its units does."
          description: Its definition has a fault, or its commit is refused. `windvane status {{ $labels.cluster }}` has the error.

      # The phase is dropped, so that a node's retries do not start the `for` again. A wait
      # for approval has an alert of its own.
      - alert: WindvaneNodeNotReady
        expr: |
          max without (phase) (
            node:windvane_node_phase:max{phase!="Ready"}
            unless (node:windvane_node_phase:max{phase="Waiting"} and on (job, cluster) unit:windvane_unit_held_since_timestamp_seconds:max{kind="machines"})
          )
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Node {{ $labels.name }} of {{ $labels.cluster }} has not been Ready for 30 minutes.
          description: "`windvane status {{ $labels.cluster }}` says why, and `windvane logs {{ $labels.cluster }} --machines` what was done to it."

      - alert: WindvaneCertificateExpiring
        expr: min by (job, cluster, name) (last_over_time(windvane_node_certificate_expiry_timestamp_seconds[5m])) - time() < 30 * 24 * 3600
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A certificate on {{ $labels.name }} of {{ $labels.cluster }} has under 30 days left.
          description: "`windvane status {{ $labels.cluster }}` says what keeps it from being renewed."

      - alert: WindvaneSnapshotOverdue
        expr: time() - max by (job, cluster) (last_over_time(windvane_cluster_snapshot_due_timestamp_seconds[5m])) > 3600
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The snapshot of {{ $labels.cluster }}'s etcd is over an hour late.
          description: "`windvane logs {{ $labels.cluster }} --machines` has the error."

      # The other phases, and the waits of promotion, explain themselves.
      - alert: WindvaneClusterStuck
        expr: |
          cluster:windvane_cluster_behind_since_timestamp_seconds:max
          and on (job, cluster) cluster:windvane_cluster_phase:max{phase=~"Progressing|Waiting"} == 1
          unless on (job, cluster) cluster:windvane_cluster_waiting:max == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.cluster }} has been applying a commit for over an hour."
          description: Nothing has failed, and no soak or window keeps it. `windvane status {{ $labels.cluster }}` says what it waits for.

      - alert: WindvaneClusterFarBehind
        expr: time() - cluster:windvane_cluster_behind_since_timestamp_seconds:max > 7 * 24 * 3600
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.cluster }} has not been at its newest commit for over a week."
          description: "`windvane status {{ $labels.cluster }}` says what keeps it."

      - alert: WindvanePlanHeld
        expr: time() - unit:windvane_unit_held_since_timestamp_seconds:max > 4 * 3600
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }}{{ with $labels.name }}/{{ . }}{{ end }} on {{ $labels.cluster }} has awaited approval for {{ $value | humanizeDuration }}."
          description: "`windvane status {{ $labels.cluster }}` shows the steps. Approve them, or revert the commit."

      - alert: WindvanePauseForgotten
        expr: |
          time() - (cluster:windvane_cluster_paused_since_timestamp_seconds:max or unit:windvane_unit_paused_since_timestamp_seconds:max)
          > 24 * 3600
        labels: {severity: warning}
        annotations:
          summary: "{{ with $labels.name }}app/{{ . }} on {{ end }}{{ $labels.cluster }} has been paused for {{ $value | humanizeDuration }}."
          description: "It gets no commits and no repairs until `windvane resume {{ $labels.cluster }}{{ with $labels.name }} --app {{ . }}{{ end }}`."

      - alert: WindvaneDriftUnrepaired
        expr: sum by (job, cluster, kind, name) (unit:windvane_unit_drifted_objects:max{state!="Fought"}) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: app/{{ $labels.name }} on {{ $labels.cluster }} has objects that are left as they are.
          description: "Objects that are paused, or only reported: {{ $value }}. `windvane status {{ $labels.cluster }}` names them."

      # Each repair ends the state until the other side strikes again. The `for` is longer
      # than the range, so one short fight does not fire.
      - alert: WindvaneDriftFought
        expr: max_over_time(unit:windvane_unit_drifted_objects:max{state="Fought"}[10m]) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Something keeps undoing the repair of app/{{ $labels.name }} on {{ $labels.cluster }}.
          description: "`windvane status {{ $labels.cluster }}` names the other manager. Stop it, or list the field in windvane.dev/ignore."

      - alert: WindvaneClusterOrphaned
        expr: cluster:windvane_cluster_phase:max{phase="Orphaned"} == 1
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.cluster }} has left the repo, and keeps running."
          description: "Bring its Cluster back: as it was to keep it, or with `destroy: true` to tear it down."
