"""Our edits to upstream's objects."""

import json
from collections.abc import Collection, Sequence

import yaml

from gpufleet.config import KubeflowConfig
from gpufleet.kubeflow import images, notebooks, training
from gpufleet.kubeflow.upstream import NotUpstream, editing, find, overwrite
from gpufleet.kubeflow.users import dex_login
from gpufleet.manifests.objects import Manifest, annotate, object_id
from gpufleet.model.fleet import Fleet
from gpufleet.yamlfile import dump_documents

# Deleting the first four would delete users' data. A runtime that a TrainJob uses cannot be deleted.
KEPT_KINDS = (
    "CustomResourceDefinition",
    "Namespace",
    "PersistentVolumeClaim",
    "Profile",
    "ClusterTrainingRuntime",
)
WEBHOOK_KINDS = ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration")
# Upstream gives some of these a namespace, which the server drops.
CLUSTER_KINDS = ("ClusterRole", "ClusterRoleBinding", "ClusterTrainingRuntime", "DecoratorController")
# Helm puts a digest of the release's Secrets here, so that a new password restarts those who read it.
SECRETS_DIGEST = "GPUFLEET_SECRETS_DIGEST"
APP_PAGES = {
    "notebooks": ("/jupyter/", "/tensorboards/", "/volumes/"),
    "pipelines": ("/pipeline/",),
    "katib": ("/katib/",),
}


def patch(objects: Sequence[Manifest], config: KubeflowConfig, fleet: Fleet) -> None:
    for manifest in objects:
        _drop_fields_of_others(manifest)
        # Kubernetes can make an aggregated role again while it is being deleted, which hangs Helm.
        if manifest["kind"] in KEPT_KINDS or "aggregationRule" in manifest:
            annotate(manifest, "helm.sh/resource-policy", "keep")
        if manifest["kind"] == "Service" and manifest["spec"].get("type", "ClusterIP") != "ClusterIP":
            raise NotUpstream(f"{object_id(manifest)} would be reachable from outside the cluster")
    images.move_istio(objects)
    _set_logins(objects, config)
    _prune_dashboard(objects, config.apps)
    if "notebooks" in config.apps:
        notebooks.fill_form(objects, fleet, config)
        notebooks.stop_when_idle(objects, config)
    if "pipelines" in config.apps:
        _require_password(find(objects, "Deployment/kubeflow/mysql"), "mysql-secret", "password")
    if "katib" in config.apps:
        _require_password(
            find(objects, "Deployment/kubeflow/katib-mysql"), "katib-mysql-secrets", "MYSQL_ROOT_PASSWORD"
        )
    if "trainer" in config.apps:
        # An unexpanded placeholder. JobSet makes its own certificate.
        jobsets = find(objects, "CustomResourceDefinition/jobsets.*")
        jobsets["metadata"]["annotations"].pop("cert-manager.io/inject-ca-from", None)
        training.refuse_sidecars(objects)
    if config.registry_mirror:
        images.mirror(objects, config.registry_mirror)


def _drop_fields_of_others(manifest: Manifest) -> None:
    """An upgrade would put back what a controller has since changed, or the server has dropped."""
    kind = manifest["kind"]
    manifest.pop("status", None)
    manifest["metadata"].pop("creationTimestamp", None)
    if kind in CLUSTER_KINDS:
        manifest["metadata"].pop("namespace", None)
    if kind == "ClusterRole" and ("aggregationRule" in manifest or not manifest.get("rules")):
        manifest.pop("rules", None)
    if kind == "CustomResourceDefinition":
        manifest["spec"].pop("preserveUnknownFields", None)
    if kind == "Secret" and not manifest.get("data"):
        manifest.pop("data", None)
    for webhook in manifest["webhooks"] if kind in WEBHOOK_KINDS else ():
        webhook["clientConfig"].pop("caBundle", None)
        if webhook["name"].endswith("validation.istio.io"):
            webhook.pop("failurePolicy", None)  # istiod sets it


def _require_password(database: Manifest, secret: str, key: str) -> None:
    container = database["spec"]["template"]["spec"]["containers"][0]
    replaced = ("MYSQL_ALLOW_EMPTY_PASSWORD", "MYSQL_ROOT_PASSWORD")
    others = [variable for variable in container["env"] if variable["name"] not in replaced]
    password = {"secretKeyRef": {"name": secret, "key": key}}
    container["env"] = [{"name": "MYSQL_ROOT_PASSWORD", "valueFrom": password}, *others]


def _set_logins(objects: Sequence[Manifest], config: KubeflowConfig) -> None:
    with editing(objects, "auth/dex", "auth/dex") as data:
        dex = yaml.safe_load(data["config.yaml"])
        overwrite(dex, staticPasswords=[dex_login(email) for email in sorted(u.email for u in config.users)])
        overwrite(dex["logger"], level="info")
        data["config.yaml"] = dump_documents(dex)
    for reader in ("auth/dex", "oauth2-proxy/oauth2-proxy"):
        annotate(
            find(objects, f"Deployment/{reader}")["spec"]["template"], "gpufleet/secrets", SECRETS_DIGEST
        )


def _prune_dashboard(objects: Sequence[Manifest], apps: Collection[str]) -> None:
    pages = tuple(page for app in apps for page in APP_PAGES.get(app, ()))

    def is_alive(entry: Manifest) -> bool:
        return any(item["link"].startswith(pages) for item in entry.get("items", [entry]))

    with editing(objects, "kubeflow/dashboard-config", "kubeflow/dashboard") as data:
        links = json.loads(data["links"])
        links |= {menu: list(filter(is_alive, links[menu])) for menu in ("menuLinks", "quickLinks")}
        data["links"] = json.dumps(links, indent=2)
