# The container of ../../sidecar.yaml, which explains each setting.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    metadata:
      labels: {preface/sidecar: "true"}
    spec:
      terminationGracePeriodSeconds: 60
      initContainers:
        - name: preface
          image: preface:dev
          restartPolicy: Always
          args:
            - serve
            - --config=/etc/preface/preface.yaml
            - --data=/data
            - --listen=127.0.0.1:8484
            - --admin=:8485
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
            - {name: preface-config, mountPath: /etc/preface, readOnly: true}
            - {name: preface-data, mountPath: /data}
      volumes:
        - name: preface-config
          configMap: {name: preface}
        - name: preface-data
          emptyDir: {sizeLimit: 2Gi}
