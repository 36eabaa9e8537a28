# Made-up series, one value every 15 s. "0+30x20" is 0, and then 20 steps of 30.
rule_files: [alerts.yml]
evaluation_interval: 15s

tests:
  - name: a short burst wakes nobody, and a lasting queue does
    interval: 15s
    input_series:
      - series: nv_inference_pending_request_count{model="m"}
        values: 0 50 50 0 0 50+0x10
    alert_rule_test:
      - { eval_time: 30s, alertname: QueueIsLong, exp_alerts: [] }
      - { eval_time: 3m, alertname: QueueIsLong, exp_alerts: [{ exp_labels: { model: m } }] }

  - name: a crashed model is noticed, and one failure in a hundred is not
    interval: 15s
    input_series:
      - { series: 'nv_inference_request_success{model="crashed"}', values: 500+0x20 }
      - { series: 'nv_inference_request_failure{model="crashed", reason="BACKEND"}', values: 0+30x20 }
      - { series: 'nv_inference_request_success{model="healthy"}', values: 0+100x20 }
      - { series: 'nv_inference_request_failure{model="healthy", reason="BACKEND"}', values: 0+1x20 }
    alert_rule_test:
      - eval_time: 3m
        alertname: RequestsAreFailing
        exp_alerts: [{ exp_labels: { model: crashed } }]

  - name: a server that cannot be scraped is noticed
    interval: 15s
    input_series:
      - { series: 'up{job="triton"}', values: 1 1 0+0x10 }
    alert_rule_test:
      - { eval_time: 30s, alertname: TritonDown, exp_alerts: [] }
      - { eval_time: 2m, alertname: TritonDown, exp_alerts: [{ exp_labels: { job: triton } }] }

  - name: a p95 over 5 s is noticed; a slow p99, a short peak and an idle model are not
    interval: 15s
    input_series:
      - { series: 'nv_inference_request_summary_us{model="slow", quantile="0.95"}', values: 6000000+0x20 }
      - { series: 'nv_inference_request_summary_us{model="quick", quantile="0.95"}', values: 4000000+0x20 }
      - { series: 'nv_inference_request_summary_us{model="quick", quantile="0.99"}', values: 9000000+0x20 }
      - { series: 'nv_inference_request_summary_us{model="peak", quantile="0.95"}', values: 0+0x8 9000000+0x11 }
      - { series: 'nv_inference_request_summary_us{model="idle", quantile="0.95"}', values: NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN }
    alert_rule_test:
      - { eval_time: 3m, alertname: LatencyIsHigh, exp_alerts: [{ exp_labels: { model: slow } }] }
