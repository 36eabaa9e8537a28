apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: class-files
  labels: { tritonlab/class: {{ quote .Values.class.id }} }
  annotations: { helm.sh/resource-policy: keep } # everyone's work outlives a `helm uninstall`
spec:
  accessModes: [{{ .Values.files.accessMode }}]
  {{- with .Values.files.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: { storage: {{ .Values.files.size }} }
