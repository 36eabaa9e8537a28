{{- $name := include "triton.name" . }}
# What callers use.
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
spec:
  type: {{ .Values.service.type }}
  sessionAffinity: {{ .Values.service.sessionAffinity }}
  selector: {{- include "triton.front" . | nindent 4 }}
  ports:
    - { name: http, port: 8000 }
    - { name: grpc, port: 8001 }
---
# These two only list the replicas, for the proxy and for Prometheus.
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-pods
  labels: {{- include "triton.server" . | nindent 4 }}
spec:
  clusterIP: None
  selector: {{- include "triton.server" . | nindent 4 }}
  ports:
    - { name: http, port: 8000 }
    - { name: metrics, port: 8002 }
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-grpc-pods
  annotations:
    traefik.ingress.kubernetes.io/service.serversscheme: h2c # HTTP/2 without TLS
spec:
  clusterIP: None
  selector: {{- include "triton.server" . | nindent 4 }}
  ports:
    - { name: grpc, port: 8001 }
