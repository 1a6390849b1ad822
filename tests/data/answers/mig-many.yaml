# Command: gpufleet explain -f stack-mig.yaml mig-many.yaml
# Right: a warning, as for time slices: it gets four 5 GB slices, and not four GPUs.
apiVersion: v1
kind: Pod
metadata: {name: four}
spec:
  containers:
    - {name: main, image: "registry.example.org/trainer:1", resources: {limits: {nvidia.com/gpu: 4}}}
