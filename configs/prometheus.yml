global:
  scrape_interval: 5s

scrape_configs:
  - job_name: triton
    static_configs:
      - targets: ["triton:8002"]
