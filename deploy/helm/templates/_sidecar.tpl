{{/* The injected container and its volumes. {cel: ...} is an expression over the pod. */}}
{{- define "preface.sidecar" -}}
container:
  {{- include "preface.container" . | nindent 2 }}
  restartPolicy: Always
  args: [serve, --config=/etc/preface/preface.yaml, --data=/data, "--listen=127.0.0.1:8484", "--admin=:8485"]
  envFrom:
    - secretRef:
        name: {cel: 'object.metadata.?annotations[?"preface/secret"].orValue("preface")'}
        # A Secret that the pod asked for by name has to exist.
        optional: {cel: '!object.metadata.?annotations[?"preface/secret"].hasValue()'}
  ports:
    - {name: preface-admin, containerPort: 8485}
  resources: {{ toJson .Values.injection.resources }}
volumes:
  - name: preface-config
    configMap:
      name: {cel: 'object.metadata.?annotations[?"preface/config"].orValue("preface")'}
  - name: preface-data
    emptyDir: {sizeLimit: 2Gi}
{{- end }}

{{/* Writes a value as CEL, whose literals may mix types only through dyn. */}}
{{- define "preface.cel" -}}
{{- $parts := list -}}
{{- if kindIs "slice" . -}}
  {{- range . }}{{ $parts = append $parts (include "preface.cel" .) }}{{ end -}}
  dyn([{{ join ", " $parts }}])
{{- else if not (kindIs "map" .) -}}
  dyn({{ toJson . }})
{{- else if hasKey . "cel" -}}
  dyn({{ .cel }})
{{- else -}}
  {{- range $key, $value := . }}{{ $parts = append $parts (printf "%q: %s" $key (include "preface.cel" $value)) }}{{ end -}}
  dyn({ {{- join ", " $parts -}} })
{{- end -}}
{{- end }}
