apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "triton.name" . }}-health
data:
  health.py: {{ .Files.Get "files/health.py" | toJson }}
  {{- range $model, $request := .Values.health.requests }}
  {{ print $model ".json" | quote }}: {{ toJson $request | toJson }}
  {{- end }}
