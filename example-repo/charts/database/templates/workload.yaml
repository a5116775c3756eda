apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ .Release.Name }}
spec:
  serviceName: {{ .Release.Name }}
  selector:
    matchLabels: {app.kubernetes.io/name: {{ .Release.Name }}}
  template:
    metadata:
      labels: {app.kubernetes.io/name: {{ .Release.Name }}}
    spec:
      containers:
        - name: database
          image: {{ .Values.image }}:{{ .Chart.Version }}
          envFrom:
            - secretRef: {name: {{ .Release.Name }}}
          volumeMounts:
            - {name: users, mountPath: /etc/database/users}
      volumes:
        - name: users
          secret: {secretName: {{ .Values.usersSecret }}}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
spec:
  selector: {app.kubernetes.io/name: {{ .Release.Name }}}
  ports:
    - port: 5432
