# A seat's pod, as KubeSpawner's settings. The hub adds the limits, which are in class.json.
apiVersion: v1
kind: ConfigMap
metadata:
  name: class-seat
data:
  kubespawner.yaml: |
    image: {{ quote .Values.class.image }}
    image_pull_policy: IfNotPresent
    image_pull_secrets: {{ toJson .Values.imagePullSecrets }}
    cmd: [tritonlab, class, singleuser]
    pod_name_template: "seat-{username}"
    component_label: class-seat
    extra_labels: { tritonlab/part: seat }
    cpu_guarantee: {{ .Values.seats.requests.cores }}
    mem_guarantee: {{ mulf .Values.seats.requests.memoryGb 1e9 | int64 }}
    node_selector: {{ toJson .Values.seats.nodeSelector }}
    tolerations: {{ toJson .Values.seats.tolerations }}
    automount_service_account_token: false
    pod_security_context: {{ include "class.podSecurity" . | fromJson | toJson }}
    container_security_context: {{ include "class.containerSecurity" . }}
    extra_pod_config:
      enableServiceLinks: false
      shareProcessNamespace: true # so that a first process collects what Triton's stubs leave
    volumes:
      - { name: files, persistentVolumeClaim: { claimName: class-files } }
      - { name: shm, emptyDir: { medium: Memory, sizeLimit: 512Mi } }
    volume_mounts:
      - { name: files, mountPath: /home/learner, subPath: "seats/{unescaped_username}" }
      - { name: files, mountPath: /weights, subPath: weights, readOnly: true }
      - { name: shm, mountPath: /dev/shm }
