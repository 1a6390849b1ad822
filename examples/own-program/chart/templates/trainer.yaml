apiVersion: v1
kind: ServiceAccount
metadata: {name: trainer}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: trainer}
data:
  bucket: {{ .Values.bucket | quote }}
