apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
spec:
  replicas: ${{ vars.replicas }}
  template:
    spec:
      containers:
        - name: shop
          image: example.com/shop
          envFrom:
            - configMapRef: {name: settings}
            - {prefix: DATABASE_, secretRef: {name: shop}}
---
apiVersion: v1
kind: Service
metadata:
  name: shop
spec:
  ports:
    - {name: http, port: 80, targetPort: 8080}
