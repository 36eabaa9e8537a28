{{- if .Values.networkPolicy.enabled }}
{{- $name := include "triton.name" . }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $name }}-callers
spec:
  podSelector:
    matchLabels: {{- include "triton.front" . | nindent 6 }}
  ingress:
    - from: {{ toJson .Values.networkPolicy.from }}
      ports: [{ port: 8000 }, { port: 8001 }]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $name }}-server
spec:
  podSelector:
    matchLabels: {{- include "triton.server" . | nindent 6 }}
  ingress:
    - from: {{ toJson .Values.networkPolicy.metricsFrom }}
      ports: [{ port: 8002 }]
    {{- if .Values.proxy.enabled }}
    - from:
        - podSelector:
            matchLabels: {{- include "triton.proxy" . | nindent 14 }}
      ports: [{ port: 8000 }, { port: 8001 }]
    {{- end }}
{{- end }}
