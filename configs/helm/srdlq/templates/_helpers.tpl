{{- define "srdlq.name" -}}
{{- ternary .Release.Name (printf "%s-srdlq" .Release.Name) (contains "srdlq" .Release.Name) | trunc 52 | trimSuffix "-" -}}
{{- end -}}

{{- define "srdlq.selector" -}}
app.kubernetes.io/name: srdlq
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "srdlq.labels" -}}
{{ include "srdlq.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{- define "srdlq.config" -}}
{{- $fixed := dict "state_dir" "/var/lib/srdlq" "metrics" (dict "listen" (printf "0.0.0.0:%d" (int .Values.metrics.port))) -}}
{{- mergeOverwrite (deepCopy .Values.config) $fixed | toYaml -}}
{{- end -}}
