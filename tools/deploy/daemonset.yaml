# Made from the chart by `make deploy-files`. Its values.yaml explains the settings.
# Name your copy of the image below. The namespace has to admit privileged pods.
# Before Kubernetes 1.30, delete the lines with recursiveReadOnly.
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: cgtally
  labels:
    app.kubernetes.io/name: cgtally
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: cgtally
  # The old pod has to let go of the port and the state before the new one takes them.
  updateStrategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 0, maxUnavailable: 10%}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: cgtally
    spec:
      automountServiceAccountToken: false
      # So that the page is at the node's address, and a ledger names the node.
      hostNetwork: true
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      containers:
        - name: cgtally
          image: "cgtally:latest"
          imagePullPolicy: IfNotPresent
          args:
            - serve
            - --listen=[$(NODE_IP)]:9745
            - --containers
            - --hybrid-merge
            - --host-root=/host
            - --socket=/run/cgtally/socket
            - --state=/var/lib/cgtally
            - --pin=/run/pins
          env:
            - name: NODE_IP
              valueFrom:
                fieldRef:
                  fieldPath: status.hostIP
          ports:
            - name: metrics
              containerPort: 9745
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 10
            failureThreshold: 3
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 10
            failureThreshold: 60
          resources:
            limits:
              memory: 512Mi
            requests:
              cpu: 10m
              memory: 64Mi
          securityContext:
            # Kubernetes demands it with SYS_ADMIN. cgtally sets no_new_privs itself.
            allowPrivilegeEscalation: true
            readOnlyRootFilesystem: true
            seccompProfile:
              type: RuntimeDefault
            seLinuxOptions:
              type: spc_t
            capabilities:
              drop: [ALL]
              add: [PERFMON, BPF, SYS_ADMIN]
          volumeMounts:
            - {name: cgroup, mountPath: /sys/fs/cgroup, readOnly: true}
            - {name: log-names, mountPath: /host/var/log/containers, readOnly: true}
            - {name: socket, mountPath: /run/cgtally}
            - {name: state, mountPath: /var/lib/cgtally}
            # Not below /sys/fs, where the runtimes' AppArmor profiles forbid writing.
            - {name: pins, mountPath: /run/pins}
            - name: runtime-0
              mountPath: /host/run/containerd/io.containerd.runtime.v2.task
              readOnly: true
              recursiveReadOnly: IfPossible
            - name: runtime-1
              mountPath: /host/run/k3s/containerd/io.containerd.runtime.v2.task
              readOnly: true
              recursiveReadOnly: IfPossible
            - name: runtime-2
              mountPath: /host/run/k0s/containerd/io.containerd.runtime.v2.task
              readOnly: true
              recursiveReadOnly: IfPossible
            - name: runtime-3
              mountPath: /host/run/containers/storage/overlay-containers
              readOnly: true
              recursiveReadOnly: IfPossible
      volumes:
        - name: cgroup
          hostPath: {path: /sys/fs/cgroup, type: Directory}
        # It holds only links, whose names are all that is read. The logs stay out of reach.
        - name: log-names
          hostPath: {path: /var/log/containers, type: DirectoryOrCreate}
        - name: socket
          emptyDir: {}
        - name: state
          hostPath: {path: /var/lib/cgtally, type: DirectoryOrCreate}
        - name: pins
          hostPath: {path: /sys/fs/bpf/cgtally, type: DirectoryOrCreate}
        - name: runtime-0
          hostPath:
            path: /run/containerd/io.containerd.runtime.v2.task
            type: DirectoryOrCreate
        - name: runtime-1
          hostPath:
            path: /run/k3s/containerd/io.containerd.runtime.v2.task
            type: DirectoryOrCreate
        - name: runtime-2
          hostPath:
            path: /run/k0s/containerd/io.containerd.runtime.v2.task
            type: DirectoryOrCreate
        - name: runtime-3
          hostPath:
            path: /run/containers/storage/overlay-containers
            type: DirectoryOrCreate
