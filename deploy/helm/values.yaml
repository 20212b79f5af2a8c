# Build the image from a clone, and push it to your own registry.
image:
  repository: preface
  tag: dev
  pullPolicy: IfNotPresent

# One shared preface behind a Service.
gateway:
  enabled: true
  # More than one needs postgres.
  replicas: 1
  # Required: the text of preface.yaml, as in --set-file gateway.config=preface.yaml.
  # It is text because Helm would rewrite values such as off and 1.10.
  config: ""
  # More files for the same folder, such as templates: {system.j2: "..."}.
  files: {}
  # A Secret whose keys become variables: provider keys, clients' tokens, PREFACE_ADMIN_TOKEN.
  secret: ""
  # Secrets that hold the stores' URLs.
  postgres: {secret: "", key: url}
  redis: {secret: "", key: url}
  # The volume for the ledger and memory when there is no postgres. It outlives the release.
  persistence:
    enabled: true
    size: 5Gi
    storageClass: ""
  resources:
    requests: {cpu: 250m, memory: 256Mi}
    limits: {memory: 1Gi}
  # Applies with more than one replica.
  maxUnavailable: 1
  imagePullSecrets: []
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

# Who may reach the gateway, as NetworkPolicy peers. An empty list is nobody.
networkPolicy:
  enabled: true
  proxyFrom:
    - podSelector: {}
  adminFrom:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: monitoring}

# Adds the sidecar to new pods labelled preface/inject: "true". Enable it in one release only.
injection:
  enabled: false
  # Empty is every namespace.
  namespaceSelector: {}
  # Set in each of the pod's containers. Add another provider's variable, such as
  # ANTHROPIC_BASE_URL, only if the pods' configs route its requests and keys to that provider.
  env:
    OPENAI_BASE_URL: http://127.0.0.1:8484/v1
  # Added to the pod's grace period. Keep it above the configs' drain, 25 s by default.
  graceSeconds: 30
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 1Gi}

# Needs the Prometheus Operator.
podMonitor:
  enabled: false
  # Also scrape sidecars, injected or added by Kustomize, in every namespace.
  # Leave it on in one release only, or each is scraped twice.
  sidecars: true
  interval: 30s
  # What your Prometheus selects monitors by.
  labels: {}
