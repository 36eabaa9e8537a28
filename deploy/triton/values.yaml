# Every setting of the chart. values.schema.json refuses any other, so a misspelling is an error.

image: nvcr.io/nvidia/tritonserver:26.07-py3 # or your own, from `./lab package`
imagePullPolicy: IfNotPresent
imagePullSecrets: [] # such as [{ name: my-registry }]

repository:
  path: /models # a folder in the container, or s3://BUCKET/PATH
  volume: {} # mounted there, such as { persistentVolumeClaim: { claimName: models } }
  subPath: "" # a folder within that volume
  secret: "" # a Secret with AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_DEFAULT_REGION

configName: "" # --model-config-name
extraArgs: [] # for tritonserver
env: {}
extraVolumes: []
extraVolumeMounts: [] # of those, or of `models`, which is repository.volume
serviceAccountName: "" # one of yours, such as for a cloud's role

# `none` loads every model at the start, and refuses loads and unloads. `explicit` allows them.
# In both, the control APIs need the header admin-key, whose value is in a Secret.
modelControl: none
adminKeySecret: "" # a Secret of yours, with the entry `key`. Default: a new one, NAME-admin.

replicas: 2
resources:
  requests: { cpu: 1, memory: 2Gi }
  limits: { cpu: 2, memory: 4Gi } # the thread counts follow this CPU limit, rounded up
gpus: 0 # for each replica
sharedMemory: 1Gi # /dev/shm. What is used of it counts against the memory limit.
nodeSelector: {}
tolerations: []

health:
  sendRequests: true # or else only /v2/health/ready, which leaves the counters alone and misses a dead model
  models: [] # those that get a real request. Default: all.
  requests: {} # MODEL: a request for /v2/models/MODEL/infer. Default: the image's, or a made-up one.
  startupSeconds: 600 # for the models to load
  timeoutSeconds: 5 # for each model to answer us, or anyone else
  periodSeconds: 10

drain:
  seconds: 10 # a pod that is to stop serves on for this long, until no new request is sent to it
  exitTimeoutSeconds: 30 # then its open requests get this long to finish

disruptionBudget:
  enabled: true
  maxUnavailable: 1

# Traefik chooses a replica for each call. Without it, a connection stays with one replica.
proxy:
  enabled: true
  image: traefik:v3.7.1
  replicas: 2
  resources:
    requests: { cpu: 100m, memory: 128Mi }
    limits: { memory: 512Mi }

service:
  type: ClusterIP
  sessionAffinity: None # with no proxy, ClientIP keeps each caller with one replica

# It needs prometheus-adapter, with the rule in files/prometheus-adapter.yaml.
autoscaling:
  enabled: false
  minReplicas: 2
  maxReplicas: 6
  queueMs: 50 # the mean time in Triton's queue to aim for

networkPolicy:
  enabled: true
  from: [{ podSelector: {} }] # who may call: by default, the pods of this namespace
  metricsFrom: [{ namespaceSelector: {} }] # who may scrape: by default, any pod

monitoring:
  enabled: false # a ServiceMonitor and the alerts, for the Prometheus Operator
  labels: {} # what your Prometheus selects them by, such as { release: prometheus }
  interval: 15s
  p95Ms: 1000 # the alert's latency objective
  for: 2m # how long it must be missed
  dashboard: false # a ConfigMap for Grafana's dashboard sidecar
