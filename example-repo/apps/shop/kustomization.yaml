apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
labels:
  - pairs: {app.kubernetes.io/name: shop}
    includeSelectors: true
resources:
  - config.yaml
  - migrate.yaml
  - workload.yaml
