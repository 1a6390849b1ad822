"""A kubeconfig that holds no credentials: whoever uses it gets a token from their own AWS CLI."""

from gpufleet.base.login import AwsLogin
from gpufleet.base.manifests import Manifest
from gpufleet.fleet.cluster import EksCluster


def kubeconfig(
    cluster: EksCluster, endpoint: object, certificate_authority: object, login: AwsLogin
) -> Manifest:
    """Builds the kubeconfig of an EKS cluster."""
    name = cluster.name
    command = {
        "apiVersion": "client.authentication.k8s.io/v1beta1",
        "command": "aws",
        "args": token_arguments(cluster, login),
    }
    server = {"server": endpoint, "certificate-authority-data": certificate_authority}
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": name, "cluster": server}],
        "users": [{"name": name, "user": {"exec": command}}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
        "current-context": name,
    }


def token_arguments(cluster: EksCluster, login: AwsLogin) -> list[str]:
    """The arguments with which the AWS CLI makes a token, as the stack's identity where it can."""
    place = ["--cluster-name", cluster.name, "--region", cluster.region]
    role = ["--role-arn", login.token_role] if login.token_role else []
    return ["eks", "get-token", *place, "--output", "json", *profile_arguments(login), *role]


def profile_arguments(login: AwsLogin) -> list[str]:
    """The arguments that make the AWS CLI use the stack's profile."""
    return ["--profile", login.profile] if login.profile else []
