name: gpufleet
description: GPU nodes on EKS that cost nothing while idle, with Kubeflow on top
runtime:
  name: python
  options:
    virtualenv: .venv
stackConfigDir: stacks
