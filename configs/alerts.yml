# Lesson 13 explains these. Test them with: promtool test rules configs/alerts_test.yml
groups:
  - name: triton
    rules:
      - alert: TritonDown
        expr: up{job="triton"} == 0
        for: 30s
      - alert: QueueIsLong
        expr: sum by (model) (nv_inference_pending_request_count) > 20
        for: 1m
      # This also catches a crashed model, whose health check still says that it is ready.
      - alert: RequestsAreFailing
        expr: |
          sum by (model) (rate(nv_inference_request_failure[1m]))
            > 0.05 * sum by (model) (rate(nv_inference_request_success[1m]))
        for: 1m
      # Triton reports percentiles only with --metrics-config summary_latencies=true.
      - alert: LatencyIsHigh
        expr: max by (model) (nv_inference_request_summary_us{quantile="0.95"}) / 1e6 > 5
        for: 2m
