"""JupyterHub's profiles, as KubeSpawner makes their pods."""

import itertools
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from pydantic.alias_generators import to_camel

from gpufleet.base.document import PLACEHOLDER, Malformed, Unknowable, find, list_at, map_at, merged, text_at
from gpufleet.base.errors import did_you_mean, show
from gpufleet.fleet.pod import node_affinity
from gpufleet.offline.workloads.fields import field_faults, fields_of
from gpufleet.offline.workloads.workload import Dialect, Role, Workload

MAX_COMBINATIONS = 500
OVERRIDE = "kubespawner_override"
_PROFILE_KEYS = ("display_name", "slug", "description", "default", "profile_options", OVERRIDE)
DIALECT = Dialect(
    "extra_resource_limits",
    "extra_resource_guarantees",
    names={
        ("limit", "cpu"): "cpu_limit",
        ("request", "cpu"): "cpu_guarantee",
        ("limit", "memory"): "mem_limit",
        ("request", "memory"): "mem_guarantee",
    },
    plain_numbers=True,
)
# The spawner's settings that shape a pod, and where the Helm chart has each under `singleuser`.
SETTINGS = {
    "cpu_guarantee": "cpu.guarantee",
    "cpu_limit": "cpu.limit",
    "mem_guarantee": "memory.guarantee",
    "mem_limit": "memory.limit",
    "extra_resource_guarantees": "extraResource.guarantees",
    "extra_resource_limits": "extraResource.limits",
    "node_selector": "nodeSelector",
    "node_affinity_required": "extraNodeAffinity.required",
    "tolerations": "extraTolerations",
    "extra_containers": "extraContainers",
    "init_containers": "initContainers",
    "extra_pod_config": "extraPodConfig",
    "image": "image.name",
}
_CHART_TOLERATIONS = [
    {"key": key, "value": "user", "effect": "NoSchedule"}
    for key in ("hub.jupyter.org/dedicated", "hub.jupyter.org_dedicated")
]


def is_profile(document: Any) -> bool:
    """Whether a value looks like a KubeSpawner profile."""
    return isinstance(document, dict) and not {"display_name", OVERRIDE}.isdisjoint(document)


def helm_values(document: Any) -> dict[str, Any] | None:
    """JupyterHub's own values, which a parent chart nests under its names."""
    if not isinstance(document, dict):
        return None
    return (
        document
        if "singleuser" in document or "KubeSpawner" in str(document.get("hub"))
        else next(filter(None, map(helm_values, document.values())), None)
    )


def from_chart(values: dict[str, Any]) -> Iterator[Workload]:
    """Reads the profiles in the values of JupyterHub's chart.

    With the chart's defaults: 1G of memory, two tolerations, and a volume for each user.
    """
    user = map_at(values, "singleuser")
    spawner = {name: value for name, path in SETTINGS.items() if (value := find(user, path)) is not None}
    if "guarantee" not in map_at(user, "memory"):
        spawner["mem_guarantee"] = "1G"
    if tag := find(user, "image.tag"):
        spawner["image"] = f"{spawner.get('image')}:{tag}"
    common = list_at(values, "scheduling.userPods.tolerations") or _CHART_TOLERATIONS
    spawner["tolerations"] = [*common, *list_at(user, "extraTolerations")]
    if find(values, "scheduling.userPods.nodeAffinity.matchNodePurpose") == "require":
        purpose = {"key": "hub.jupyter.org/node-purpose", "operator": "In", "values": ["user"]}
        spawner["node_affinity_required"] = [
            *_items(spawner, "node_affinity_required"),
            {"matchExpressions": [purpose]},
        ]
    spawner["storage_pvc_ensure"] = (text_at(user, "storage.type") or "dynamic") == "dynamic"
    spawner["storage_class"] = find(user, "storage.dynamic.storageClass")
    # The chart applies hub.config last, so it overrides `singleuser`.
    configured = map_at(values, "hub.config.Spawner") | map_at(values, "hub.config.KubeSpawner")
    spawner |= configured
    faults = tuple(field_faults(user, "JupyterHub singleuser", "singleuser", with_types=False))
    if re.search(r"\bprofile_list\b", str(find(values, "hub.extraConfig"))):
        unknown = "hub.extraConfig changes the profiles in Python. Give gpufleet that list as a .py file."
        yield Workload("profile", "hub.extraConfig", unknowns=(unknown,))
    listed = (
        list_at(configured, "profile_list") or list_at(user, "profileList") or [{"display_name": "default"}]
    )
    yield from (replace(each, faults=(*faults, *each.faults)) for each in from_list(listed, spawner))


def from_list(profiles: list[Any], spawner: dict[str, Any]) -> Iterator[Workload]:
    """Reads a list of KubeSpawner profiles into workloads."""
    for number, profile in enumerate(profiles, 1):
        name = str(profile.get("display_name", number)) if isinstance(profile, dict) else str(number)
        bare = Workload("profile", name, dialect=DIALECT)
        try:
            yield from list(_variants(bare, profile, spawner))
        except Malformed as error:
            yield replace(bare, faults=(str(error),))
        except Unknowable as error:
            yield replace(bare, unknowns=(str(error),))


