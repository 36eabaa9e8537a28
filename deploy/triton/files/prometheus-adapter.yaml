# Values for prometheus-adapter's own chart. They turn Triton's counters into the metric that the
# autoscaler reads: each pod's mean queue time over the last minute, in milliseconds.
# Set prometheus.url there too.
rules:
  custom:
    - seriesQuery: nv_inference_queue_duration_us{namespace!="",pod!=""}
      resources:
        overrides:
          namespace: { resource: namespace }
          pod: { resource: pod }
      name: { as: triton_queue_ms }
      # clamp_min makes an idle pod's 0 / 0 a 0.
      metricsQuery: |
        sum by (<<.GroupBy>>) (rate(nv_inference_queue_duration_us{<<.LabelMatchers>>}[1m])) / 1000
          / clamp_min(sum by (<<.GroupBy>>) (rate(nv_inference_request_success{<<.LabelMatchers>>}[1m])), 0.001)
