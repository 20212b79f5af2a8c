{{- define "preface.name" -}}
{{ ternary .Release.Name (printf "%s-preface" .Release.Name) (contains "preface" .Release.Name) }}
{{- end }}

{{- define "preface.selector" -}}
app.kubernetes.io/name: preface
app.kubernetes.io/instance: {{ quote .Release.Name }}
{{- end }}

{{- define "preface.labels" -}}
{{ include "preface.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "preface.metadata" -}}
name: {{ include "preface.name" . }}
namespace: {{ quote .Release.Namespace }}
labels: {{- include "preface.labels" . | nindent 2 }}
{{- end }}

{{/* What the gateway's container and the injected one have in common. */}}
{{- define "preface.container" -}}
name: preface
image: {{ printf "%s:%s" .Values.image.repository .Values.image.tag | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
startupProbe:
  httpGet: {path: /readyz, port: preface-admin}
  periodSeconds: 1
  failureThreshold: 60
readinessProbe:
  httpGet: {path: /readyz, port: preface-admin}
livenessProbe:
  httpGet: {path: /healthz, port: preface-admin}
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  seccompProfile: {type: RuntimeDefault}
  capabilities: {drop: [ALL]}
volumeMounts:
  - {name: preface-config, mountPath: /etc/preface, readOnly: true}
  - {name: preface-data, mountPath: /data}
{{- end }}

{{/* Reads the gateway's config as far as the chart needs to, and gives it as JSON. */}}
{{- define "preface.config" -}}
{{- if not (trim .Values.gateway.config) }}
  {{- fail "the gateway has no config: pass --set-file gateway.config=preface.yaml, or set gateway.enabled=false" }}
{{- end }}
{{- $config := fromYaml .Values.gateway.config }}
{{- with $config.Error }}
  {{- fail (printf "gateway.config must be the text of preface.yaml, as --set-file gives it: %s" .) }}
{{- end }}
{{- toJson $config }}
{{- end }}
