"""Kubeflow, from upstream's manifests to staged Helm charts."""
