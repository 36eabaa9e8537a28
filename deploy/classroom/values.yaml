# What an instructor may set, in the file for `./lab class up --values`. That file may also have
# a section `triton`, for the chart deploy/triton. values.schema.json refuses any other setting.
# The file's limits are 50 kB and 20 levels, with no YAML aliases. `up` remembers its content.

# For a private registry, first create the namespace, and a pull secret in it.
imagePullSecrets: [] # such as [{ name: my-registry }]; for the shared Triton too

# One volume holds the weights and each seat's folder. A seat mounts only its own.
files:
  storageClass: "" # default: the cluster's. It must be one that many nodes can mount, such as NFS.
  accessMode: ReadWriteMany # on one node, as with kind, ReadWriteOnce will do
  size: 100Gi

seats:
  requests: { cores: 1, memoryGb: 2.5 } # what is set aside. --cores and --memory are the limits.
  nodeSelector: {}
  tolerations: []
  egress: [] # more NetworkPolicy rules. With none, a seat reaches only DNS and the class.

# The hub, the queue for load tests, and the desk, where the instructor's commands read the files.
hub:
  storageClass: "" # for its database: a disk, since SQLite is not safe on NFS
  serviceAnnotations: {} # for your cloud's load balancer
  requests: { cpu: 250m, memory: 512Mi }
  nodeSelector: {}
  tolerations: []

# `./lab class` sets these itself.
class:
  id: none
  image: tritonlab-course
  port: 8080
  public: false
  running: true
  desk: true
  turnSeconds: 180
