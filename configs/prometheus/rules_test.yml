# Run with: promtool test rules rules_test.yml
rule_files: [rules.yml]

tests:
  - name: a burst fires after the hold time and resolves; a trickle, an idle job, a muted one and old rejections do not
    interval: 1m
    input_series:
      - {series: 'srdlq_rows_read_total{job="s",db_name="d",load_job="burst"}', values: 0+1000x90}
      - {series: 'srdlq_rows_rejected_total{job="s",db_name="d",load_job="burst"}', values: 0+100x20 2000x69}
      - {series: 'srdlq_rows_read_total{job="s",db_name="d",load_job="trickle"}', values: 0+1x90}
      - {series: 'srdlq_rows_rejected_total{job="s",db_name="d",load_job="trickle"}', values: 0+1x90}
      - {series: 'srdlq_rows_read_total{job="s",db_name="d",load_job="idle"}', values: 9000x90}
      - {series: 'srdlq_rows_rejected_total{job="s",db_name="d",load_job="idle"}', values: 9000x90}
      - {series: 'srdlq_rows_read_total{job="s",db_name="d",load_job="muted"}', values: 0+1000x90}
      - {series: 'srdlq_rows_rejected_total{job="s",db_name="d",load_job="muted"}', values: 0+1000x90}
      - {series: 'srdlq_job_muted{job="s",db_name="d",load_job="muted"}', values: 1x90}
    alert_rule_test:
      - {eval_time: 4m, alertname: SrdlqRejectionRatio}
      - eval_time: 20m
        alertname: SrdlqRejectionRatio
        exp_alerts:
          - exp_labels: {job: s, db_name: d, load_job: burst, severity: critical}
            exp_annotations: {summary: 'd.burst: 10% of rows are being rejected.', command: srdlq check}
      - {eval_time: 40m, alertname: SrdlqRejectionRatio}
      - eval_time: 59m
        alertname: SrdlqRejectedRows
        exp_alerts:
          - exp_labels: {job: s, db_name: d, load_job: burst, severity: warning}
            exp_annotations: {summary: 'd.burst: about 2000 rows were rejected in the last hour.', command: srdlq check}
      - {eval_time: 85m, alertname: SrdlqRejectedRows}

  - name: a stall and a pause fire once across a takeover, and a pause by a person never
    interval: 1m
    input_series:
      - {series: 'srdlq_job_health{job="s",instance="a",db_name="d",load_job="x",health="stalled"}', values: 1x4 stale}
      - {series: 'srdlq_job_health{job="s",instance="b",db_name="d",load_job="x",health="stalled"}', values: _x4 1x6}
      - {series: 'srdlq_job_health{job="s",db_name="d",load_job="y",health="paused_offset"}', values: 1x10}
      - {series: 'srdlq_job_health{job="s",db_name="d",load_job="z",health="paused_offset"}', values: 0x10}
      - {series: 'srdlq_job_health{job="s",db_name="d",load_job="z",health="paused_by_person"}', values: 1x10}
    alert_rule_test:
      - eval_time: 5m
        alertname: SrdlqJobStalled
        exp_alerts:
          - exp_labels: {job: s, db_name: d, load_job: x, severity: critical}
            exp_annotations: {summary: 'd.x: running, but a partition does not move.', command: srdlq status}
      - eval_time: 5m
        alertname: SrdlqJobPaused
        exp_alerts:
          - exp_labels: {job: s, db_name: d, load_job: y, cause: paused_offset, severity: critical}
            exp_annotations: {summary: 'd.y: paused_offset.', command: srdlq status}

  - name: the agent's own rules are passed on once, unless Prometheus has its own
    interval: 1m
    input_series:
      - {series: 'srdlq_alerts_firing{job="s",instance="a",rule="rows_missing",severity="critical",db_name="d",load_job="x",cause="log_capped"}', values: 1x5}
      - {series: 'srdlq_alerts_firing{job="s",instance="b",rule="rows_missing",severity="critical",db_name="d",load_job="x",cause="log_capped"}', values: 1x5}
      - {series: 'srdlq_alerts_firing{job="s",rule="new_error_group",severity="warning",db_name="d",load_job="x"}', values: 2x5}
      - {series: 'srdlq_alerts_firing{job="s",rule="job_stalled",severity="critical",db_name="d",load_job="x"}', values: 1x5}
    alert_rule_test:
      - eval_time: 1m
        alertname: SrdlqRowsMissing
        exp_alerts:
          - exp_labels: {job: s, db_name: d, load_job: x, cause: log_capped, severity: critical}
            exp_annotations: {summary: 'd.x: rejected rows have no letters (log_capped).', command: srdlq coverage --since 24h}
      - eval_time: 1m
        alertname: SrdlqRuleFiring
        exp_alerts:
          - exp_labels: {job: s, db_name: d, load_job: x, rule: new_error_group, severity: warning}
            exp_annotations: {summary: Rule new_error_group fires for d.x., command: srdlq check}

  - name: agents that are gone or stuck fire, unless another works
    interval: 1m
    input_series:
      - {series: 'srdlq_build_info{job="gone",instance="a"}', values: 1x4 stale}
      - {series: 'srdlq_build_info{job="pair",instance="a"}', values: 1x4 stale}
      - {series: 'srdlq_build_info{job="pair",instance="b"}', values: 1x60}
      - {series: 'srdlq_cycle_duration_seconds_count{job="stuck",outcome="ok"}', values: 0+6x4 24x55}
      - {series: 'srdlq_cycle_duration_seconds_count{job="pair",outcome="ok"}', values: 0+6x60}
    alert_rule_test:
      - eval_time: 15m
        alertname: SrdlqAgentDown
        exp_alerts:
          - exp_labels: {job: gone, severity: critical}
            exp_annotations: {summary: 'No agent of gone answers, so nothing is being collected.', command: srdlq status}
      - eval_time: 45m
        alertname: SrdlqAgentStuck
        exp_alerts:
          - exp_labels: {job: stuck, severity: critical}
            exp_annotations: {summary: No agent of stuck has finished a cycle in 30 minutes., command: srdlq doctor}

  - name: an outage is not also a store alert
    interval: 1m
    input_series:
      - {series: 'srdlq_starrocks_up{job="cut"}', values: 0x30}
      - {series: 'srdlq_store_up{job="cut"}', values: 0x30}
      - {series: 'srdlq_starrocks_up{job="full"}', values: 1x30}
      - {series: 'srdlq_store_up{job="full"}', values: 0x30}
      - {series: 'srdlq_spool_full{job="full"}', values: 1x30}
      - {series: 'srdlq_notifications_total{job="full",receiver="slack",outcome="failed"}', values: 0+1x30}
      - {series: 'srdlq_notifications_total{job="full",receiver="slack",outcome="sent"}', values: 3x30}
      - {series: 'srdlq_notifications_total{job="full",receiver="flaky",outcome="failed"}', values: 0+1x30}
      - {series: 'srdlq_notifications_total{job="full",receiver="flaky",outcome="sent"}', values: 0+1x30}
    alert_rule_test:
      - eval_time: 5m
        alertname: SrdlqStarrocksUnreachable
        exp_alerts:
          - exp_labels: {job: cut, severity: critical}
            exp_annotations: {summary: No agent of cut can read all jobs and tasks from StarRocks., command: srdlq doctor}
      - eval_time: 5m
        alertname: SrdlqStoreUnwritable
        exp_alerts:
          - exp_labels: {job: full, severity: critical}
            exp_annotations: {summary: An agent of full cannot write its store. The evidence waits in its spool., command: srdlq doctor}
      - eval_time: 5m
        alertname: SrdlqSpoolFull
        exp_alerts:
          - exp_labels: {job: full, severity: critical}
            exp_annotations: {summary: 'The spool of an agent of full is full, so rejected rows can be lost.', command: srdlq doctor}
      - eval_time: 15m
        alertname: SrdlqReceiverFailing
        exp_alerts:
          - exp_labels: {job: full, receiver: slack, severity: warning}
            exp_annotations: {summary: Receiver slack of full takes no alerts., command: srdlq check --send-test}
