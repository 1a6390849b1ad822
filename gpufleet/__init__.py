"""GPU nodes on EKS that cost nothing while idle, with Kubeflow on top."""
