"""The namespaces that Kubeflow brings, as far as that can be said without its source."""

from dataclasses import dataclass

from gpufleet.config import StackConfig

# Upstream's manifests label these. The Profile controller labels each workspace `baseline`.
RESTRICTED = ("auth", "cert-manager", "istio-system", "kubeflow", "kubeflow-system", "oauth2-proxy")


@dataclass(frozen=True)
class Workspace:
    """A namespace in which people work. `gpus` is its quota, if it has one."""

    namespace: str
    gpus: int | None = None


def workspaces(stack: StackConfig) -> list[Workspace]:
    """The namespaces of Kubeflow's users."""
    return [Workspace(user.home, user.gpus) for user in stack.kubeflow.users] if stack.kubeflow else []


def security_levels(stack: StackConfig) -> dict[str, str]:
    """The level of Pod Security that each of the stack's namespaces enforces."""
    if not stack.kubeflow:
        return {}
    levels = {name: "restricted" for name in RESTRICTED if name not in stack.cluster.provided}
    return levels | {each.namespace: "baseline" for each in workspaces(stack)}
