# srdlq's settings. Every key is optional: the values that are not commented out are the defaults.
# docs/configuration.md describes each.

starrocks:
  addresses: ["127.0.0.1:9030"]          # the FEs' MySQL ports, tried in turn
  # http_addresses: ["127.0.0.1:8030"]   # for Stream Load; default: the same hosts, port 8030
  user: root                             # configs/grants.sql sets up a user with less power
  # password: "${STARROCKS_PASSWORD}"    # or SRDLQ_PASSWORD in the environment, or:
  # password_file: /run/secrets/starrocks
  ldap: false                            # true sends the password as it is, so use TLS with it
  timeout: 30s                           # for each query, load and log
  tls:
    # enabled: true                      # any other key here also turns it on
    # ca_file: ca.pem                    # default: the system's certificates
    # cert_file: client.pem
    # key_file: client.key
    # server_name: fe.example.com
    # insecure_skip_verify: false
  # Where BEs call themselves by names that only resolve inside Kubernetes:
  # host_rewrites:
  #   - from: "*.svc.cluster.local"
  #     to: "{name}.starrocks.example.com"

schedule: "@every 10s"                   # or a cron expression, such as "*/5 * * * *"
# state_dir: /var/lib/srdlq              # the spool; default: under ~/.local/state/srdlq

jobs:                                    # database.job, where * is any text
  include: ["*.*"]
  exclude: []

store:
  database: dlq
  # replication_num: 3                   # default: the cluster's, or 1 if it has too few BEs
  write_by: auto                         # auto, stream_load or insert

collect:
  log_retention: 48h                     # the BEs' load_error_log_reserve_hours
  concurrency: 8                         # error logs fetched at a time
  other_loads: false                     # also Stream Load, Broker Load and INSERT
  lease: 2m                              # how long a standby waits for an agent that died

limits:                                  # what exceeds one is counted as a gap
  log_size: 128MiB
  entry_size: 16MiB
  spool_size: 1GiB

kafka:                                   # docs/kafka.md; read-only, with no consumer group
  recover: true                          # re-read the rows that StarRocks did not log
  budget:                                # for each job and hour; the overflow is a gap until `srdlq recover`
    letters: 2000000
    read: 16GiB                          # from Kafka
    trial: 1GiB                          # into scratch tables
  timeout: 30s                           # without progress
  # Brokers are the job's own. List a cluster if it needs TLS, a login or other addresses:
  # clusters:
  #   - brokers: ["kafka1:9092", "kafka2:9092"]   # as the jobs name them; * is any text
  #     addresses: ["kafka.example.com:9094"]     # dialed in their place
  #     tls: {ca_file: kafka-ca.pem}              # the same keys as starrocks.tls
  #     sasl:
  #       mechanism: SCRAM-SHA-512                # PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or OAUTHBEARER
  #       user: srdlq
  #       password_file: /run/secrets/kafka
  #       # For OAUTHBEARER, token: or token_file: or else, with the client as user and password:
  #       # token_url: https://login.example.com/token
  #       # scopes: [kafka]
  #       # extensions: {logicalCluster: lkc-1}
  #     registry: {url: "https://registry.example.com", user: srdlq, password: "${REGISTRY_PASSWORD}"}
  #     job_secrets:                              # for creating jobs: what SHOW masks
  #       - name: property.sasl.password
  #         value: "${JOB_PASSWORD}"              # or value_file: FILE

# StarRocks prints expressions without their parentheses. Trials and replays need those of such a job as typed:
# statements:
#   - job: shop.orders
#     columns: id, price, tax, cents = (price + tax) * 100
#     where: (price + tax) * 100 > 0
#   - job: shop.refunds                  # or the whole statement, from which unstick can also create the job again
#     create: CREATE ROUTINE LOAD ...    # or create_file: FILE

repair:                                  # docs/unstick.md; off unless jobs are named
  unstick:
    # jobs: ["shop.orders"]
    per_hour: 5                          # messages skipped, for each job
  resume:
    # jobs: ["shop.*"]
    per_hour: 5
  after: 1m

republish:                               # docs/republish.md; off unless topic is set
  # topic: "{topic}.dlq"                 # also {db}, {table} and {job}; keep the quotes
  # brokers: ["kafka1:9092"]             # default: each job's own
  headers: connect                       # connect, streams, spring or none
  value: payload                         # or envelope: JSON that holds the whole letter
  create_topic: true                     # when it is missing, with:
  # partitions: 3                        # default: the broker's
  # replication: 3                       # default: the broker's
  retention: 30d
  retry_after: 30s                       # how long a cluster or topic that failed is left alone

retention:                               # docs/tables.md has the rules
  settled: 7d                            # replayed, sent, discarded, erased and cleared letters
  # open: 90d                            # open and parked letters; default: they stay
  history: 30d                           # windows, tasks and runs; coverage keeps their sums

staging:                                 # docs/staging.md; `srdlq staging plan` prints a job's entry
  schedule: "@every 30s"
  batch_rows: 100000
  timeout: 2m                            # for each statement
  # jobs:
  #   - job: shop.orders_staging
  #     target: orders
  #     columns: "total = (price + tax) * quantity"
  #     where: "status <> 'test'"
  #     partitions: [p2026]
  #     order_by: updated_at             # for a Primary Key or Unique target
  #     timezone: Etc/UTC
  #     line: {format: json, jsonpaths: '["$.id"]', json_root: $.data}   # or {format: csv, separator: ",", trim_space: true}
  #     contracts:
  #       - {name: no_refunds, check: "total >= 0", action: block}       # or warn

alerts:                                  # docs/alerts.md lists the rules, which are all on
  interval: 1m                           # between evaluations
  group_wait: 90s                        # for other jobs to join a message
  repeat: 4h
  # labels: {cluster: prod}
  # rules:
  #   rejection_ratio: {ratio: 5%, min_rows: 1000, period: 15m, for: 5m, severity: critical}
  # overrides:
  #   - jobs: [shop.payments]
  #     rules:
  #       rejected_rows: {threshold: 1, for: 0s}
  # receivers:                           # with none, alerts only go to the log and the store
  #   - type: alertmanager               # alertmanager, webhook or slack
  #     name: main
  #     url: http://127.0.0.1:9093       # or url_file:
  #     authorization: "Bearer ${TOKEN}" # or authorization_file:
  #     min_severity: warning            # or critical
  #     tls: {ca_file: ca.pem}
  heartbeat:
    # url: "${HEARTBEAT_URL}"
    interval: 1m

metrics:
  # listen: "127.0.0.1:9764"             # the default, if that port is free; or off
  # web_config: web.yml                  # TLS and passwords, in Prometheus' format
  refresh: 1m                            # how often scrapes may query the store

web:                                     # a page for triage; see docs/web.md
  # listen: "127.0.0.1:9765"             # off unless set
  # web_config: web.yml                  # TLS and readers' passwords; needed beyond loopback
  # hosts: [dlq.example.com]             # the names that people reach it by
  # actions_password: "${WEB_ACTIONS}"   # or actions_password_file: without either, the page only reads

# redact:                                # a list of rules, for --redact; see docs/privacy.md
#   - jobs: ["shop.*"]                   # default: every job
#     columns: [email, phone]
#     paths: ["$.customer.address"]
#     patterns: ['\b\d{16}\b']
#     all: false                         # true hides the whole payload, key and headers
#     in_storage: false                  # true also applies the rule before storing, so no letter can be replayed

log:
  level: info                            # debug, info, warn or error
  format: auto                           # console on a terminal, otherwise json
