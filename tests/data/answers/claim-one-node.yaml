# Command: gpufleet explain -f stack-lab.yaml claim-one-node.yaml
# Right: does not run. Its two pods need two nodes at once, and a ReadWriteOnce EBS volume attaches to one.
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: checkpoints}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 40Gi}}}
---
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata: {name: pair}
spec:
  replicatedJobs:
    - name: ranks
      template:
        spec:
          parallelism: 2
          completions: 2
          template:
            spec:
              restartPolicy: Never
              volumes: [{name: data, persistentVolumeClaim: {claimName: checkpoints}}]
              containers:
                - {name: main, image: "registry.example.org/trainer:1", resources: {limits: {nvidia.com/gpu: 1}}, volumeMounts: [{name: data, mountPath: /data}]}
