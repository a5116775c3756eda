apiVersion: windvane.dev/v1
kind: App
metadata:
  name: platform
spec:
  selector: {} # every cluster
  path: apps/platform # plain YAML
  namespace: shop-${{ cluster.name }}
---
apiVersion: windvane.dev/v1
kind: App
metadata:
  name: shop
spec:
  clusters: [staging, prod]
  path: apps/shop # a kustomization
  namespace: shop-${{ cluster.name }}
  dependsOn: [platform]
  version: 2.4.0
  images:
    example.com/shop: {tag: 2.4.0}
  # The demo's control plane has no nodes, so its pods never start.
  wait: false
  overrides:
    - selector: {tier: staging}
      spec:
        version: 2.5.0-rc1
        images:
          example.com/shop: {tag: 2.5.0-rc1}
