apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: muster-us-east
components: [../../worker]
configMapGenerator:
  - name: region
    literals: [REGION=us-east, MUSTER_CONCURRENCY=4]
# Give each build a tag of its own. Under an old tag, `kubectl apply` sees no change and replaces no pod.
images:
  - {name: muster-worker, newName: example.com/you/muster-worker, newTag: your-build}
