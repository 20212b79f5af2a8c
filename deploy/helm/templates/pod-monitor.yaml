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
  # One job for each app, since alerts go by job and route, and most routes are named default.
  jobLabel: app.kubernetes.io/name
  namespaceSelector: {any: true}
  selector:
    matchLabels: {preface/sidecar: "true"}
  podMetricsEndpoints:
    - {port: preface-admin, interval: {{ .Values.podMonitor.interval }}}
{{- end }}
