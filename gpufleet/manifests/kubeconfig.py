"""A kubeconfig that holds no credentials: whoever uses it gets a token from their own AWS CLI."""

from gpufleet.config import StackConfig
from gpufleet.config.login import AwsLogin
from gpufleet.manifests.objects import Manifest


def kubeconfig(
    stack: StackConfig, endpoint: object, certificate_authority: object, login: AwsLogin
) -> Manifest:
    name = stack.cluster.name
    command = {
        "apiVersion": "client.authentication.k8s.io/v1beta1",
        "command": "aws",
        "args": token_arguments(stack, login),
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


def token_arguments(stack: StackConfig, login: AwsLogin) -> list[str]:
    """The arguments with which the AWS CLI makes a token, as the stack's identity where it can."""
    cluster = ["--cluster-name", stack.cluster.name, "--region", stack.region]
    role = ["--role-arn", login.token_role] if login.token_role else []
    return ["eks", "get-token", *cluster, "--output", "json", *profile_arguments(login), *role]


def profile_arguments(login: AwsLogin) -> list[str]:
    return ["--profile", login.profile] if login.profile else []
