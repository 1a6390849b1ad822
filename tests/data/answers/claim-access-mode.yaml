# Command: gpufleet explain -f stack-lab.yaml claim-access-mode.yaml
# Right: does not run. The default class is gp3 (EBS), which cannot provision ReadWriteMany. Fix: ReadWriteOnce, or
# the efs add-on and its class.
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: shared}
spec: {accessModes: [ReadWriteMany], resources: {requests: {storage: 40Gi}}}
---
apiVersion: v1
kind: Pod
metadata: {name: reader}
spec:
  volumes: [{name: data, persistentVolumeClaim: {claimName: shared}}]
  containers:
    - {name: main, image: "registry.example.org/trainer:1", resources: {limits: {nvidia.com/gpu: 1}}, volumeMounts: [{name: data, mountPath: /data}]}
