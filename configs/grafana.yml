# Where the compose stack's Grafana gets its figures.
apiVersion: 1
datasources:
  - name: Prometheus
    type: prometheus
    access: proxy
    url: http://prometheus:9090
    isDefault: true
    jsonData: { timeInterval: 5s } # as often as prometheus.yml scrapes
