name: gpufleet
description: GPU nodes on EKS that scale to zero, with Kubeflow on top
runtime:
  name: python
  options:
    virtualenv: .venv
stackConfigDir: stacks
