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
  name: database
spec:
  selector: {}
  chart: {path: charts/database}
  values:
    adminPassword: ${{ secrets.shop.databasePassword }}
  namespace: shop-${{ cluster.name }}
  dependsOn: [platform]
  credentials: database-users # a Secret with the password of each dependent
  isolate: true # its NetworkPolicy lets in its dependents
---
apiVersion: windvane.dev/v1
kind: App
metadata:
  name: shop
spec:
  clusters: [staging, prod]
  path: apps/shop # a kustomization
  namespace: shop-${{ cluster.name }}
  dependsOn:
    - {app: database, version: ">=15", credential: shop}
  version: 2.4.0
  images:
    example.com/shop: {tag: 2.4.0}
  rollback: true
  timeout: 1m
  defaults:
    resources:
      limits: {memory: 256Mi}
    automountServiceAccountToken: false
  overrides:
    - selector: {tier: staging}
      spec:
        version: 2.5.0-rc1
        images:
          example.com/shop: {tag: 2.5.0-rc1}
