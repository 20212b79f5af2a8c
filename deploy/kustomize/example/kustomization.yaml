apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [app.yaml]
components: [../component]
images:
  - {name: preface, newName: registry.example/preface, newTag: dev}
configMapGenerator:
  - name: preface
    files: [preface.yaml]
    # With a hash in its name, a new prompt would restart the pods instead of being reloaded.
    options: {disableNameSuffixHash: true}
