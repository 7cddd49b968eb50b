# KEDA reads the queues through the centre's gateway, as the region's own Redis user. ../make_secret.py writes these keys.
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata: {name: redis}
spec:
  secretTargetRef:
    - {parameter: address, name: muster, key: KEDA_REDIS_ADDRESS}
    - {parameter: username, name: muster, key: KEDA_REDIS_USERNAME}
    - {parameter: password, name: muster, key: KEDA_REDIS_PASSWORD}
    - {parameter: tls, name: muster, key: KEDA_REDIS_TLS}
    - {parameter: ca, name: muster, key: KEDA_REDIS_CA}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: worker}
spec:
  scaleTargetRef: {kind: StatefulSet, name: worker}
  # Do not set this to 0. A region without workers is sent no checks, so KEDA would never scale it up again.
  minReplicaCount: 1
  maxReplicaCount: 10
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        # An empty queue does not show how many workers are spare, so KEDA removes them slowly, one at a time.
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
