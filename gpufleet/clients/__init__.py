"""Thin clients for AWS, Kubernetes, Pulumi and conda. They know nothing of fleets."""
