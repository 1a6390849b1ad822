# Command: gpufleet explain -f stack-lab.yaml advice-only-shrinks.yaml
# Right: does not run, and the advice also names the stack's keys: diskSize or localDisks. A lower request does not
# make the data smaller.
apiVersion: v1
kind: Pod
metadata: {name: download}
spec:
  containers:
    - {name: main, image: "registry.example.org/trainer:1", resources: {limits: {nvidia.com/gpu: 1, ephemeral-storage: 400Gi}}}
