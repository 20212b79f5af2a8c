{{- if and .Values.gateway.enabled (gt (int .Values.gateway.replicas) 1) }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "preface.metadata" . | nindent 2 }}
spec:
  maxUnavailable: {{ .Values.gateway.maxUnavailable }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "preface.selector" . | nindent 6 }}
{{- end }}
