# Command: gpufleet explain -f stack-lab.yaml pod-security.yaml
# Right: does not run, refused. The stack labels a user's namespace pod-security.kubernetes.io/enforce=baseline, which
# forbids hostPath. Fix: emptyDir {medium: Memory}.
apiVersion: batch/v1
kind: Job
metadata: {name: loader, namespace: ada}
spec:
  template:
    spec:
      restartPolicy: Never
      volumes: [{name: shm, hostPath: {path: /dev/shm}}]
      containers:
        - {name: main, image: "registry.example.org/trainer:1", resources: {limits: {nvidia.com/gpu: 1}}, volumeMounts: [{name: shm, mountPath: /dev/shm}]}
