{{- if .Values.class.desk }}
# It only waits. `./lab class` runs programs in it, to fetch the weights and to read the seats' work.
{{ include "class.deployment" (list $ "desk") }}
          command: [bash, -c, "trap exit TERM; sleep infinity & wait"]
          env: [{ name: HOME, value: /tmp }]
          resources:
            requests: { cpu: 50m, memory: 256Mi }
            limits: { memory: 6Gi } # for converting weights
          volumeMounts:
            - { name: files, mountPath: /files }
            - { name: files, mountPath: /weights, subPath: weights }
      # Or else the kubelet would make the folder of a subPath, and it would belong to root.
      initContainers:
        - name: folders
          image: {{ quote .Values.class.image }}
          imagePullPolicy: IfNotPresent
          command: [mkdir, --parents, /files/weights, /files/seats]
          securityContext: {{ include "class.containerSecurity" . }}
          resources:
            requests: { cpu: 50m, memory: 64Mi }
            limits: { memory: 64Mi }
          volumeMounts: [{ name: files, mountPath: /files }]
      volumes:
        - { name: files, persistentVolumeClaim: { claimName: class-files } }
{{- end }}
