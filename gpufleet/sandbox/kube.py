"""The few calls to a sandbox cluster's API server that the stand-ins need, on plain data."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import requests

Object = dict[str, Any]

_GROUPS = {
    "apps/v1": ("daemonsets", "deployments", "statefulsets"),
    "kubeflow.org/v1": ("notebooks", "profiles"),
    "admissionregistration.k8s.io/v1": ("mutatingwebhookconfigurations", "validatingwebhookconfigurations"),
    "cert-manager.io/v1": ("certificates", "clusterissuers", "issuers"),
    "coordination.k8s.io/v1": ("leases",),
    "storage.k8s.io/v1": ("storageclasses",),
}


class Refused(Exception):
    pass


@dataclass(frozen=True)
class Kube:
    """Speaks as the cluster's own administrator. A kind is named by its plural, like `pods`."""

    folder: Path

    @property
    def endpoint(self) -> str:
        return (self.folder / "endpoint").read_text()

    @property
    def proxy(self) -> str:
        """The URL of the proxy that stands for the cluster's network."""
        return (self.folder / "proxy").read_text()

    @property
    def certificate(self) -> Path:
        return self.folder / "apiserver.crt"

    @cached_property
    def _session(self) -> requests.Session:
        session = requests.Session()
        session.trust_env = False
        session.verify = str(self.certificate)
        session.headers["Authorization"] = "Bearer " + (self.folder / "tokens.csv").read_text().split(",")[0]
        return session

    def is_ready(self) -> bool:
        try:
            return self._session.get(f"{self.endpoint}/readyz", timeout=5).ok
        except OSError:
            return False

    def all(self, kind: str, namespace: str = "") -> list[Object]:
        return list((self.call("GET", kind, namespace) or {}).get("items") or ())

    def get(self, kind: str, namespace: str, name: str) -> Object | None:
        return self.call("GET", kind, namespace, name)

    def apply(self, manifest: Mapping[str, Any]) -> Object:
        kind = manifest["kind"].lower().removesuffix("y") + ("ies" if manifest["kind"][-1] == "y" else "s")
        applied = self.call(
            "PATCH",
            kind,
            *place(manifest),
            api=manifest["apiVersion"],
            json=manifest,
            params={"fieldManager": "sandbox", "force": "true"},
            headers={"Content-Type": "application/apply-patch+yaml"},
        )
        if applied is None:
            raise Refused(f"there is no place for the {manifest['kind']} {'/'.join(place(manifest))}")
        return applied

    def patch(self, kind: str, target: Mapping[str, Any], change: Mapping[str, Any]) -> None:
        """A JSON merge patch. One that holds a `status` goes to that subresource."""
        part = "status" if "status" in change else ""
        headers = {"Content-Type": "application/merge-patch+json"}
        self.call("PATCH", kind, *place(target), part, json=change, headers=headers)

    def delete(self, kind: str, target: Mapping[str, Any]) -> None:
        self.call("DELETE", kind, *place(target), json={"gracePeriodSeconds": 0})

    def token_of(self, namespace: str, account: str) -> str:
        week = {"spec": {"expirationSeconds": 7 * 24 * 3600}}
        granted = self.call("POST", "serviceaccounts", namespace, account, "token", json=week) or {}
        return str(granted["status"]["token"])

    def call(
        self, method: str, kind: str, namespace: str, *rest: str, api: str = "", **options: Any
    ) -> Object | None:
        api = api or next((group for group, kinds in _GROUPS.items() if kind in kinds), "v1")
        parts = ["apis" if "/" in api else "api", api, namespace and f"namespaces/{namespace}", kind, *rest]
        url = "/".join([self.endpoint, *filter(None, parts)])
        response = self._session.request(method, url, timeout=30, **options)
        if response.status_code == 404:
            return None
        if not response.ok:
            raise Refused(response.text)
        return dict(response.json())


def place(target: Mapping[str, Any]) -> tuple[str, str]:
    return target["metadata"].get("namespace", ""), target["metadata"]["name"]


def labels(target: Mapping[str, Any]) -> dict[str, str]:
    return dict(target["metadata"].get("labels") or {})


def annotations(target: Mapping[str, Any]) -> dict[str, str]:
    return dict(target["metadata"].get("annotations") or {})


def condition(target: Mapping[str, Any], kind: str) -> Object:
    return next((c for c in target.get("status", {}).get("conditions") or () if c["type"] == kind), {})


def holds(target: Mapping[str, Any], kind: str) -> bool:
    return condition(target, kind).get("status") == "True"


def kubeconfig(name: str, cluster: Mapping[str, str], user: Mapping[str, Any]) -> Object:
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": name, "cluster": cluster}],
        "users": [{"name": name, "user": user}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
        "current-context": name,
    }
