# Adds preface to every Deployment that is not labelled preface/sidecar: "false".
# The kustomization that uses it supplies a ConfigMap named preface: see ../example.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [base-url.yaml]
patches:
  - path: sidecar.yaml
    target: {kind: Deployment, labelSelector: preface/sidecar!=false}
# A patch would have to know the names of the app's containers.
replacements:
  - source: {kind: ConfigMap, name: preface-base-url, fieldPath: data.url}
    targets:
      - select: {kind: Deployment, labelSelector: preface/sidecar!=false}
        fieldPaths: ["spec.template.spec.containers.*.env.[name=OPENAI_BASE_URL].value"]
        options: {create: true}
