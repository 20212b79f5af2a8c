{{- if .Values.gateway.enabled }}
{{- $gateway := .Values.gateway }}
{{- $claim := and $gateway.persistence.enabled (not $gateway.postgres.secret) }}
{{- $drain := (include "preface.config" . | fromJson).drain | default "25s" | toString }}
apiVersion: v1
kind: ConfigMap
metadata:
  # Sidecars in this namespace read the one named preface, which may be the release's name too.
  name: {{ include "preface.name" . }}-gateway
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "preface.labels" . | nindent 4 }}
data: {{- merge (dict "preface.yaml" $gateway.config) $gateway.files | toYaml | nindent 2 }}
---
apiVersion: v1
kind: Service
metadata: {{- include "preface.metadata" . | nindent 2 }}
spec:
  selector: {{- include "preface.selector" . | nindent 4 }}
  ports:
    - {name: http, port: 8484, targetPort: proxy}
{{- if $claim }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {{- include "preface.metadata" . | nindent 2 }}
  annotations: {helm.sh/resource-policy: keep}
spec:
  accessModes: [ReadWriteOnce]
  {{- with $gateway.persistence.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: {storage: {{ quote $gateway.persistence.size }}}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "preface.metadata" . | nindent 2 }}
spec:
  replicas: {{ int $gateway.replicas }}
  strategy:
    {{- if $claim }}
    # The old pod must let go of the volume before the new one can have it.
    type: Recreate
    {{- else }}
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
    {{- end }}
  selector:
    matchLabels: {{- include "preface.selector" . | nindent 6 }}
  template:
    # There is no checksum of the config here: preface reloads it without a restart.
    metadata:
      labels: {{- include "preface.labels" . | nindent 8 }}
      annotations: {{ toJson $gateway.podAnnotations }}
    spec:
      # The sleep below, the config's drain, and time to save the ledger.
      terminationGracePeriodSeconds: {{ add 5 (toDate "2006Z07" "1970Z" | mustDateModify $drain | unixEpoch) 5 }}
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: {fsGroup: 65532, fsGroupChangePolicy: OnRootMismatch}
      imagePullSecrets: {{ toJson $gateway.imagePullSecrets }}
      nodeSelector: {{ toJson $gateway.nodeSelector }}
      tolerations: {{ toJson $gateway.tolerations }}
      affinity: {{ toJson $gateway.affinity }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "preface.selector" . | nindent 14 }}
      containers:
        - {{- include "preface.container" . | nindent 10 }}
          args: [serve, --config=/etc/preface/preface.yaml, --data=/data, "--listen=:8484", "--admin=:8485"]
          {{- with $gateway.secret }}
          envFrom:
            - secretRef: {name: {{ quote . }}}
          {{- end }}
          env:
            {{- range $name, $store := pick $gateway "postgres" "redis" }}
            {{- if $store.secret }}
            - name: PREFACE_{{ upper $name }}
              valueFrom:
                secretKeyRef: {name: {{ quote $store.secret }}, key: {{ quote $store.key }}}
            {{- end }}
            {{- end }}
          ports:
            - {name: proxy, containerPort: 8484}
            - {name: preface-admin, containerPort: 8485}
          lifecycle:
            # Keeps accepting until the Service has stopped sending requests here.
            preStop: {sleep: {seconds: 5}}
          resources: {{ toJson $gateway.resources }}
      volumes:
        - name: preface-config
          configMap: {name: {{ include "preface.name" . }}-gateway}
        - name: preface-data
          {{- if $claim }}
          persistentVolumeClaim: {claimName: {{ include "preface.name" . }}}
          {{- else }}
          emptyDir: {sizeLimit: 2Gi}
          {{- end }}
{{- end }}
