apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: muster-eu-west
components: [../../worker]
configMapGenerator:
  - name: region
    literals: [REGION=eu-west, MUSTER_CONCURRENCY=8]
images:
  - {name: muster-worker, newName: example.com/you/muster-worker, newTag: latest}
