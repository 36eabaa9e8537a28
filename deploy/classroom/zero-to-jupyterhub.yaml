# The course's seats, for the chart of Zero to JupyterHub (https://z2jh.jupyter.org), with your own
# logins. Install it beside a running class, whose volume, Triton and queue it uses.
# docs/cluster-class.md says how. They have run with that chart's source at commit 48ea50e, with
# the course's image in place of its own, and its metadata blocker off.

singleuser:
  image: { name: tritonlab-course, tag: latest } # the class's --image, here and below
  cmd: [tritonlab, class, singleuser]
  startTimeout: 600
  uid: 1000
  fsGid: 1000
  cpu: { guarantee: 1, limit: 2 }
  memory: { guarantee: 2.5G, limit: 3G }
  extraEnv:
    TRITON_URL: class-triton:8000
    TRITON_TURNS_URL: class-turns:8000
    TRITONLAB_TRACK: gpu # as the class's --track
    HF_HUB_OFFLINE: "1"
    OMP_NUM_THREADS: "2" # as the CPU limit
  storage:
    type: static
    static: { pvcName: class-files, subPath: "seats/{username}" }
    homeMountPath: /home/learner
    extraVolumes:
      shm: { name: shm, emptyDir: { medium: Memory, sizeLimit: 512Mi } }
    extraVolumeMounts:
      shm: { name: shm, mountPath: /dev/shm }
      weights: { name: home, subPath: weights, mountPath: /weights, readOnly: true }
  # Or else the kubelet would make the seat's folder, and it would belong to root.
  initContainers:
    - name: folder
      image: tritonlab-course:latest
      imagePullPolicy: IfNotPresent
      command: [mkdir, --parents, "/seats/{username}"]
      volumeMounts: [{ name: home, subPath: seats, mountPath: /seats }]
  extraPodConfig:
    shareProcessNamespace: true
    enableServiceLinks: false
  networkPolicy:
    egressAllowRules: { nonPrivateIPs: false }
    egress:
      - to: [{ podSelector: { matchLabels: { app.kubernetes.io/instance: class-triton } } }]
        ports: [{ port: 8000 }, { port: 8001 }]
      - to: [{ podSelector: { matchLabels: { tritonlab/part: turns } } }]
        ports: [{ port: 8000 }]

hub:
  shutdownOnLogout: true

cull: { enabled: true, timeout: 7200, every: 60 }
