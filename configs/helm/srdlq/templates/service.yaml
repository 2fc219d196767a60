apiVersion: v1
kind: Service
metadata:
  name: {{ include "srdlq.name" . }}
  labels: {{- include "srdlq.labels" . | nindent 4 }}
spec:
  clusterIP: None
  selector: {{- include "srdlq.selector" . | nindent 4 }}
  ports:
    - {name: metrics, port: {{ .Values.metrics.port }}, targetPort: metrics}
