{{- if and .Values.gateway.enabled .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "preface.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "preface.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  # A rule with no peers would admit everyone, so it is left out.
  ingress:
    {{- with .Values.networkPolicy.proxyFrom }}
    - {ports: [{port: 8484}], from: {{ toJson . }}}
    {{- end }}
    {{- with .Values.networkPolicy.adminFrom }}
    - {ports: [{port: 8485}], from: {{ toJson . }}}
    {{- end }}
{{- end }}
