{{- if .Values.monitoring.dashboard }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "triton.name" . }}-dashboard
  labels: { grafana_dashboard: "1" }
data:
  triton.json: {{ .Files.Get "files/dashboard.json" | toJson }}
{{- end }}
