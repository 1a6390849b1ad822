# Command: gpufleet explain -f stack-lab.yaml kind-without-pods.yaml
# Right: the queue is skipped, since it makes no pod and has no template. Exit 0.
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: research}
spec: {clusterQueue: everyone}
---
apiVersion: v1
kind: Pod
metadata: {name: work}
spec:
  containers:
    - {name: main, image: "registry.example.org/trainer:1", resources: {limits: {nvidia.com/gpu: 1}}}
