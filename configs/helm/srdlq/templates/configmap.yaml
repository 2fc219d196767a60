apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "srdlq.name" . }}
  labels: {{- include "srdlq.labels" . | nindent 4 }}
data:
  srdlq.yaml: |
    {{- include "srdlq.config" . | nindent 4 }}
