---
image:
  # Build it from tools/deploy/Containerfile, and name your copy here.
  repository: cgtally
  tag: latest
  pullPolicy: IfNotPresent
imagePullSecrets: []

# On each node's own address.
port: 9745
# Labels and annotations of containers to export as container_label_*; * is a wildcard.
containerLabels: []
# Further options of `cgtally serve`, such as ["-M", "major_rate"]. Events and metrics add to the
# default ones, so do not repeat one of those under another name, such as cs. A pod exits on a node
# whose CPU lacks a metric that is named here.
extraArgs: []
# Write the ledger to the pod's log, beside the few lines of standard error.
ledger: false
# A Secret with the key web.yml, for --web.config.file, and the files that it names beside it.
webConfigSecret: ""

# A folder on the node for totals and history; "" keeps nothing.
stateDir: /var/lib/cgtally
# A folder in the node's bpffs, from which the hook counts on while the pod is replaced; "" for
# none. It needs stateDir.
pinDir: /sys/fs/bpf/cgtally

# Debian's and Ubuntu's kernels, and CRI-O before 1.35.6, refuse perf_event_open without
# CAP_SYS_ADMIN. Elsewhere, turn this off. cgtally drops it after start-up if it can do without.
sysAdmin: true
# With SELinux, only this type may load BPF programs and read the runtime's files.
seLinuxType: spc_t

# The runtimes' folders with containers' images and annotations in them. With none, the names of
# the kubelet's logs still give namespace, pod and container. For MicroK8s, add
# /var/snap/microk8s/common/run/containerd/io.containerd.runtime.v2.task.
runtimeDirs:
  - /run/containerd/io.containerd.runtime.v2.task
  - /run/k3s/containerd/io.containerd.runtime.v2.task
  - /run/k0s/containerd/io.containerd.runtime.v2.task
  - /run/containers/storage/overlay-containers
# Other containers' file systems are mounted below those folders. Making them read-only too takes
# containerd 2.0 or CRI-O 1.30, and Linux 5.12; with Enabled, the pod starts nowhere else.
# Before Kubernetes 1.30 the API server does not know this field: "" leaves it out.
recursiveReadOnly: IfPossible

resources:
  requests:
    cpu: 10m
    memory: 64Mi
  limits:
    # The BPF maps count too, and grow with the CPUs: see docs/performance.md.
    memory: 512Mi
nodeSelector:
  kubernetes.io/os: linux
tolerations:
  - operator: Exists
priorityClassName: ""
podAnnotations: {}

# These two need the Prometheus Operator. `labels` are for its selectors, such as release: NAME.
podMonitor:
  enabled: false
  labels: {}
  interval: 15s
  # More keys for the endpoint, such as scheme, tlsConfig, basicAuth or metricRelabelings.
  endpoint: {}
rules:
  enabled: false
  labels: {}

# A ConfigMap for Grafana's dashboard sidecar.
dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"
