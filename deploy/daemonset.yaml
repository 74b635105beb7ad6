# One hetd on each node. A pod reaches its own node's by mounting the host's /run/hetd and setting
# HETD_ADDRESS=unix:/run/hetd/socket. Its runAsUser is its user for shares and quotas.
apiVersion: v1
kind: ConfigMap
metadata:
  name: hetd
data:
  hetd.toml: |
    socket = "/run/hetd/socket"
    state = "/var/lib/hetd"
    metrics = "0.0.0.0:9464"
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: hetd
spec:
  selector:
    matchLabels: {app: hetd}
  template:
    metadata:
      labels: {app: hetd}
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 45
      # The kubelet makes these folders for root.
      initContainers:
        - name: own-folders
          image: hetd:0.1.0
          command: [chown, "7443:7443", /run/hetd, /var/lib/hetd]
          securityContext:
            runAsUser: 0
            capabilities: {drop: [ALL], add: [CHOWN]}
          volumeMounts:
            - {name: sockets, mountPath: /run/hetd}
            - {name: state, mountPath: /var/lib/hetd}
      containers:
        - name: hetd
          image: hetd:0.1.0
          command: [hetd, --config, /config/hetd.toml]
          ports:
            - {name: metrics, containerPort: 9464}
          # Every client's buffers count against this memory.
          resources:
            limits: {cpu: "8", memory: 32Gi}
          readinessProbe:
            exec: {command: [het, devices]}
            timeoutSeconds: 5
          securityContext:
            runAsUser: 7443
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: config, mountPath: /config, readOnly: true}
            - {name: sockets, mountPath: /run/hetd}
            - {name: state, mountPath: /var/lib/hetd}
      volumes:
        - name: config
          configMap: {name: hetd}
        - name: sockets
          hostPath: {path: /run/hetd, type: DirectoryOrCreate}
        - name: state
          hostPath: {path: /var/lib/hetd, type: DirectoryOrCreate}
