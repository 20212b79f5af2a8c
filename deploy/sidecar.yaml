# preface as a native sidecar (Kubernetes 1.29 or later). Set the two images,
# the upstream and the prompt; docs/deployment.md explains the rest.
apiVersion: v1
kind: ConfigMap
metadata:
  name: preface
data:
  preface.yaml: |
    upstream: https://api.openai.com
    prompt:
      role: You are Acme's support assistant. Never invent order data.
      tools: Look an order up before you answer. If a tool fails, say so.
      output: Answer in Markdown.
    # The data volume goes with the pod. Give PREFACE_POSTGRES before you turn this on.
    memory: {capture: "off"}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: app
spec:
  # Each pod has its own ledger. For more replicas, put PREFACE_POSTGRES in the Secret.
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/name: app}
  template:
    metadata:
      labels: {app.kubernetes.io/name: app}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8485"
    spec:
      # Shared: first the app stops, and then preface drains for up to 25 s.
      terminationGracePeriodSeconds: 60
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        - name: preface
          image: preface:dev
          # This makes it a sidecar: it starts before the app and stops after it.
          restartPolicy: Always
          args:
            - serve
            - --config=/etc/preface/preface.yaml
            - --data=/data
            # Only this pod reaches the proxy.
            - --listen=127.0.0.1:8484
            # The kubelet and Prometheus come by the pod's address.
            - --admin=:8485
          # Provider keys, PREFACE_POSTGRES, PREFACE_REDIS and PREFACE_ADMIN_TOKEN.
          envFrom:
            - secretRef: {name: preface, optional: true}
          ports:
            - {name: preface-admin, containerPort: 8485}
          startupProbe:
            httpGet: {path: /readyz, port: preface-admin}
            periodSeconds: 1
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /readyz, port: preface-admin}
          livenessProbe:
            httpGet: {path: /healthz, port: preface-admin}
          resources:
            requests: {cpu: 50m, memory: 128Mi}
            limits: {memory: 1Gi}
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            runAsGroup: 65532
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            seccompProfile: {type: RuntimeDefault}
            capabilities: {drop: [ALL]}
          volumeMounts:
            # A folder, since a file mounted with subPath never sees an update.
            - {name: preface-config, mountPath: /etc/preface, readOnly: true}
            - {name: preface-data, mountPath: /data}
      containers:
        - name: app
          image: your-app:dev
          env:
            # The app's API key is passed on, unless upstream.api_key_env names one in the Secret.
            - {name: OPENAI_BASE_URL, value: "http://127.0.0.1:8484/v1"}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
      volumes:
        - name: preface-config
          configMap: {name: preface}
        # Outlives a restart of the container, but not the pod. The limit leaves
        # room above ledger.max_size, since a pod that passes it is evicted.
        - name: preface-data
          emptyDir: {sizeLimit: 2Gi}
