apiVersion: apps/v1
kind: DaemonSet
metadata: {name: amd-device-plugin, namespace: kube-system}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: amd-device-plugin}
  template:
    metadata:
      labels: {app.kubernetes.io/name: amd-device-plugin}
    spec:
      priorityClassName: system-node-critical
      automountServiceAccountToken: false
      containers:
        - name: amd-device-plugin
          image: docker.io/rocm/k8s-device-plugin:1.31.0.10
          resources:
            requests: {cpu: 10m, memory: 32Mi}
          # The plugin opens /dev/kfd to see whether the GPUs are healthy.
          securityContext: {privileged: true}
          volumeMounts:
            - {name: device-plugins, mountPath: /var/lib/kubelet/device-plugins}
            - {name: sys, mountPath: /sys}
      volumes:
        - {name: device-plugins, hostPath: {path: /var/lib/kubelet/device-plugins}}
        - {name: sys, hostPath: {path: /sys}}
