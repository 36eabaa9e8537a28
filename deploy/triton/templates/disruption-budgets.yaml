{{- if .Values.disruptionBudget.enabled }}
{{- range $part := ternary (list "server" "proxy") (list "server") .Values.proxy.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "triton.name" $ }}-{{ $part }}
spec:
  maxUnavailable: {{ eq $part "server" | ternary $.Values.disruptionBudget.maxUnavailable 1 }}
  unhealthyPodEvictionPolicy: AlwaysAllow # a version that does not load must not block a node's drain
  selector:
    matchLabels: {{- include (print "triton." $part) $ | nindent 6 }}
{{- end }}
{{- end }}
