# A pod with everything that the policy has to keep or replace.
apiVersion: v1
kind: Pod
metadata:
  name: busy
  labels: {preface/inject: "true"}
  annotations: {preface/config: prompts, preface/secret: keys}
spec:
  terminationGracePeriodSeconds: 90
  securityContext:
    runAsNonRoot: true
    seccompProfile: {type: RuntimeDefault}
  initContainers:
    - name: migrate
      image: your-app:dev
      securityContext: &restricted
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
  containers:
    - name: web
      image: your-app:dev
      securityContext: *restricted
      env:
        - {name: MODE, value: web}
        - {name: OPENAI_BASE_URL, valueFrom: {configMapKeyRef: {name: app, key: url}}}
        - {name: TOKEN, valueFrom: {secretKeyRef: {name: app, key: token}}}
    - name: worker
      image: your-app:dev
      securityContext: *restricted
  volumes:
    - {name: cache, emptyDir: {}}
