{{/* Short enough for the longest ending, within a name's 63 characters. */}}
{{- define "triton.name" -}}
{{ .Release.Name | replace "." "-" | trunc 50 | trimSuffix "-" }}
{{- end }}

{{- define "triton.server" -}}
app.kubernetes.io/name: triton
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/component: server
{{- end }}

{{- define "triton.proxy" -}}
app.kubernetes.io/name: triton
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/component: proxy
{{- end }}

{{/* The pods that callers reach. */}}
{{- define "triton.front" -}}
{{ include (ternary "triton.proxy" "triton.server" .Values.proxy.enabled) . }}
{{- end }}

{{- define "triton.securityContext" -}}
runAsNonRoot: true
runAsUser: 1000
runAsGroup: 1000
readOnlyRootFilesystem: true
allowPrivilegeEscalation: false
capabilities: { drop: [ALL] }
seccompProfile: { type: RuntimeDefault }
{{- end }}

{{/* Spreads the pods of one kind over the nodes. It takes their labels. */}}
{{- define "triton.spread" -}}
- maxSkew: 1
  topologyKey: kubernetes.io/hostname
  whenUnsatisfiable: ScheduleAnyway
  labelSelector:
    matchLabels: {{- . | nindent 6 }}
{{- end }}

{{/* Kubernetes would replace $(NAME) in an argument or a variable. $$ stands for $. */}}
{{- define "triton.literal" -}}
{{ kindIs "float64" . | ternary (int64 .) . | toString | replace "$" "$$" | quote }}
{{- end }}
