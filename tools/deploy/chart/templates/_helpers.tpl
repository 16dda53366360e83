{{- define "cgtally.name" -}}
{{- ternary .Release.Name (printf "%s-cgtally" .Release.Name) (contains "cgtally" .Release.Name) | trunc 53 | trimSuffix "-" -}}
{{- end }}

{{- /* A DaemonSet's selector cannot change, so the release named cgtally has only the one label. */ -}}
{{- define "cgtally.labels" -}}
app.kubernetes.io/name: {{ include "cgtally.name" . }}
{{- end }}
