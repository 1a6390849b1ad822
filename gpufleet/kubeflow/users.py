"""A Kubeflow user's login, namespace and Profile."""

from gpufleet.config.kubeflow import user_namespace
from gpufleet.manifests.objects import Manifest, digest


def password_variable(email: str) -> str:
    return f"DEX_PASSWORD_{digest(email).upper()}"


def dex_login(email: str) -> dict[str, str]:
    return {
        "email": email,
        "hashFromEnv": password_variable(email),
        "username": email.partition("@")[0],
        "userID": digest(email),
    }


def user_objects(email: str) -> list[Manifest]:
    """We make the namespace ourselves: one that the controller made would be deleted with its Profile."""
    name = user_namespace(email)
    namespace = {"name": name, "annotations": {"owner": email}, "labels": {"istio-injection": "enabled"}}
    return [
        {"apiVersion": "v1", "kind": "Namespace", "metadata": namespace},
        {
            "apiVersion": "kubeflow.org/v1",
            "kind": "Profile",
            "metadata": {"name": name},
            "spec": {"owner": {"kind": "User", "name": email}},
        },
    ]
