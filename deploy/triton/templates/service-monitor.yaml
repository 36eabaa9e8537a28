{{- if .Values.monitoring.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "triton.name" . }}
  labels: {{ toJson .Values.monitoring.labels }}
spec:
  selector:
    matchLabels: {{- include "triton.server" . | nindent 6 }}
  endpoints:
    - { port: metrics, interval: {{ .Values.monitoring.interval }} }
{{- end }}
