# Three nodes that share one bucket and load one table. It needs the image of packaging/Dockerfile, and a secret called
# millrace with the keys MILLRACE_TOKEN, PGPASSWORD, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
apiVersion: v1
kind: ConfigMap
metadata: {name: millrace}
data:
  orders.yaml: |
    source:
      uri: s3://partners/orders
      stable_for: 0s # An object appears only when it is whole.
      done: {move: "s3://partners/orders-done"}
    rejects: s3://partners/orders-rejects
    sink:
      postgres: {url: "postgresql://millrace@postgres/shop", table: orders}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: millrace}
spec:
  replicas: 3
  selector: {matchLabels: {app: millrace}}
  template:
    metadata: {labels: {app: millrace}}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, runAsUser: 10000, fsGroup: 10000}
      containers:
        - name: millrace
          image: millrace
          args: [run, /flows/orders.yaml, --state, "postgresql://millrace@postgres/shop",
                 --listen, "0.0.0.0:9180", --log-format, json]
          envFrom: [{secretRef: {name: millrace}}]
          ports: [{name: status, containerPort: 9180}]
          livenessProbe: {httpGet: {path: /healthz, port: status}}
          readinessProbe: {httpGet: {path: /readyz, port: status}}
          resources: {requests: {cpu: "1", memory: 256Mi}, limits: {memory: 1Gi}}
          securityContext: {readOnlyRootFilesystem: true, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts:
            # The spool is beside the flow. In a cluster nothing in it needs to outlive the pod.
            - {name: scratch, mountPath: /flows}
            - {name: flows, mountPath: /flows/orders.yaml, subPath: orders.yaml}
      volumes:
        - {name: scratch, emptyDir: {}}
        - {name: flows, configMap: {name: millrace}}
