"""Sorts Kubeflow's objects into the releases of layout.yaml."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from importlib.resources import files
from pathlib import Path

import yaml

from gpufleet import pins
from gpufleet.config import KubeflowConfig
from gpufleet.kubeflow import source
from gpufleet.kubeflow.build import build
from gpufleet.kubeflow.credentials import Secret, replace_secret
from gpufleet.kubeflow.patches import WEBHOOK_KINDS, NotUpstream, patch
from gpufleet.kubeflow.users import user_objects
from gpufleet.manifests.objects import Manifest, object_id
from gpufleet.problems import Finding

_LAYOUT = yaml.safe_load(files(__package__).joinpath("layout.yaml").read_text())


@dataclass(frozen=True)
class Release:
    """Installed as: the secrets, then the objects through Helm, then the webhook configurations.

    Helm does not wait for a webhook's `caBundle`, and until that is set the API server refuses what
    the webhook intercepts. So those stay outside Helm, where they can be waited for.
    """

    name: str
    after: tuple[str, ...]
    secrets: tuple[Secret, ...]
    objects: tuple[Manifest, ...]
    webhooks: tuple[Manifest, ...]


def kubeflow_releases(config: KubeflowConfig, base: Path) -> tuple[list[Release], list[Finding]]:
    """The releases in install order, and a warning if the source is not the pinned one."""
    trees = source.locate(config.source, base)
    users = sorted(config.users)
    built = build(trees, [path for paths in _LAYOUT["components"].values() for path in paths])
    components = {
        name: [o for path in paths for o in built[path]] for name, paths in _LAYOUT["components"].items()
    }
    components["users"] = [o for email in users for o in user_objects(email)]
    patch([o for objects in components.values() for o in objects], users)

    placed: dict[str, list[Manifest]] = {name: [] for name in _LAYOUT["releases"]}
    for component, objects in components.items():
        for manifest in objects:
            placed[_release_of(component, manifest)].append(manifest)
    return [_release(name, objects, users) for name, objects in placed.items()], _warnings(trees)


def _release_of(component: str, manifest: Manifest) -> str:
    description = f"{component} {manifest['apiVersion']} {object_id(manifest)}"
    rule: str = next(
        name for pattern, name in _LAYOUT["placement"].items() if fnmatchcase(description, pattern)
    )
    if (name := rule.format(component=component)) not in _LAYOUT["releases"]:
        raise NotUpstream(f"no release takes {object_id(manifest)}")
    return name


def _release(name: str, objects: Sequence[Manifest], users: Sequence[str]) -> Release:
    return Release(
        name,
        after=tuple(_LAYOUT["releases"][name]),
        secrets=tuple(replace_secret(o, users) for o in objects if o["kind"] == "Secret"),
        objects=tuple(o for o in objects if o["kind"] not in ("Secret", *WEBHOOK_KINDS)),
        webhooks=tuple(o for o in objects if o["kind"] in WEBHOOK_KINDS),
    )


def _warnings(trees: Sequence[source.Tree]) -> list[Finding]:
    differing = " and ".join(f"{tree.archive.name}/" for tree in trees if not tree.is_pinned)
    message = (
        f"the files in {differing} do not match the digests of Kubeflow {pins.KUBEFLOW_VERSION}. "
        "Install them on a real cluster only if you know how they differ."
    )
    return [Finding("gpufleet:kubeflow.source", message, "warning")] if differing else []
