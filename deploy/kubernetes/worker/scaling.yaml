apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata: {name: redis}
spec:
  secretTargetRef:
    - {parameter: address, name: muster, key: KEDA_REDIS_ADDRESS}
    - {parameter: username, name: muster, key: KEDA_REDIS_USERNAME}
    - {parameter: password, name: muster, key: KEDA_REDIS_PASSWORD}
    - {parameter: tls, name: muster, key: KEDA_REDIS_TLS}
    - {parameter: ca, name: muster-ca, key: ca.pem}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: worker}
spec:
  scaleTargetRef: {kind: StatefulSet, name: worker}
  # Never 0: a region without a worker is sent no batches, so its queue would not wake it.
  minReplicaCount: 1
  maxReplicaCount: 10
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        # The queue is empty whenever there are enough workers, so they are let go one at a time.
        scaleDown:
          stabilizationWindowSeconds: 3600
          policies: [{type: Pods, value: 1, periodSeconds: 1800}]
  triggers:
    - type: redis
      metadata: {listName: "muster:queue:REGION", listLength: "2"}
      authenticationRef: {name: redis}
    - type: redis
      metadata: {listName: "muster:priority:REGION", listLength: "2"}
      authenticationRef: {name: redis}
