# Alerting rules for a Prometheus that scrapes srdlq. docs/metrics.md describes them.
# Each expression drops the instance, so that an agent and its standby make one alert. Scrape each cluster's agents
# under a job name of their own.
groups:
  - name: srdlq-jobs
    rules:
      - alert: SrdlqRejectionRatio
        expr: |
          sum by (job, db_name, load_job) (increase(srdlq_rows_rejected_total[15m]))
            / (sum by (job, db_name, load_job) (increase(srdlq_rows_read_total[15m])) >= 100)
            >= 0.05
          unless on (job, db_name, load_job) srdlq_job_muted == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.db_name }}.{{ $labels.load_job }}: {{ $value | humanizePercentage }} of rows are being rejected.'
          command: srdlq check

      - alert: SrdlqRejectedRows
        expr: |
          sum by (job, db_name, load_job) (increase(srdlq_rows_rejected_total[1h])) >= 1000
          unless on (job, db_name, load_job) srdlq_job_muted == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.db_name }}.{{ $labels.load_job }}: about {{ $value | printf "%.0f" }} rows were rejected in the last hour.'
          command: srdlq check

      - alert: SrdlqJobStalled
        expr: |
          max by (job, db_name, load_job) (srdlq_job_health{health="stalled"}) == 1
          unless on (job, db_name, load_job) srdlq_job_muted == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.db_name }}.{{ $labels.load_job }}: running, but a partition does not move.'
          command: srdlq status

      - alert: SrdlqJobPaused
        expr: |
          max by (job, db_name, load_job, cause) (
            label_replace(srdlq_job_health{health=~"paused_.+", health!="paused_by_person"}, "cause", "$1", "health", "(.+)")
          ) == 1
          unless on (job, db_name, load_job) srdlq_job_muted == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.db_name }}.{{ $labels.load_job }}: {{ $labels.cause }}.'
          command: srdlq status

      # The next two pass on what only the store can tell, with the thresholds, hold times and mutes of the agent's config.
      - alert: SrdlqRowsMissing
        expr: max by (job, severity, db_name, load_job, cause) (srdlq_alerts_firing{rule="rows_missing"}) > 0
        annotations:
          summary: '{{ $labels.db_name }}.{{ $labels.load_job }}: rejected rows have no letters ({{ $labels.cause }}).'
          command: srdlq coverage --since 24h

      - alert: SrdlqRuleFiring
        expr: |
          max by (job, rule, severity, db_name, load_job, cause) (
            srdlq_alerts_firing{rule!~"rejection_ratio|rejected_rows|job_stalled|job_paused|rows_missing|starrocks_unreachable|store_unwritable|spool_full"}
          ) > 0
        annotations:
          summary: 'Rule {{ $labels.rule }} fires{{ with $labels.load_job }} for {{ $labels.db_name }}.{{ . }}{{ end }}.'
          command: srdlq check

  - name: srdlq-agent
    rules:
      # An agent that has left service discovery has no `up`, so this goes by having been seen in the last day.
      - alert: SrdlqAgentDown
        expr: count by (job) (last_over_time(srdlq_build_info[1d])) unless on (job) srdlq_build_info
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: 'No agent of {{ $labels.job }} answers, so nothing is being collected.'
          command: srdlq status

      - alert: SrdlqAgentStuck
        expr: sum by (job) (increase(srdlq_cycle_duration_seconds_count[30m])) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: 'No agent of {{ $labels.job }} has finished a cycle in 30 minutes.'
          command: srdlq doctor

      - alert: SrdlqStarrocksUnreachable
        expr: max by (job) (srdlq_starrocks_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: 'No agent of {{ $labels.job }} can read all jobs and tasks from StarRocks.'
          command: srdlq doctor

      - alert: SrdlqStoreUnwritable
        expr: max by (job) (srdlq_store_up == 0 and srdlq_starrocks_up == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: 'An agent of {{ $labels.job }} cannot write its store. The evidence waits in its spool.'
          command: srdlq doctor

      - alert: SrdlqSpoolFull
        expr: max by (job) (srdlq_spool_full) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: 'The spool of an agent of {{ $labels.job }} is full, so rejected rows can be lost.'
          command: srdlq doctor

      - alert: SrdlqReceiverFailing
        expr: |
          sum by (job, receiver) (increase(srdlq_notifications_total{outcome="failed"}[10m])) > 0
          unless sum by (job, receiver) (increase(srdlq_notifications_total{outcome="sent"}[10m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: 'Receiver {{ $labels.receiver }} of {{ $labels.job }} takes no alerts.'
          command: srdlq check --send-test
