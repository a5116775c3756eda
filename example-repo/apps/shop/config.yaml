apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
data:
  URL: https://${{ stacks.network.hostname }}
---
apiVersion: v1
kind: Secret
metadata:
  name: database
stringData:
  DATABASE_PASSWORD: ${{ secrets.shop.databasePassword }}
