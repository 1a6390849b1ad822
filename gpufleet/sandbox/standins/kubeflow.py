"""Two of Kubeflow's controllers, as far as a notebook needs them to become a pod."""

import re

import yaml

from gpufleet.base.manifests import new_object
from gpufleet.sandbox.kube import Kube, Object, annotations, labels, place
from gpufleet.sandbox.standins.world import World

ACCOUNTS = ("default-editor", "default-viewer")


def run_controllers(world: World) -> None:
    if world.to_stand_in_for("profile-controller"):
        for profile in world.kube.all("profiles"):
            prepare_namespace(world.kube, profile)
    if world.to_stand_in_for("notebook-controller"):
        for notebook in world.kube.all("notebooks"):
            world.kube.apply(stateful_set(notebook))


def prepare_namespace(kube: Kube, profile: Object) -> None:
    """Like the real one, it refuses a namespace that does not name the Profile's owner."""
    name = profile["metadata"]["name"]
    namespace = kube.get("namespaces", "", name)
    if not namespace or annotations(namespace).get("owner") != profile["spec"]["owner"]["name"]:
        return
    if not kube.get("serviceaccounts", name, ACCOUNTS[-1]):
        settings = (each.get("data", {}) for each in kube.all("configmaps", "kubeflow"))
        wanted = next(data["namespace-labels.yaml"] for data in settings if "namespace-labels.yaml" in data)
        kube.patch(
            "namespaces", namespace, {"metadata": {"labels": yaml.safe_load(wanted) | labels(namespace)}}
        )
        for account, role_name in zip(ACCOUNTS, ("kubeflow-edit", "kubeflow-view"), strict=True):
            metadata = {"name": account, "namespace": name}
            role = {"kind": "ClusterRole", "name": role_name}
            binding = {"roleRef": role, "subjects": [{"kind": "ServiceAccount", **metadata}]}
            kube.apply(new_object("rbac.authorization.k8s.io/v1", "RoleBinding", account, name, **binding))
            kube.apply({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata})


def stateful_set(notebook: Object) -> Object:
    namespace, name = place(notebook)
    owner = {key: notebook[key] for key in ("apiVersion", "kind")} | {
        "name": name,
        "uid": notebook["metadata"]["uid"],
    }
    pod_labels = {"statefulset": name, "notebook-name": name, **labels(notebook)}
    notes = {
        key: text for key, text in annotations(notebook).items() if not re.search("kubectl|notebook", key)
    }
    return {
        "apiVersion": "apps/v1",
        "kind": "StatefulSet",
        "metadata": {"name": name, "namespace": namespace, "ownerReferences": [owner]},
        "spec": {
            "replicas": 0 if "kubeflow-resource-stopped" in annotations(notebook) else 1,
            "selector": {"matchLabels": {"statefulset": name}},
            "template": {
                "metadata": {"labels": pod_labels, "annotations": notes},
                "spec": notebook["spec"]["template"]["spec"],
            },
        },
    }
