# This chart is linted and rendered in CI. It is untested on a Kubernetes cluster.

image:
  repository: srdlq          # build it from configs/Dockerfile, and push it where the cluster can pull it
  tag: ""                    # default: the chart's appVersion
  pullPolicy: IfNotPresent
imagePullSecrets: []

# A second replica waits as standby.
replicas: 1

# srdlq.yaml; see docs/configuration.md. The chart sets state_dir and metrics.listen.
config:
  starrocks:
    addresses: ["kube-starrocks-fe-service:9030"]
    user: srdlq

# A Secret whose keys become the environment: SRDLQ_PASSWORD, and any that the config takes as "${NAME}".
envSecret: ""
# A Secret whose keys become files in /etc/srdlq/secrets, for certificates and the config's _file keys.
filesSecret: ""

# The spool keeps evidence through an outage of the store. It must be larger than limits.spool_size.
spool:
  size: 2Gi
  storageClass: ""

metrics:
  port: 9764
  scheme: HTTP               # HTTPS if config.metrics.web_config turns TLS on

resources:
  requests: {cpu: 100m, memory: 128Mi}
  limits: {memory: 512Mi}

podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
