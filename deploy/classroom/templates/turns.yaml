{{- if .Values.class.running }}
{{ include "class.deployment" (list $ "turns") }}
          command: [python, -m, tritonlab.sharing.queue_server, "0.0.0.0:8000", "class-triton-pods:8000"]
          env: [{ name: TRITONLAB_TURN_SECONDS, value: {{ quote .Values.class.turnSeconds }} }]
          resources:
            requests: { cpu: 100m, memory: 128Mi }
            limits: { memory: 512Mi }
          readinessProbe:
            httpGet: { path: /turns, port: 8000 }
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 10
          livenessProbe:
            httpGet: { path: /turns, port: 8000 }
            timeoutSeconds: 5
            failureThreshold: 12
---
apiVersion: v1
kind: Service
metadata:
  name: class-turns
spec:
  selector: { tritonlab/part: turns }
  ports: [{ port: 8000 }]
{{- end }}