def _variants(bare: Workload, profile: Any, spawner: dict[str, Any]) -> Iterator[Workload]:
    """One for each combination of the choices that change more than the image."""
    spawner = merged(spawner, map_at(profile, OVERRIDE))
    options, images = [], []
    faults = [
        *_slips(profile, _PROFILE_KEYS),
        *(s for o in map_at(profile, "profile_options").values() for s in _option_slips(o)),
    ]
    for option in map_at(profile, "profile_options").values():
        choices = {name: map_at(choice, OVERRIDE) for name, choice in map_at(option, "choices").items()}
        if any(key in SETTINGS and key != "image" for each in choices.values() for key in each):
            options.append(choices.items())
        else:
            images += [text_at(each, "image") for each in choices.values()]
    if math.prod(map(len, options)) > MAX_COMBINATIONS:
        raise Unknowable(f"its options make over {MAX_COMBINATIONS} combinations. Give gpufleet fewer.")
    for combination in itertools.product(*options):
        chosen = spawner
        for _, override in combination:
            chosen = merged(chosen, override)
        picks = ", ".join(name for name, _ in combination)
        role = Role(pod_of(chosen), other_images=tuple(images))
        unknown = (
            *_slips(chosen, fields_of("JupyterHub KubeSpawner")),
            *field_faults(role.spec, "v1 PodSpec", with_types=False),
        )
        name = f"{bare.name} ({picks})" if picks else bare.name
        yield replace(bare, name=name, roles=(role,), faults=(*faults, *unknown))


def _option_slips(option: Any) -> Iterator[str]:
    yield from _slips(option, ("display_name", "choices", "unlisted_choice"))
    for choice in map_at(option, "choices").values():
        yield from _slips(choice, _PROFILE_KEYS)


def _slips(given: Any, known: Sequence[str]) -> Iterator[str]:
    """Hubs add keys of their own for their hooks to read, so only a key that is nearly a known one counts."""
    for key in sorted(map_at(given, "").keys() - {*known}):
        if near := did_you_mean(key, known, cutoff=0.85):
            yield f"{key[:100]} is an unknown field, which KubeSpawner ignores.{near}"


def pod_of(spawner: dict[str, Any]) -> dict[str, Any]:
    """The pod that KubeSpawner makes from these settings."""

    def amounts(side: str) -> dict[str, Any]:
        own = {"cpu": _cpus(spawner, f"cpu_{side}"), "memory": _bytes(spawner, f"mem_{side}")}
        return {name: amount for name, amount in own.items() if amount} | map_at(
            spawner, f"extra_resource_{side}s"
        )

    notebook = {
        "name": "notebook",
        "image": spawner.get("image") or "jupyterhub/singleuser",
        "resources": {"requests": amounts("guarantee"), "limits": amounts("limit")},
    }
    home = {
        "ephemeral": {"volumeClaimTemplate": {"spec": {"storageClassName": spawner.get("storage_class")}}}
    }
    return {
        # The spawner's own volumes are not followed, so neither are the mounts of them.
        "containers": [notebook, *(c | {"volumeMounts": None} for c in _items(spawner, "extra_containers"))],
        "initContainers": [c | {"volumeMounts": None} for c in _items(spawner, "init_containers")],
        "nodeSelector": spawner.get("node_selector"),
        "tolerations": _items(spawner, "tolerations"),
        "affinity": node_affinity(_items(spawner, "node_affinity_required")),
        "volumes": [home] if spawner.get("storage_pvc_ensure") else [],
    } | _camel(map_at(spawner, "extra_pod_config"))


def _items(spawner: dict[str, Any], setting: str) -> list[dict[str, Any]]:
    """A list, or a map that is read in the order of its keys."""
    given = spawner.get(setting)
    items = [given[key] for key in sorted(given)] if isinstance(given, dict) else list_at(spawner, setting)
    return [_camel(map_at(item, "")) for item in items]


def _camel(fields: dict[str, Any]) -> dict[str, Any]:
    """KubeSpawner takes a field by either spelling."""
    return {to_camel(key) if "_" in key else key: value for key, value in fields.items()}


def _cpus(spawner: dict[str, Any], setting: str) -> Any:
    value = spawner.get(setting)
    if isinstance(value, str) and not PLACEHOLDER.search(value):
        raise Malformed(f"KubeSpawner refuses {setting} {show(value)}. Write a number, without quotes.")
    return value


def _bytes(spawner: dict[str, Any], setting: str) -> Any:
    """JupyterHub's G is Kubernetes' Gi."""
    value = spawner.get(setting)
    if not isinstance(value, str) or PLACEHOLDER.search(value):
        return value
    if not (match := re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]*)?)([KMGT])", value)):
        raise Malformed(
            f"KubeSpawner refuses {setting} {show(value)}. Write bytes, or a size like 512M or 4G."
        )
    return int(float(match[1]) * 1024 ** ("KMGT".index(match[2]) + 1))
