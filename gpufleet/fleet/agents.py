"""The user's own DaemonSets (`nodeAgents`), made to reach every node."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from gpufleet.base.errors import UserError, did_you_mean
from gpufleet.base.labels import GPU_RESOURCE
from gpufleet.base.yamlfile import read_documents, user_path
from gpufleet.fleet.pod import Part, PodSpec

TOLERATE_EVERYTHING = [{"operator": "Exists"}]
DEFAULT_NAMESPACE = "kube-system"

_RBAC = "rbac.authorization.k8s.io/v1"
# What an agent's file may hold: kind -> (apiVersion, whether it lives in a namespace).
KINDS = {
    "DaemonSet": ("apps/v1", True),
    "ServiceAccount": ("v1", True),
    "ConfigMap": ("v1", True),
    "Service": ("v1", True),
    "Role": (_RBAC, True),
    "RoleBinding": (_RBAC, True),
    "ClusterRole": (_RBAC, False),
    "ClusterRoleBinding": (_RBAC, False),
    "CSIDriver": ("storage.k8s.io/v1", False),
}


# The parts of an object that we read. The API server judges the rest.
class _Template(Part):
    spec: PodSpec


class _DaemonSetSpec(Part):
    template: _Template


class _Metadata(Part):
    name: str
    namespace: str | None = None
    annotations: dict[str, str] | None = None


class _Object(Part):
    metadata: _Metadata


class _DaemonSet(_Object):
    spec: _DaemonSetSpec


@dataclass(frozen=True)
class Agent:
    """One file of `nodeAgents`."""

    file: str
    objects: tuple[Mapping[str, Any], ...]

    @classmethod
    def read(cls, file: str, base: Path) -> "Agent":
        """Reads and checks a file. Raises `UserError`."""
        objects = tuple(_prepare(document, file) for document in read_documents(user_path(base, file)))
        agent = cls(file, objects)
        if not agent.pods:
            raise UserError(f"{file} holds no DaemonSet. Add one, or remove the file from the list.")
        return agent

    @cached_property
    def pods(self) -> list[PodSpec]:
        """The pod of each DaemonSet in the file."""
        daemon_sets = (o for o in self.objects if o["kind"] == "DaemonSet")
        return [PodSpec.model_validate(o["spec"]["template"]["spec"]) for o in daemon_sets]


def _prepare(document: Any, file: str) -> dict[str, Any]:
    kind = str(document.get("kind")) if isinstance(document, dict) else None
    if kind not in KINDS:
        found = f"a {kind}" if kind not in (None, "None") else "a document with no kind"
        hint = did_you_mean(str(kind), KINDS) or " Remove it."
        raise UserError(f"{file} holds {found}.{hint} An agent's file takes {', '.join(KINDS)}.")
    api_version, namespaced = KINDS[kind]
    if document.get("apiVersion") != api_version:
        raise UserError(
            f"{file}: the {kind} has apiVersion {document.get('apiVersion')}. Write {api_version}."
        )
    try:
        (_DaemonSet if kind == "DaemonSet" else _Object).model_validate(document)
    except ValidationError as failure:
        faults = (f"{'.'.join(map(str, e['loc']))}: {_plain(e['msg'])}" for e in failure.errors())
        raise UserError(f"{file}: in the {kind}, {'; '.join(faults)}") from None

    # Fields that the server fills in, as in a file saved by `kubectl get -o yaml`, cannot be applied.
    metadata = {k: v for k, v in document["metadata"].items() if k in ("name", "labels", "annotations") and v}
    if namespaced:
        metadata["namespace"] = document["metadata"].get("namespace") or DEFAULT_NAMESPACE
    prepared: dict[str, Any] = {k: v for k, v in document.items() if k != "status"} | {"metadata": metadata}
    if kind == "DaemonSet":
        spec = prepared["spec"]["template"]["spec"]
        if PodSpec.model_validate(spec).requests.get(GPU_RESOURCE):
            raise UserError(
                f"{file}: {metadata['name']} asks for a GPU on every node. Remove {GPU_RESOURCE}."
            )
        spec["tolerations"] = TOLERATE_EVERYTHING
    return prepared


def _plain(message: str) -> str:
    return message.removeprefix("Value error, ").partition(" or instance of")[0]
