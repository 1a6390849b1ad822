# Command: gpufleet explain -f stack-efa.yaml efa-across-groups.yaml
# Right: does not run, or a warning. The three pods would span two zones and two EFA security groups, and `check`
# itself says that EFA does not cross zones. Fix: raise one maxSize.
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata: {name: allreduce}
spec:
  replicatedJobs:
    - name: ranks
      template:
        spec:
          parallelism: 3
          completions: 3
          template:
            spec:
              restartPolicy: Never
              containers:
                - {name: main, image: "registry.example.org/trainer:1", resources: {limits: {nvidia.com/gpu: 8, vpc.amazonaws.com/efa: 32}}}
