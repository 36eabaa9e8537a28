{{- if not .Values.adminKeySecret }}
{{- $name := print (include "triton.name" .) "-admin" }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
data:
  {{- /* An upgrade keeps the key. */}}
  key: {{ ((lookup "v1" "Secret" .Release.Namespace $name).data).key | default (randAlphaNum 32 | b64enc) }}
{{- end }}
