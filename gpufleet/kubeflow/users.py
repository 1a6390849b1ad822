"""What a Kubeflow user gets: a login, a Profile, and a namespace that is ready for work."""

from collections.abc import Collection, Iterator

from gpufleet.config import UserConfig
from gpufleet.config.scheduling import GPU_RESOURCE
from gpufleet.kubeflow import training
from gpufleet.manifests.objects import Manifest, digest

PIPELINES_LABEL = "access-ml-pipeline"
STEP_LABEL = "pipelines.kubeflow.org/v2_component"
TOKEN_FOLDER = "/var/run/secrets/kubeflow/pipelines"

_CLIENT_TOKEN = {"path": "token", "audience": "pipelines.kubeflow.org", "expirationSeconds": 7200}
_PIPELINES_CLIENT = {
    "desc": "Let kfp.Client() reach Kubeflow Pipelines",
    "selector": {"matchLabels": {PIPELINES_LABEL: "true"}},
    "volumes": [
        {"name": "pipelines-token", "projected": {"sources": [{"serviceAccountToken": _CLIENT_TOKEN}]}}
    ],
    "volumeMounts": [{"name": "pipelines-token", "mountPath": TOKEN_FOLDER, "readOnly": True}],
    "env": [{"name": "KF_PIPELINES_SA_TOKEN_PATH", "value": f"{TOKEN_FOLDER}/token"}],
}
# The form lists this too. It equals the form's own volume, since a conflict would reject the pod.
_SHARED_MEMORY = {
    "desc": "Shared memory for pipeline steps (notebooks have it already)",
    "selector": {"matchLabels": {STEP_LABEL: "true"}},
    "volumes": [{"name": "dshm", "emptyDir": {"medium": "Memory"}}],
    "volumeMounts": [{"name": "dshm", "mountPath": "/dev/shm"}],
}


def password_variable(email: str) -> str:
    return f"DEX_PASSWORD_{digest(email).upper()}"


def dex_login(email: str) -> dict[str, str]:
    return {
        "email": email,
        "hashFromEnv": password_variable(email),
        "username": email.partition("@")[0],
        "userID": digest(email),
    }


def user_objects(user: UserConfig, apps: Collection[str]) -> Iterator[Manifest]:
    def in_home(api: str, kind: str, name: str, spec: object) -> Manifest:
        return {
            "apiVersion": api,
            "kind": kind,
            "metadata": {"name": name, "namespace": user.home},
            "spec": spec,
        }

    # We make the namespace ourselves: one that the controller made would be deleted with its Profile.
    namespace = {
        "name": user.home,
        "annotations": {"owner": user.email},
        "labels": {"istio-injection": "enabled"},
    }
    yield {"apiVersion": "v1", "kind": "Namespace", "metadata": namespace}
    owned = {"owner": {"kind": "User", "name": user.email}}
    yield {"apiVersion": "kubeflow.org/v1", "kind": "Profile", "metadata": {"name": user.home}, "spec": owned}
    if user.gpus is not None:
        # Not in the Profile: Helm does not update a kept custom resource that it takes back.
        yield in_home("v1", "ResourceQuota", "gpus", {"hard": {f"requests.{GPU_RESOURCE}": str(user.gpus)}})
    if "pipelines" in apps:
        yield in_home("kubeflow.org/v1alpha1", "PodDefault", PIPELINES_LABEL, _PIPELINES_CLIENT)
        yield in_home("kubeflow.org/v1alpha1", "PodDefault", "step-shared-memory", _SHARED_MEMORY)
    if "trainer" in apps:
        yield in_home("networking.k8s.io/v1", "NetworkPolicy", "gpufleet-training", training.NETWORK_POLICY)
