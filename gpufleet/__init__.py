"""GPU nodes on EKS that scale to zero, with Kubeflow on top."""
