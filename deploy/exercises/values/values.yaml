# A report writer. Its model takes up to 4 minutes to load, and a request up to 45 seconds.
image: report-writer:7
replica: 3

health:
  startupSeconds: 120
  timeoutSeconds: 60

drain:
  seconds: 0
  exitTimeoutSeconds: 30

proxy:
  enabled: false
