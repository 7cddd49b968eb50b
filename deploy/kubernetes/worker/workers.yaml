apiVersion: v1
kind: Service
metadata: {name: worker}
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: muster-worker}
  ports: [{name: metrics, port: 9100}]
---
# The workers are a StatefulSet so that a replacement pod finds the results that the old pod had not sent yet.
# KEDA sets the number of replicas.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: worker}
spec:
  serviceName: worker
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: muster-worker}
  template:
    metadata:
      labels: {app.kubernetes.io/name: muster-worker}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 90
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: muster-worker
          # The secret gives MUSTER_JOIN. With --region, the worker refuses a token for any region but the one that KEDA watches.
          args: [worker, --region, REGION]
          envFrom: [{secretRef: {name: muster}}, {configMapRef: {name: region}}]
          ports: [{name: metrics, containerPort: 9100}]
          startupProbe: {httpGet: {path: /healthz, port: metrics}, periodSeconds: 2, failureThreshold: 60}
          livenessProbe: {httpGet: {path: /healthz, port: metrics}, timeoutSeconds: 10}
          # There is no readiness probe. A pod of the wrong release is never ready, so it would block its own upgrade.
          resources:
            # There is no CPU limit, because time spent throttled would be counted in the servers' response times.
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 3Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: spool, mountPath: /var/lib/muster}
            - {name: ca, mountPath: /etc/muster, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        # Create this secret only if this region's checks should trust CA certificates of their own.
        - {name: ca, secret: {secretName: muster-ca, optional: true}}
        - {name: tmp, emptyDir: {}}
  volumeClaimTemplates:
    - metadata: {name: spool}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 2Gi}}
