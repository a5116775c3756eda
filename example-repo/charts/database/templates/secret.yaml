{{- $live := lookup "v1" "Secret" .Release.Namespace .Release.Name }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}
data:
  ADMIN_PASSWORD: {{ required "set adminPassword" .Values.adminPassword | b64enc }}
  # Made once. After that, lookup finds it in the cluster.
  REPLICATION_KEY: {{ dig "data" "REPLICATION_KEY" (randAlphaNum 32 | b64enc) $live }}
