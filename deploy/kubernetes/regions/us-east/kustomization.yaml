apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: muster-us-east
components: [../../worker]
configMapGenerator:
  - name: region
    literals: [REGION=us-east, MUSTER_CONCURRENCY=8]
images:
  - {name: muster-worker, newName: example.com/you/muster-worker, newTag: latest}
