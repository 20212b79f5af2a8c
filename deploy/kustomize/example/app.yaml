# Stands for a Deployment that you already have. It knows nothing of preface.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: app
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: app}
  template:
    metadata:
      labels: {app.kubernetes.io/name: app}
    spec:
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: app
          image: your-app:dev
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
