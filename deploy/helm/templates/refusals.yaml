{{- /* Values that would install cleanly and then lose data. */}}
{{- $gateway := .Values.gateway }}
{{- if and $gateway.enabled (not $gateway.postgres.secret) }}
  {{- if gt (int $gateway.replicas) 1 }}
    {{- fail "several replicas need PostgreSQL, or each would have its own memory: set gateway.postgres.secret, or gateway.replicas=1" }}
  {{- end }}
  {{- if not $gateway.persistence.enabled }}
    {{- $config := include "preface.config" . | fromJson }}
    {{- $top := $config.memory | default dict }}
    {{- $routes := $config.routes | default list }}
    {{- range concat (list $config) (ternary $routes (list $routes) (kindIs "slice" $routes)) }}
      {{- $memory := .memory | default dict }}
      {{- /* Helm reads a bare off as false. */}}
      {{- $capture := dig "capture" (dig "capture" "explicit" $top) $memory | toString }}
      {{- if or (not (has $capture (list "off" "false"))) $memory.extract }}
        {{- fail (printf "a reschedule would erase the memory that route %q keeps: set gateway.persistence.enabled=true or gateway.postgres.secret, or give the config memory.capture: off and no memory.extract" (.name | default "default")) }}
      {{- end }}
    {{- end }}
  {{- end }}
{{- end }}
