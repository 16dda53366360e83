{{- if and .Values.pinDir (not .Values.stateDir) }}
{{- fail "pinDir needs stateDir; set both, or pinDir to \"\"" }}
{{- end -}}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ include "cgtally.name" . }}
  labels:
    {{- include "cgtally.labels" . | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "cgtally.labels" . | nindent 6 }}
  # The old pod has to let go of the port and the state before the new one takes them.
  updateStrategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 0, maxUnavailable: 10%}
  template:
    metadata:
      labels:
        {{- include "cgtally.labels" . | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      automountServiceAccountToken: false
      # So that the page is at the node's address, and a ledger names the node.
      hostNetwork: true
      {{- range $key := list "imagePullSecrets" "nodeSelector" "tolerations" }}
      {{- with get $.Values $key }}
      {{ $key }}:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      containers:
        - name: cgtally
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - serve
            - --listen=[$(NODE_IP)]:{{ .Values.port }}
            - --containers
            - --hybrid-merge
            - --host-root=/host
            - --socket=/run/cgtally/socket
            {{- if .Values.stateDir }}
            - --state=/var/lib/cgtally
            {{- end }}
            {{- if .Values.pinDir }}
            - --pin=/run/pins
            {{- end }}
            {{- if .Values.ledger }}
            - --ledger=-
            {{- end }}
            {{- with .Values.containerLabels }}
            - {{ printf "--container-labels=%s" (join "," .) | quote }}
            {{- end }}
            {{- if .Values.webConfigSecret }}
            - --web.config.file=/etc/cgtally/web.yml
            {{- end }}
            {{- if .Values.extraArgs }}
            # serve's defaults, which the rules and the dashboard need, and -e or -M would replace.
            - --event=cpu-clock,context-switches,cpu-migrations,page-faults
            - --event=cycles,instructions,branches,branch-misses,wait_time,waits,preemptions
            - --metrics=basic,tasks_waiting
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: NODE_IP
              valueFrom:
                fieldRef:
                  fieldPath: status.hostIP
          ports:
            - name: metrics
              containerPort: {{ .Values.port }}
          {{- range $probe, $failures := dict "startupProbe" 60 "readinessProbe" 3 "livenessProbe" 6 }}
          {{ $probe }}:
            {{- if $.Values.webConfigSecret }}
            # The kubelet has no password or certificate.
            tcpSocket: {port: metrics}
            {{- else }}
            httpGet: {path: /healthz, port: metrics}
            {{- end }}
            periodSeconds: 5
            timeoutSeconds: 10
            failureThreshold: {{ $failures }}
          {{- end }}
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            # Kubernetes demands it with SYS_ADMIN. cgtally sets no_new_privs itself.
            allowPrivilegeEscalation: {{ .Values.sysAdmin }}
            readOnlyRootFilesystem: true
            seccompProfile:
              type: RuntimeDefault
            {{- with .Values.seLinuxType }}
            seLinuxOptions:
              type: {{ . }}
            {{- end }}
            capabilities:
              drop: [ALL]
              add: [PERFMON, BPF{{ if .Values.sysAdmin }}, SYS_ADMIN{{ end }}]
          volumeMounts:
            - {name: cgroup, mountPath: /sys/fs/cgroup, readOnly: true}
            - {name: log-names, mountPath: /host/var/log/containers, readOnly: true}
            - {name: socket, mountPath: /run/cgtally}
            {{- if .Values.stateDir }}
            - {name: state, mountPath: /var/lib/cgtally}
            {{- end }}
            {{- if .Values.pinDir }}
            # Not below /sys/fs, where the runtimes' AppArmor profiles forbid writing.
            - {name: pins, mountPath: /run/pins}
            {{- end }}
            {{- if .Values.webConfigSecret }}
            - {name: web-config, mountPath: /etc/cgtally, readOnly: true}
            {{- end }}
            {{- range $index, $folder := .Values.runtimeDirs }}
            - name: runtime-{{ $index }}
              mountPath: /host{{ $folder }}
              readOnly: true
              {{- with $.Values.recursiveReadOnly }}
              recursiveReadOnly: {{ . }}
              {{- end }}
            {{- end }}
      volumes:
        - name: cgroup
          hostPath: {path: /sys/fs/cgroup, type: Directory}
        # It holds only links, whose names are all that is read. The logs stay out of reach.
        - name: log-names
          hostPath: {path: /var/log/containers, type: DirectoryOrCreate}
        - name: socket
          emptyDir: {}
        {{- with .Values.stateDir }}
        - name: state
          hostPath: {path: {{ . }}, type: DirectoryOrCreate}
        {{- end }}
        {{- with .Values.pinDir }}
        - name: pins
          hostPath: {path: {{ . }}, type: DirectoryOrCreate}
        {{- end }}
        {{- with .Values.webConfigSecret }}
        - name: web-config
          secret: {secretName: {{ quote . }}}
        {{- end }}
        {{- range $index, $folder := .Values.runtimeDirs }}
        - name: runtime-{{ $index }}
          hostPath:
            path: {{ $folder }}
            type: DirectoryOrCreate
        {{- end }}
