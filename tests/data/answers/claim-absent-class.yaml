# Command: gpufleet explain -f stack-lab.yaml claim-absent-class.yaml
# Right: at least a warning: the stack makes no StorageClass `standard`, so the claim stays Pending. Fix: gp3.
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: home}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 40Gi}}, storageClassName: standard}
---
apiVersion: v1
kind: Pod
metadata: {name: desk}
spec:
  volumes: [{name: data, persistentVolumeClaim: {claimName: home}}]
  containers:
    - {name: main, image: "registry.example.org/trainer:1", resources: {limits: {nvidia.com/gpu: 1}}, volumeMounts: [{name: data, mountPath: /data}]}
