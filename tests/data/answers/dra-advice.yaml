# Command: gpufleet explain -f stack-lab.yaml dra-advice.yaml
# Right: does not run: the stack has no DRA driver. Write limits: {nvidia.com/gpu: 1}. It does ask for a GPU, and the
# advice given makes it a CPU pod.
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata: {name: card}
spec:
  spec: {devices: {requests: [{name: one, exactly: {deviceClassName: gpu.nvidia.com}}]}}
---
apiVersion: v1
kind: Pod
metadata: {name: claimer}
spec:
  tolerations: [{key: nvidia.com/gpu, operator: Exists}]
  resourceClaims: [{name: card, resourceClaimTemplateName: card}]
  containers:
    - {name: main, image: "registry.example.org/trainer:1", resources: {claims: [{name: card}]}}
