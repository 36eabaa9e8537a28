apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: class-seat
spec:
  podSelector:
    matchLabels: { tritonlab/part: seat }
  policyTypes: [Ingress, Egress]
  ingress:
    - from: [{ podSelector: { matchLabels: { tritonlab/part: hub } } }]
      ports: [{ port: 8888 }]
  egress:
    - ports: [{ port: 53, protocol: UDP }, { port: 53, protocol: TCP }] # clusters put DNS in many places
    - to: [{ podSelector: { matchLabels: { tritonlab/part: hub } } }]
      ports: [{ port: 8081 }]
    - to: [{ podSelector: { matchLabels: { tritonlab/part: turns } } }]
      ports: [{ port: 8000 }]
    - to: [{ podSelector: { matchLabels: { app.kubernetes.io/instance: class-triton } } }]
      ports: [{ port: 8000 }, { port: 8001 }]
    {{- range .Values.seats.egress }}
    - {{ toJson . }}
    {{- end }}
---
# `./lab class check` tries both ports from the desk, to learn whether policies are enforced.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: class-hub
spec:
  podSelector:
    matchLabels: { tritonlab/part: hub }
  ingress:
    - ports: [{ port: 8000 }]
    - from: [{ podSelector: { matchLabels: { tritonlab/part: seat } } }]
      ports: [{ port: 8081 }]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: class-turns
spec:
  podSelector:
    matchLabels: { tritonlab/part: turns }
  ingress:
    - from: [{ podSelector: {} }]
      ports: [{ port: 8000 }]
