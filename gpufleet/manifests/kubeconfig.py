"""A kubeconfig that is the same for everyone: whoever uses it gets a token for their own AWS identity."""

from gpufleet.config import StackConfig
from gpufleet.manifests.objects import Manifest


def kubeconfig(stack: StackConfig, endpoint: object, certificate_authority: object) -> Manifest:
    name = stack.cluster.name
    login = {
        "apiVersion": "client.authentication.k8s.io/v1beta1",
        "command": "aws",
        "args": ["eks", "get-token", "--cluster-name", name, "--region", stack.region, "--output", "json"],
    }
    server = {"server": endpoint, "certificate-authority-data": certificate_authority}
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": name, "cluster": server}],
        "users": [{"name": name, "user": {"exec": login}}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
        "current-context": name,
    }
