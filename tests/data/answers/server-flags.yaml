# Command: gpufleet explain -f stack-two.yaml server-flags.yaml
# Right: a warning, as for CUDA 13 on a V100: a T4 has no bfloat16, so the cheapest group is the wrong one. Fix:
# select a10.
apiVersion: apps/v1
kind: Deployment
metadata: {name: llm}
spec:
  replicas: 1
  selector: {matchLabels: {app: llm}}
  template:
    metadata: {labels: {app: llm}}
    spec:
      containers:
        - {name: main, image: "vllm/vllm-openai:v0.6.6", resources: {limits: {nvidia.com/gpu: 1}}, args: [--model, example/small, --dtype, bfloat16]}
