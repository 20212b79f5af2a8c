{{- if and .Values.podMonitor.enabled .Values.gateway.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "preface.name" . }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{ merge (include "preface.labels" . | fromYaml) .Values.podMonitor.labels | toJson }}
spec:
  selector:
    matchLabels: {{- include "preface.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - {port: preface-admin, interval: {{ .Values.podMonitor.interval }}}
{{- end }}
{{- if and .Values.podMonitor.enabled .Values.podMonitor.sidecars }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "preface.name" . }}-sidecars
  namespace: {{ quote .Release.Namespace }}
  labels: {{ merge (include "preface.labels" . | fromYaml) .Values.podMonitor.labels | toJson }}
spec:
  namespaceSelector: {any: true}
  selector:
    matchLabels: {preface/sidecar: "true"}
  podMetricsEndpoints:
    - {port: preface-admin, interval: {{ .Values.podMonitor.interval }}}
{{- end }}
