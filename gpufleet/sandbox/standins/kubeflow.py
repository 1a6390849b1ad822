"""Two of Kubeflow's controllers, as far as a notebook needs them to become a pod."""

import yaml

from gpufleet.sandbox.kube import Object, annotations, labels, place
from gpufleet.sandbox.standins.world import World


def run_controllers(world: World) -> None:
    if world.to_stand_in_for("profile-controller"):
        for profile in world.kube.all("profiles"):
            _prepare_namespace(world, profile)
    if world.to_stand_in_for("notebook-controller"):
        for notebook in world.kube.all("notebooks"):
            world.kube.apply(_stateful_set(notebook))


def _prepare_namespace(world: World, profile: Object) -> None:
    """Like the real one, it refuses a namespace that does not name the Profile's owner."""
    name = profile["metadata"]["name"]
    namespace = world.kube.get("namespaces", "", name)
    if not namespace or annotations(namespace).get("owner") != profile["spec"]["owner"]["name"]:
        return
    if not world.kube.get("serviceaccounts", name, "default-editor"):
        settings = (each.get("data", {}) for each in world.kube.all("configmaps", "kubeflow"))
        wanted = next(data["namespace-labels.yaml"] for data in settings if "namespace-labels.yaml" in data)
        world.kube.patch("namespaces", namespace, {"metadata": {"labels": yaml.safe_load(wanted)}})
        metadata = {"name": "default-editor", "namespace": name}
        world.kube.apply({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata})


def _stateful_set(notebook: Object) -> Object:
    namespace, name = place(notebook)
    owner = {key: notebook[key] for key in ("apiVersion", "kind")} | {
        "name": name,
        "uid": notebook["metadata"]["uid"],
    }
    pod_labels = {"statefulset": name, "notebook-name": name, **labels(notebook)}
    return {
        "apiVersion": "apps/v1",
        "kind": "StatefulSet",
        "metadata": {"name": name, "namespace": namespace, "ownerReferences": [owner]},
        "spec": {
            "replicas": 0 if "kubeflow-resource-stopped" in annotations(notebook) else 1,
            "selector": {"matchLabels": {"statefulset": name}},
            "template": {"metadata": {"labels": pod_labels}, "spec": notebook["spec"]["template"]["spec"]},
        },
    }
