{{- if .Values.proxy.enabled }}
{{- $name := include "triton.name" . }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}-proxy
  labels: {{- include "triton.proxy" . | nindent 4 }}
spec:
  replicas: {{ .Values.proxy.replicas }}
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  selector:
    matchLabels: {{- include "triton.proxy" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "triton.proxy" . | nindent 8 }}
    spec:
      serviceAccountName: {{ $name }}-proxy
      enableServiceLinks: false
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      topologySpreadConstraints: {{- include "triton.spread" (include "triton.proxy" .) | nindent 8 }}
      terminationGracePeriodSeconds: {{ add 10 .Values.drain.exitTimeoutSeconds 5 }}
      containers:
        - name: traefik
          image: {{ quote .Values.proxy.image }}
          imagePullPolicy: IfNotPresent
          command: [traefik]
          args:
            - --global.checkNewVersion=false
            - --global.sendAnonymousUsage=false
            - --providers.kubernetesIngress.namespaces={{ .Release.Namespace }}
            - --providers.kubernetesIngress.ingressClass={{ $name }}-proxy
            - --providers.kubernetesIngress.disableClusterScopeResources=true
            - --providers.providersThrottleDuration=200ms
            {{- range $entry, $port := dict "http" 8000 "grpc" 8001 }}
            - --entryPoints.{{ $entry }}.address=:{{ $port }}
            - --entryPoints.{{ $entry }}.transport.respondingTimeouts.readTimeout=0 # or it cuts a stream after 60 s
            - --entryPoints.{{ $entry }}.transport.lifeCycle.graceTimeOut={{ $.Values.drain.exitTimeoutSeconds }}s
            {{- end }}
            # Callers are asked to reconnect now and then, so they have left before a proxy stops.
            - --entryPoints.http.transport.keepAliveMaxTime=5s
            # Triton does not exit while an HTTP connection is open.
            - --serversTransport.forwardingTimeouts.idleConnTimeout=2s
          ports:
            - { name: http, containerPort: 8000 }
            - { name: grpc, containerPort: 8001 }
          resources: {{ toJson .Values.proxy.resources }}
          securityContext: {{- include "triton.securityContext" . | nindent 12 }}
          # Through to a replica, so that it takes no call before it knows of one.
          startupProbe:
            httpGet: { path: /v2/health/live, port: http }
            periodSeconds: 1
            timeoutSeconds: 2
            failureThreshold: {{ add .Values.health.startupSeconds 600 }}
          livenessProbe:
            tcpSocket: { port: http }
          lifecycle:
            preStop: { sleep: { seconds: 10 } }
{{- range $entry, $service := dict "http" "pods" "grpc" "grpc-pods" }}
---
# Its class is this release's own, so no other ingress controller publishes it.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ $name }}-{{ $entry }}
  annotations:
    kubernetes.io/ingress.class: {{ $name }}-proxy
    traefik.ingress.kubernetes.io/router.entrypoints: {{ $entry }}
spec:
  rules:
    - http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: { name: {{ $name }}-{{ $service }}, port: { name: {{ $entry }} } }
{{- end }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}-proxy
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}-proxy
rules: # Traefik does not start unless it may read Secrets too
  - { apiGroups: [""], resources: [services, secrets], verbs: [get, list, watch] }
  - { apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [get, list, watch] }
  - { apiGroups: [networking.k8s.io], resources: [ingresses], verbs: [get, list, watch] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}-proxy
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-proxy }
subjects: [{ kind: ServiceAccount, name: {{ $name }}-proxy, namespace: {{ quote .Release.Namespace }} }]
{{- end }}
