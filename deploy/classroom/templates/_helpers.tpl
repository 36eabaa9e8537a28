{{/* What Pod Security calls "restricted". */}}
{{- define "class.podSecurity" -}}
{ "runAsNonRoot": true, "runAsUser": 1000, "runAsGroup": 1000, "fsGroup": 1000,
  "fsGroupChangePolicy": "OnRootMismatch", "seccompProfile": { "type": "RuntimeDefault" } }
{{- end }}

{{- define "class.containerSecurity" -}}
{ "allowPrivilegeEscalation": false, "capabilities": { "drop": ["ALL"] } }
{{- end }}

{{/* A Deployment of one pod, as far as its container's image. It takes (list $ PART). */}}
{{- define "class.deployment" -}}
{{- $values := (first .).Values }}
{{- $part := last . -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: class-{{ $part }}
spec:
  replicas: 1
  strategy: { type: Recreate } # never two hubs on one database, or two queues
  selector:
    matchLabels: { tritonlab/part: {{ $part }} }
  template:
    metadata:
      labels: { tritonlab/part: {{ $part }} }
    spec:
      automountServiceAccountToken: {{ eq $part "hub" }}
      enableServiceLinks: false
      terminationGracePeriodSeconds: 10
      imagePullSecrets: {{ toJson $values.imagePullSecrets }}
      nodeSelector: {{ toJson $values.hub.nodeSelector }}
      tolerations: {{ toJson $values.hub.tolerations }}
      securityContext: {{ include "class.podSecurity" . | fromJson | toJson }}
      containers:
        - name: {{ $part }}
          securityContext: {{ include "class.containerSecurity" . }}
          imagePullPolicy: IfNotPresent
          image: {{ quote $values.class.image }}
{{- end }}
