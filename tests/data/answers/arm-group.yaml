# Command: gpufleet explain -f stack-arm.yaml arm-group.yaml
# Right: a warning: the cheapest group is arm64 and the pod selects no architecture, so an x86-only image fails there.
# Fix: nodeSelector kubernetes.io/arch.
apiVersion: v1
kind: Pod
metadata: {name: infer}
spec:
  containers:
    - {name: main, image: "registry.example.org/trainer:1", resources: {limits: {nvidia.com/gpu: 1}}}
