# Example rules for Prometheus, for a scrape job called millrace.
groups:
  - name: millrace
    rules:
      - alert: MillraceDown
        expr: up{job="millrace"} == 0
        for: 2m
        annotations: {summary: "millrace on {{ $labels.instance }} does not answer"}
      - alert: MillraceFlowStopped
        expr: millrace_flow_phase{phase="stopped"} == 1
        for: 1m
        annotations: {summary: "{{ $labels.flow }} has stopped; its log says why"}
      - alert: MillraceFlowKeepsRetrying
        expr: increase(millrace_retries_total[5m]) > 0
        for: 10m
        annotations: {summary: "{{ $labels.flow }} cannot reach its source or a sink"}
      - alert: MillraceFileFailed
        expr: increase(millrace_files_total{outcome="failed"}[1h]) > 0
        annotations: {summary: "A file of {{ $labels.flow }} has failed"}
      - alert: MillraceManyRejects
        expr: >
          sum by (flow) (increase(millrace_rejects_total[1h]))
          > 0.01 * sum by (flow) (increase(millrace_records_total[1h]))
        annotations: {summary: "{{ $labels.flow }} rejects over 1% of its records"}
      - alert: MillraceGroupRejected # Its records already count as delivered.
        expr: >
          sum by (flow) (increase(millrace_node_rejects_total[1h])) > 0
          unless sum by (flow) (increase(millrace_rejects_total[1h])) > 0
        annotations: {summary: "{{ $labels.flow }} has rejected a group or an aggregate"}
      - alert: MillraceFileWaitsLong
        expr: millrace_oldest_waiting_file_age_seconds > 3600
        annotations: {summary: "A file has waited for {{ $labels.flow }} for over an hour"}
      - alert: MillraceFileOverdue
        expr: millrace_expected_file_missing == 1
        annotations: {summary: "{{ $labels.flow }} has not had its {{ $labels.match }}"}
      - alert: MillraceSlowCommits
        expr: rate(millrace_commit_seconds_sum[10m]) / rate(millrace_commit_seconds_count[10m]) > 5
        for: 10m
        annotations: {summary: "Commits of {{ $labels.flow }} take over 5 seconds"}
