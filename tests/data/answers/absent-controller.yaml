# Command: gpufleet explain -f stack-lab.yaml absent-controller.yaml
# Right: a warning like the one for a RuntimeClass: the stack installs no scheduler `volcano`, so the pod stays
# Pending with no event.
apiVersion: batch/v1
kind: Job
metadata: {name: gang}
spec:
  template:
    spec:
      restartPolicy: Never
      schedulerName: volcano
      containers:
        - {name: main, image: "registry.example.org/trainer:1", resources: {limits: {nvidia.com/gpu: 1}}}
