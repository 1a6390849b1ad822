"""Our edits to upstream's objects. One whose target is missing fails, since names move between releases."""

import json
from collections.abc import Sequence
from fnmatch import fnmatchcase

import yaml

from gpufleet import pins
from gpufleet.kubeflow.users import dex_login
from gpufleet.manifests.objects import Manifest, annotate, digest, object_id
from gpufleet.problems import UserError
from gpufleet.yamlfile import dump_documents

# Deleting any of these would delete users' data.
KEPT_KINDS = ("CustomResourceDefinition", "Namespace", "PersistentVolumeClaim", "Profile")
WEBHOOK_KINDS = ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration")


class NotUpstream(UserError):
    def __init__(self, difference: str) -> None:
        super().__init__(
            f"Kubeflow's source is not what gpufleet expects of {pins.KUBEFLOW_VERSION}: {difference}. "
            "Use an unchanged copy of that release."
        )


def find(objects: Sequence[Manifest], pattern: str) -> Manifest:
    found = [o for o in objects if fnmatchcase(object_id(o), pattern)]
    if len(found) != 1:
        raise NotUpstream(f"it has {len(found)} objects like {pattern}, not one")
    return found[0]


def patch(objects: Sequence[Manifest], users: Sequence[str]) -> None:
    for manifest in objects:
        _drop_fields_of_others(manifest)
        if manifest["kind"] in KEPT_KINDS:
            annotate(manifest, "helm.sh/resource-policy", "keep")
        if manifest["kind"] == "Service" and manifest["spec"].get("type", "ClusterIP") != "ClusterIP":
            raise NotUpstream(f"{object_id(manifest)} would be reachable from outside the cluster")
    _move_istio_images(objects)
    _give_mysql_a_password(objects)
    _set_logins(objects, users)
    del find(objects, "DecoratorController/*")["metadata"]["namespace"]  # the kind has no namespace


def _drop_fields_of_others(manifest: Manifest) -> None:
    """An upgrade would put back what a controller has since changed, or the server has dropped."""
    manifest.pop("status", None)
    manifest["metadata"].pop("creationTimestamp", None)
    if manifest["kind"] == "ClusterRole" and ("aggregationRule" in manifest or not manifest.get("rules")):
        manifest.pop("rules", None)
    if manifest["kind"] == "CustomResourceDefinition":
        manifest["spec"].pop("preserveUnknownFields", None)
    for webhook in manifest["webhooks"] if manifest["kind"] in WEBHOOK_KINDS else ():
        webhook["clientConfig"].pop("caBundle", None)
        if webhook["name"].endswith("validation.istio.io"):
            webhook.pop("failurePolicy", None)  # istiod sets it


def _move_istio_images(objects: Sequence[Manifest]) -> None:
    """The registry is also named inside ConfigMaps, where it picks every sidecar's image."""
    old, new = pins.ISTIO_REGISTRY_MOVE
    for manifest in objects:
        if old in (text := json.dumps(manifest)):
            manifest.update(json.loads(text.replace(old, new)))
    if new not in json.dumps(find(objects, "ConfigMap/istio-system/istio-sidecar-injector")):
        raise NotUpstream(f"the sidecar injector does not name {old}")


def _give_mysql_a_password(objects: Sequence[Manifest]) -> None:
    container = find(objects, "Deployment/kubeflow/mysql")["spec"]["template"]["spec"]["containers"][0]
    others = [variable for variable in container["env"] if variable["name"] != "MYSQL_ALLOW_EMPTY_PASSWORD"]
    password = {"secretKeyRef": {"name": "mysql-secret", "key": "password"}}
    container["env"] = [*others, {"name": "MYSQL_ROOT_PASSWORD", "valueFrom": password}]


def _set_logins(objects: Sequence[Manifest], users: Sequence[str]) -> None:
    data = find(objects, "ConfigMap/auth/dex")["data"]
    config = yaml.safe_load(data["config.yaml"])
    config["staticPasswords"] = [dex_login(email) for email in users]
    config["logger"]["level"] = "info"
    data["config.yaml"] = dump_documents(config)
    # Dex reads its config once, at start.
    annotate(find(objects, "Deployment/auth/dex")["spec"]["template"], "gpufleet/config", digest(config))
