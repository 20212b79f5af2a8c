# Only a source for the replacement: local-config keeps it out of the output.
apiVersion: v1
kind: ConfigMap
metadata:
  name: preface-base-url
  annotations: {config.kubernetes.io/local-config: "true"}
data:
  url: http://127.0.0.1:8484/v1
