# One sensor on each node. Put your own image in both places; docs/containers.md has the steps.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: cloudidsd
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: cloudidsd}
  template:
    metadata:
      labels: {app.kubernetes.io/name: cloudidsd}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9464"}
    spec:
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      automountServiceAccountToken: false
      nodeSelector: {kubernetes.io/os: linux}
      tolerations: [{operator: Exists}]
      securityContext:
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        # The kubelet makes a node's folder for root.
        - name: own-state
          image: registry.example.com/cloudidsd:0.1.0
          command: [chown, "9464:9464", /var/lib/cloudidsd]
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL], add: [CHOWN]}
          volumeMounts: [{name: state, mountPath: /var/lib/cloudidsd}]
      containers:
        - name: cloudidsd
          image: registry.example.com/cloudidsd:0.1.0
          args: [run, --metrics, "[$(NODE_IP)]:9464"]
          env:
            - name: NODE_IP
              valueFrom: {fieldRef: {fieldPath: status.hostIP}}
          ports: [{name: metrics, containerPort: 9464}]
          # No liveness probe: /health also fails on a full disk, where the sensor still detects and alerts.
          readinessProbe:
            httpGet: {path: /health, port: metrics}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 50m, memory: 256Mi}
            limits: {memory: 512Mi}
          securityContext:
            runAsNonRoot: true
            runAsUser: 9464
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL], add: [NET_RAW]}
          volumeMounts:
            - {name: state, mountPath: /var/lib/cloudidsd}
            - {name: config, mountPath: /etc/cloudidsd/config.d, readOnly: true}
            - {name: scratch, mountPath: /tmp}
      volumes:
        # Incidents and the node's learned habits outlive the pod.
        - {name: state, hostPath: {path: /var/lib/cloudidsd-pod, type: DirectoryOrCreate}}
        - {name: config, secret: {secretName: cloudidsd, optional: true}}
        - {name: scratch, emptyDir: {}}
