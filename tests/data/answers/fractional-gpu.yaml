# Command: gpufleet explain -f stack-fraction.yaml fractional-gpu.yaml
# Right: a warning, as for time slices: on `slice` it gets an eighth of an L4 (2861 MiB).
apiVersion: v1
kind: Pod
metadata: {name: embed}
spec:
  containers:
    - {name: main, image: "registry.example.org/trainer:1", resources: {limits: {nvidia.com/gpu: 1}}}
