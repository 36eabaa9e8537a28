{{- $name := include "triton.name" . }}
{{- $health := .Values.health }}
{{- $repository := .Values.repository }}
{{- if and $repository.volume (hasPrefix "s3://" $repository.path) }}
{{- fail "repository.path is in S3, so repository.volume has no use. Leave one of them out." }}
{{- end }}
{{- /* With no names it asks all the models, however many: allow for ten. */}}
{{- $probeSeconds := add 5 (mul $health.timeoutSeconds (len $health.models | default 10)) }}
{{- $script := printf "exec: { command: %s }" (concat (list "python3" "/chart/health.py") $health.models | toJson) }}
{{- $probe := eq (toString $health.sendRequests) "false" | ternary "httpGet: { path: /v2/health/ready, port: http }" $script }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  labels: {{- include "triton.server" . | nindent 4 }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ .Values.replicas }}
  {{- end }}
  # An old pod goes only when a new one is ready, so a version that does not load replaces nothing.
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  progressDeadlineSeconds: {{ add $health.startupSeconds 600 }}
  selector:
    matchLabels: {{- include "triton.server" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "triton.server" . | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      {{- with .Values.serviceAccountName }}
      serviceAccountName: {{ quote . }}
      {{- end }}
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      {{- $gpuTaint := dict "key" "nvidia.com/gpu" "operator" "Exists" "effect" "NoSchedule" }}
      tolerations: {{ concat .Values.tolerations (ternary (list $gpuTaint) list (gt (int .Values.gpus) 0)) | default list | toJson }}
      topologySpreadConstraints: {{- include "triton.spread" (include "triton.server" .) | nindent 8 }}
      terminationGracePeriodSeconds: {{ add .Values.drain.seconds .Values.drain.exitTimeoutSeconds 5 }}
      containers:
        - name: triton
          image: {{ quote .Values.image }}
          imagePullPolicy: {{ .Values.imagePullPolicy }}
          args: # and no `command`, so that the entrypoint of NVIDIA's image sets up CUDA
            - tritonserver
            - {{ include "triton.literal" (print "--model-repository=" $repository.path) }}
            {{- with .Values.configName }}
            - --model-config-name={{ . }}
            {{- end }}
            - --model-control-mode={{ .Values.modelControl }}
            {{- if eq .Values.modelControl "explicit" }}
            - --load-model=*
            {{- end }}
            {{- range list "http-restricted-api" "grpc-restricted-protocol" }}
            - --{{ . }}=model-repository,shared-memory,logging,trace:admin-key=$(ADMIN_KEY)
            {{- end }}
            - --exit-timeout-secs={{ .Values.drain.exitTimeoutSeconds }}
            - --metrics-config=summary_latencies=true
            {{- if (.Values.resources.limits).cpu }}
            - --backend-config=onnxruntime,enable-global-threadpool=1
            - --backend-config=onnxruntime,intra_op_thread_count=$(OMP_NUM_THREADS)
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ include "triton.literal" . }}
            {{- end }}
          env:
            - name: ADMIN_KEY
              valueFrom:
                secretKeyRef: { name: {{ .Values.adminKeySecret | default (print $name "-admin") | quote }}, key: key }
            {{- if (.Values.resources.limits).cpu }}
            # Libraries count the node's cores, and would be throttled with a thread for each.
            {{- range list "OMP_NUM_THREADS" "MKL_NUM_THREADS" "OPENBLAS_NUM_THREADS" "RAYON_NUM_THREADS" }}
            {{- if not (hasKey $.Values.env .) }}
            - { name: {{ . }}, valueFrom: { resourceFieldRef: { resource: limits.cpu } } }
            {{- end }}
            {{- end }}
            {{- end }}
            {{- $usual := dict "HOME" "/tmp" "HEALTH_SECONDS" $health.timeoutSeconds }}
            {{- range $key, $value := mergeOverwrite $usual .Values.env }}
            - { name: {{ quote $key }}, value: {{ include "triton.literal" $value }} }
            {{- end }}
          {{- with $repository.secret }}
          envFrom: [{ secretRef: { name: {{ quote . }} } }]
          {{- end }}
          ports:
            - { name: http, containerPort: 8000 }
            - { name: grpc, containerPort: 8001 }
            - { name: metrics, containerPort: 8002 }
          {{- $resources := deepCopy .Values.resources }}
          {{- with .Values.gpus }}
          {{- $resources = mergeOverwrite $resources (dict "limits" (dict "nvidia.com/gpu" .)) }}
          {{- end }}
          resources: {{ toJson $resources }}
          securityContext: {{- include "triton.securityContext" . | nindent 12 }}
          # Have the models loaded? The other two probes wait for this one.
          startupProbe:
            httpGet: { path: /v2/health/ready, port: http }
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: {{ div $health.startupSeconds 2 }}
          # Do they answer? If not, the pod first gets no traffic, and then is restarted.
          readinessProbe:
            {{ $probe }}
            periodSeconds: {{ max 1 (div $health.periodSeconds 2) }}
            timeoutSeconds: {{ $probeSeconds }}
            failureThreshold: 2
          livenessProbe:
            {{ $probe }}
            periodSeconds: {{ $health.periodSeconds }}
            timeoutSeconds: {{ $probeSeconds }}
            failureThreshold: 3
            terminationGracePeriodSeconds: 3 # a dead model has nothing to finish
          {{- with .Values.drain.seconds }}
          lifecycle:
            preStop: { sleep: { seconds: {{ . }} } }
          {{- end }}
          volumeMounts:
            - { name: shm, mountPath: /dev/shm }
            - { name: tmp, mountPath: /tmp }
            - { name: health, mountPath: /chart }
            {{- if $repository.volume }}
            - { name: models, mountPath: {{ quote $repository.path }}, subPath: {{ quote $repository.subPath }}, readOnly: true }
            {{- end }}
            {{- range .Values.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        {{- range .Values.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
        - { name: shm, emptyDir: { medium: Memory, sizeLimit: {{ .Values.sharedMemory }} } }
        - { name: tmp, emptyDir: {} }
        - { name: health, configMap: { name: {{ $name }}-health } }
        {{- with $repository.volume }}
        - {{ merge (dict "name" "models") . | toJson }}
        {{- end }}
