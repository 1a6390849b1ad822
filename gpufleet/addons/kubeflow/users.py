"""What a Kubeflow user gets: a login, a Profile, and a namespace that is ready for work."""

from collections.abc import Iterator

from gpufleet.base.manifests import Manifest, digest
from gpufleet.config import UserConfig
from gpufleet.fleet.fleet import Fleet


def password_variable(email: str) -> str:
    """The name of the variable from which Dex reads the hash of a user's password."""
    return f"DEX_PASSWORD_{digest(email).upper()}"


def dex_login(email: str) -> dict[str, str]:
    """A user's entry in Dex's list of logins."""
    return {
        "email": email,
        "hashFromEnv": password_variable(email),
        "username": email.partition("@")[0],
        "userID": digest(email),
    }


def in_namespace(namespace: str, api: str, kind: str, name: str, spec: object) -> Manifest:
    """Builds an object for a user's namespace."""
    return {"apiVersion": api, "kind": kind, "metadata": {"name": name, "namespace": namespace}, "spec": spec}


def user_objects(user: UserConfig, fleet: Fleet) -> Iterator[Manifest]:
    """Yields a user's namespace, Profile and quota."""
    # A namespace that the Profile controller made would be deleted with its Profile, so gpufleet makes it.
    namespace = {
        "name": user.home,
        "annotations": {"owner": user.email},
        "labels": {"istio-injection": "enabled"},
    }
    yield {"apiVersion": "v1", "kind": "Namespace", "metadata": namespace}
    owned = {"owner": {"kind": "User", "name": user.email}}
    yield {"apiVersion": "kubeflow.org/v1", "kind": "Profile", "metadata": {"name": user.home}, "spec": owned}
    if user.gpus is not None:
        # The quota is not in the Profile, since Helm does not update a kept custom resource that it takes
        # back.
        limits = {f"requests.{each.resource}": str(user.gpus) for each in fleet.accelerators}
        yield in_namespace(user.home, "v1", "ResourceQuota", "gpus", {"hard": limits})
