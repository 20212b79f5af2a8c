{{- if .Values.injection.enabled }}
{{- $api := "admissionregistration.k8s.io/v1" }}
{{- if not (.Capabilities.APIVersions.Has (print $api "/MutatingAdmissionPolicy")) }}
  {{- $api = "admissionregistration.k8s.io/v1beta1" }}
{{- end }}
{{- if not (.Capabilities.APIVersions.Has (print $api "/MutatingAdmissionPolicy")) }}
  {{- fail "injection needs MutatingAdmissionPolicy: Kubernetes 1.36, or 1.34 with that feature gate and admissionregistration.k8s.io/v1beta1 on. For helm template, add --api-versions admissionregistration.k8s.io/v1/MutatingAdmissionPolicy" }}
{{- end }}
{{- $name := printf "%s.%s" (include "preface.name" .) .Release.Namespace }}
{{- $sidecar := include "preface.sidecar" . | fromYaml }}
{{- $env := list }}
{{- range $name, $value := .Values.injection.env }}
  {{- $env = append $env (dict "name" $name "value" $value) }}
{{- end }}
apiVersion: {{ $api }}
kind: MutatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "preface.labels" . | nindent 4 }}
spec:
  # A labelled pod must not start without its prompt.
  failurePolicy: Fail
  reinvocationPolicy: Never
  matchConstraints:
    namespaceSelector: {{ toJson .Values.injection.namespaceSelector }}
    objectSelector:
      matchLabels: {preface/inject: "true"}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  matchConditions:
    - name: has-no-sidecar
      expression: '!object.spec.?initContainers.orValue([]).exists(c, c.name == "preface")'
  # JSON patches, because an apply configuration may not set atomic fields such as args.
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: |
          (has(object.spec.initContainers) ? [] : [JSONPatch{op: "add", path: "/spec/initContainers", value: []}]) +
          (has(object.spec.volumes) ? [] : [JSONPatch{op: "add", path: "/spec/volumes", value: []}]) + [
            JSONPatch{op: "add", path: "/spec/initContainers/-", value: {{ include "preface.cel" $sidecar.container }}},
            {{- range $sidecar.volumes }}
            JSONPatch{op: "add", path: "/spec/volumes/-", value: {{ include "preface.cel" . }}},
            {{- end }}
            JSONPatch{op: "add", path: "/metadata/labels/preface~1sidecar", value: "true"},
            JSONPatch{op: "add", path: "/spec/terminationGracePeriodSeconds",
              value: object.spec.terminationGracePeriodSeconds + {{ int .Values.injection.graceSeconds }}}
          ]
    # Ours replace any of the same name, and come first so that $(NAME) can refer to them.
    - patchType: JSONPatch
      jsonPatch:
        expression: |
          object.spec.containers.transformList(i, c, JSONPatch{op: "add", path: "/spec/containers/" + string(i) + "/env",
            value: {{ include "preface.cel" $env }} + c.?env.orValue([]).filter(e, !(e.name in {{ keys .Values.injection.env | sortAlpha | toJson }}))})
---
apiVersion: {{ $api }}
kind: MutatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels: {{- include "preface.labels" . | nindent 4 }}
spec:
  policyName: {{ $name }}
{{- end }}
