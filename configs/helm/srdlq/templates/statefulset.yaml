# A StatefulSet, so that a restarted pod finds its spool and takes its lease back without waiting.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ include "srdlq.name" . }}
  labels: {{- include "srdlq.labels" . | nindent 4 }}
spec:
  serviceName: {{ include "srdlq.name" . }}
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{- include "srdlq.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "srdlq.labels" . | nindent 8 }}
      annotations:
        checksum/config: {{ include "srdlq.config" . | sha256sum }}
        {{- with .Values.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: srdlq
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [run]
          env:
            - {name: SRDLQ_CONFIG, value: /etc/srdlq/config/srdlq.yaml}
          {{- with .Values.envSecret }}
          envFrom:
            - secretRef: {name: {{ . | quote }}}
          {{- end }}
          ports:
            - {name: metrics, containerPort: {{ .Values.metrics.port }}}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics, scheme: {{ .Values.metrics.scheme }}}
          readinessProbe:
            httpGet: {path: /readyz, port: metrics, scheme: {{ .Values.metrics.scheme }}}
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: spool, mountPath: /var/lib/srdlq}
            - {name: config, mountPath: /etc/srdlq/config, readOnly: true}
            {{- if .Values.filesSecret }}
            - {name: secrets, mountPath: /etc/srdlq/secrets, readOnly: true}
            {{- end }}
      volumes:
        - name: config
          configMap: {name: {{ include "srdlq.name" . }}}
        {{- with .Values.filesSecret }}
        - name: secrets
          secret: {secretName: {{ . | quote }}}
        {{- end }}
      imagePullSecrets: {{- toYaml .Values.imagePullSecrets | nindent 8 }}
      nodeSelector: {{- toYaml .Values.nodeSelector | nindent 8 }}
      tolerations: {{- toYaml .Values.tolerations | nindent 8 }}
      affinity: {{- toYaml .Values.affinity | nindent 8 }}
  volumeClaimTemplates:
    - metadata:
        name: spool
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.spool.storageClass }}
        storageClassName: {{ . | quote }}
        {{- end }}
        resources:
          requests: {storage: {{ .Values.spool.size }}}
