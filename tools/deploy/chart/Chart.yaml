---
apiVersion: v2
name: cgtally
description: Perf event counts for every pod and container, exported to Prometheus
type: application
version: 0.1.0
appVersion: 0.1.0
