{{- if .Values.monitoring.enabled }}
{{- $ours := printf "namespace=%q, job=\"%s-pods\"" .Release.Namespace (include "triton.name" .) }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "triton.name" . }}
  labels: {{ toJson .Values.monitoring.labels }}
spec:
  groups:
    - name: triton
      rules:
        # Each replica reports its own p95. Percentiles cannot be averaged, so take the worst.
        - alert: LatencyIsHigh
          expr: |
            max by (namespace, job, model) (nv_inference_request_summary_us{ {{- $ours }}, quantile="0.95"})
              / 1000 > {{ .Values.monitoring.p95Ms }}
          for: {{ .Values.monitoring.for }}
        # A failure has no latency, so the first rule misses a model that fails everything.
        - alert: RequestsAreFailing
          expr: |
            sum by (namespace, job, model) (rate(nv_inference_request_failure{ {{- $ours }}}[1m]))
              > 0.05 * sum by (namespace, job, model) (rate(nv_inference_request_success{ {{- $ours }}}[1m]))
          for: {{ .Values.monitoring.for }}
        - alert: TritonDown
          expr: absent(up{ {{- $ours }}} == 1)
          for: {{ .Values.monitoring.for }}
{{- end }}
