# It runs once for each release, and is given WINDVANE_OLD_VERSION and WINDVANE_NEW_VERSION.
apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
  annotations:
    windvane.dev/hook: pre-install, pre-upgrade
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: migrate
          image: example.com/shop-migrations:2
          envFrom:
            - {prefix: DATABASE_, secretRef: {name: shop}}
