# Command: gpufleet explain -f stack-one.yaml rollout-deadlock.yaml
# Right: runs, with a warning: its next update never ends. The default strategy needs a second GPU, and maxSize is 1.
# Fix: strategy Recreate.
apiVersion: apps/v1
kind: Deployment
metadata: {name: model}
spec:
  replicas: 1
  selector: {matchLabels: {app: model}}
  template:
    metadata: {labels: {app: model}}
    spec:
      containers:
        - {name: main, image: "registry.example.org/trainer:1", resources: {limits: {nvidia.com/gpu: 1}}}
