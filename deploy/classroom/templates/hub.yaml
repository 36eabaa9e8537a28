{{- if .Values.class.running }}
{{ include "class.deployment" (list $ "hub") }}
          command: [jupyterhub, -f, /opt/tritonlab/configs/jupyterhub_config.py]
          workingDir: /hub
          env:
            - { name: HOME, value: /tmp }
            - { name: TRITONLAB_CLASS, value: /class }
            - { name: TRITON_URL, value: "class-triton:8000" }
            - { name: TRITON_TURNS_URL, value: "class-turns:8000" }
            - name: JPY_COOKIE_SECRET
              valueFrom: { secretKeyRef: { name: class-hub, key: cookie-secret } }
          resources:
            requests: {{ toJson .Values.hub.requests }}
            limits: { memory: 4Gi }
          readinessProbe:
            httpGet: { path: /hub/health, port: 8081 }
            periodSeconds: 2
            timeoutSeconds: 10
            failureThreshold: 30 # a busy hub is better than none
          livenessProbe:
            httpGet: { path: /hub/health, port: 8081 }
            timeoutSeconds: 10
            failureThreshold: 30
          volumeMounts:
            - { name: database, mountPath: /hub }
            - { name: class, mountPath: /class }
            - { name: seat, mountPath: /settings }
            - { name: files, mountPath: /seats, subPath: seats }
      serviceAccountName: class-hub
      volumes:
        - { name: database, persistentVolumeClaim: { claimName: class-hub } }
        - { name: class, secret: { secretName: class-seats } } # `./lab class up` writes it
        - { name: seat, configMap: { name: class-seat } }
        - { name: files, persistentVolumeClaim: { claimName: class-files } }
---
# It holds only sessions, and which seats run. Both end with `down`, and so does it.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: class-hub
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Values.hub.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: { storage: 1Gi }
---
apiVersion: v1
kind: Secret
metadata:
  name: class-hub
data:
  {{- /* An upgrade keeps it, and so everyone stays logged in. */}}
  cookie-secret: {{ get ((lookup "v1" "Secret" .Release.Namespace "class-hub").data | default dict) "cookie-secret" | default (randAlphaNum 64 | sha256sum | b64enc) }}
---
# For learners.
apiVersion: v1
kind: Service
metadata:
  name: class
  annotations: {{ toJson .Values.hub.serviceAnnotations }}
spec:
  type: {{ ternary "LoadBalancer" "ClusterIP" .Values.class.public }}
  selector: { tritonlab/part: hub }
  ports: [{ port: {{ .Values.class.port }}, targetPort: 8000 }]
---
# For their seats.
apiVersion: v1
kind: Service
metadata:
  name: class-hub
spec:
  selector: { tritonlab/part: hub }
  ports: [{ port: 8081 }]
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: class-hub
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: class-hub
rules:
  - { apiGroups: [""], resources: [pods], verbs: [get, list, watch, create, delete] }
  - { apiGroups: [""], resources: [events], verbs: [get, list, watch] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: class-hub
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: class-hub }
subjects: [{ kind: ServiceAccount, name: class-hub, namespace: {{ quote .Release.Namespace }} }]
{{- end }}
