# The base manifests for a region's workers. Each overlay in ../regions adds the namespace, the image and the
# ConfigMap `region`.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [workers.yaml, scaling.yaml]
replacements:
  - source: {kind: ConfigMap, name: region, fieldPath: data.REGION}
    targets:
      - select: {kind: StatefulSet}
        fieldPaths: [spec.template.spec.containers.0.args.2]
      - select: {kind: ScaledObject}
        fieldPaths: [spec.triggers.0.metadata.listName, spec.triggers.1.metadata.listName]
        options: {delimiter: ":", index: 2}
