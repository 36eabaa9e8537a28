# A plain Prometheus, with the labels that the Operator would give for the chart's ServiceMonitor.
apiVersion: v1
kind: ConfigMap
metadata:
  name: test-bench-prometheus
data:
  rules.yml: {{ (fromYaml .Values.rules).spec | default dict | toJson | toJson }}
  prometheus.yml: |
    global: { scrape_interval: 2s, evaluation_interval: 2s }
    rule_files: [rules.yml]
    scrape_configs:
      - job_name: triton
        kubernetes_sd_configs: [{ role: pod, namespaces: { names: [{{ quote .Release.Namespace }}] } }]
        relabel_configs:
          - source_labels: [__meta_kubernetes_pod_label_app_kubernetes_io_name, __meta_kubernetes_pod_container_port_name]
            regex: triton;metrics
            action: keep
          - { source_labels: [__meta_kubernetes_pod_label_app_kubernetes_io_instance], target_label: job, replacement: $1-pods }
          - { source_labels: [__meta_kubernetes_namespace], target_label: namespace }
          - { source_labels: [__meta_kubernetes_pod_name], target_label: pod }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: test-bench-prometheus
spec:
  selector:
    matchLabels: { app: test-bench-prometheus }
  template:
    metadata:
      labels: { app: test-bench-prometheus }
      annotations: { rules: {{ sha256sum .Values.rules | quote }} } # new rules make a new pod
    spec:
      serviceAccountName: test-bench-prometheus
      securityContext: { runAsUser: 65534 }
      containers:
        - name: prometheus
          image: {{ quote .Values.prometheusImage }}
          imagePullPolicy: IfNotPresent
          readinessProbe: { httpGet: { path: /-/ready, port: 9090 }, periodSeconds: 1 }
          volumeMounts: [{ name: config, mountPath: /etc/prometheus }]
      volumes: [{ name: config, configMap: { name: test-bench-prometheus } }]
---
apiVersion: v1
kind: Service
metadata:
  name: test-bench-prometheus
spec:
  selector: { app: test-bench-prometheus }
  ports: [{ port: 9090 }]
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: test-bench-prometheus
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: test-bench-prometheus
rules: [{ apiGroups: [""], resources: [pods], verbs: [get, list, watch] }]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: test-bench-prometheus
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: test-bench-prometheus }
subjects: [{ kind: ServiceAccount, name: test-bench-prometheus, namespace: {{ quote .Release.Namespace }} }]
