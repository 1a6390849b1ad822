"""Karpenter's NodePool, with its EC2NodeClass. A pool becomes one group for each number of GPUs."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from gpufleet.base.document import Malformed, find, map_at, text_at
from gpufleet.base.labels import GPU_RESOURCE, INSTANCE_TYPE, ZONE
from gpufleet.base.quantity import parse_quantity
from gpufleet.fleet.catalogue.instances import CATALOGUE, InstanceType
from gpufleet.fleet.pod import Expression
from gpufleet.offline.importing.draft import ClusterDraft, GroupDraft, taints_of
from gpufleet.offline.importing.source import Source, is_placeholder

_CAPACITY = "karpenter.sh/capacity-type"
_OF_TYPE = re.compile(r"(karpenter\.k8s\.aws|eks\.amazonaws\.com)/instance-")
# A group takes only the pods that fit its smallest type, so a wide choice of types is narrowed.
MOST_TYPES = 5


def read(pools: list[Source], classes: list[Source]) -> ClusterDraft:
    """Reads NodePools and their EC2NodeClasses into a draft."""
    draft = ClusterDraft()
    by_name = {each.text("metadata.name"): _node_class(each, draft) for each in classes}
    for pool in pools:
        pool.take("spec.template.spec.nodeClassRef")
        name = text_at(pool.document, "spec.template.spec.nodeClassRef.name")
        if name not in by_name:
            pool.note(
                f"its node class {name} is not in the files, so its disk and tags are gpufleet's defaults."
            )
        draft.groups += _groups(pool, dict(by_name.get(name, {})))
    return draft


def _node_class(source: Source, draft: ClusterDraft) -> dict[str, Any]:
    for term in source.items("spec.subnetSelectorTerms") + source.items("spec.securityGroupSelectorTerms"):
        name = str(map_at(term, "tags").get("karpenter.sh/discovery") or "")
        draft.name = draft.name or ("" if is_placeholder(name) else name)
    if find(source.document, "spec.subnetSelectorTerms") or find(
        source.document, "spec.securityGroupSelectorTerms"
    ):
        source.note("left out its selectors of subnets and security groups. The stack makes a new VPC.")
    settings: dict[str, Any] = {
        "tags": source.pairs("spec.tags"),
        "localDisks": source.text("spec.instanceStorePolicy") == "RAID0",
    }
    disks = [
        source.part(f"disk {text_at(d, 'deviceName')}", d) for d in source.items("spec.blockDeviceMappings")
    ]
    # On Bottlerocket the second disk holds the images, so the largest disk is the one that counts.
    sizes = [math.ceil(_quantity(disk, "ebs.volumeSize") / 2**30) for disk in disks]
    for disk, size in zip(disks, sizes, strict=True):
        if size < max(sizes) or "diskSize" in settings:
            disk.note("left out: a node has one disk.")
            continue
        settings |= {"diskSize": size, "diskType": disk.text("ebs.volumeType")}
        for path in ("deviceName", "rootVolume", "ebs.encrypted", "ebs.deleteOnTermination"):
            disk.take(path)
        disk.note_the_rest()
    terms = source.items("spec.capacityReservationSelectorTerms")
    if len(terms) == 1 and (reservation := text_at(terms[0], "id")):
        settings["reservation"] = reservation
    elif terms:
        source.note("left out capacityReservationSelectorTerms: a group takes one reservation, by its id.")
    source.note_the_rest()
    return settings


def _groups(pool: Source, settings: dict[str, Any]) -> Iterator[GroupDraft]:
    rules = [_requirement(pool, each) for each in pool.items("spec.template.spec.requirements")]
    reservation, tags = settings.pop("reservation", None), settings.pop("tags", {})
    settings["capacity"] = _capacity(pool, rules, reservation)
    if (idle := pool.text("spec.disruption.consolidateAfter")) == "Never":
        pool.note("consolidateAfter: Never is not carried. An unused node goes after idleTimeout.")
    else:
        settings["idleTimeout"] = "1s" if idle == "0s" else idle
    zones = next((rule.values for rule in rules if rule.key == ZONE and rule.operator == "In"), [])
    labels = pool.pairs("spec.template.metadata.labels")
    taints, name = taints_of(pool, "spec.template.spec.taints"), pool.text("metadata.name")
    common = GroupDraft(pool, name, [], 0, 1, zones, labels, taints, tags, [], settings)
    limits = {key: _quantity(pool, f"spec.limits.{key}") for key in ("cpu", "memory")}
    limits["gpus"] = _parsed(map_at(pool.document, "spec.limits").get(GPU_RESOURCE), "spec.limits")
    pool.take("spec.limits")
    shapes = _shapes(pool, rules)
    if not shapes:
        pool.note("no instance type in gpufleet's catalogue meets its requirements.")
        yield common
    elif shapes[1:]:
        pool.note(
            f"it becomes {len(shapes)} groups, since a group's types agree in GPUs and architecture. "
            "Its limits apply to each."
        )
    for types in shapes:
        first = types[0]
        ending = f"-{first.gpus}gpu" * bool(first.gpus) + "-arm" * (first.architecture == "arm64")
        yield replace(
            common,
            name=name + (ending if shapes[1:] else ""),
            types=[kind.name for kind in types],
            max_size=_max_size(pool, types, limits),
            labels=dict(labels),
            taints=list(taints),
            tags=dict(tags),
            settings=dict(settings),
        )


def _requirement(pool: Source, given: Any) -> Expression:
    part = pool.part(f"requirement {text_at(given, 'key')}", given)
    key, operator, values = (
        _OF_TYPE.sub("instance-", part.text("key")),
        part.text("operator"),
        part.texts("values"),
    )
    if operator in ("Gte", "Lte") and len(values) == 1 and values[0].isdecimal():
        operator, values = operator[:2], [str(int(values[0]) + (-1 if operator == "Gte" else 1))]
    if key not in (_CAPACITY, ZONE, *_labels(CATALOGUE["g6.xlarge"])) or (key == ZONE and operator != "In"):
        part.note("left out: gpufleet cannot choose instance types or zones by it.")
    part.note_the_rest()
    return Expression(key=key, operator=operator, values=values)


def _labels(kind: InstanceType) -> dict[str, str | None]:
    """The labels by which Karpenter chooses a type, without their domain. A CPU type lacks some."""
    family, _, size = kind.name.partition(".")
    category, generation = re.findall(r"([a-z]+)(\d+)", family)[0]
    gpu = {
        "name": kind.gpu_name.lower().replace(" ", "-"),
        "manufacturer": "nvidia",
        "count": kind.gpus,
        "memory": kind.gpu_memory_mib,
    }
    facts = {"family": family, "size": size, "category": category, "generation": generation}
    facts |= {"cpu": kind.vcpus, "memory": kind.memory_mib, "local-nvme": kind.local_disk_gb or None}
    facts |= {f"gpu-{key}": value if kind.gpus else None for key, value in gpu.items()}
    return {
        INSTANCE_TYPE: kind.name,
        "kubernetes.io/arch": "arm64" if kind.architecture == "arm64" else "amd64",
        "kubernetes.io/os": "linux",
        **{f"instance-{key}": None if value is None else str(value) for key, value in facts.items()},
    }


def _shapes(pool: Source, rules: list[Expression]) -> list[list[InstanceType]]:
    """The types that meet the requirements, cheapest first, by their number of GPUs and architecture."""
    listed = [
        name for rule in rules if (rule.key, rule.operator) == (INSTANCE_TYPE, "In") for name in rule.values
    ]
    if unknown := [name for name in listed if name not in CATALOGUE]:
        pool.note(f"left out {', '.join(unknown)}: not in the catalogue. See gpufleet:instanceSpecs.")
    by_shape = defaultdict(list)
    for kind in sorted(CATALOGUE.values(), key=lambda kind: kind.price):
        labels = _labels(kind)
        present = {key: value for key, value in labels.items() if value is not None}
        if all(rule.holds(present) for rule in rules if rule.key in labels) and (listed or not kind.retired):
            by_shape[kind.gpus, kind.architecture].append(kind)
    if listed:
        return [
            sorted(types, key=lambda kind: listed.index(kind.name)) for _, types in sorted(by_shape.items())
        ]
    if any(not gpus for gpus, _ in by_shape) and any(gpus for gpus, _ in by_shape):
        pool.note("it allows types with and without GPUs. Only those without are carried.")
        by_shape = defaultdict(list, {shape: types for shape, types in by_shape.items() if not shape[0]})
    return [_narrowed(pool, types) for _, types in sorted(by_shape.items())]


def _narrowed(pool: Source, types: list[InstanceType]) -> list[InstanceType]:
    usable = [kind for kind in types if kind.vcpus >= 4 and not kind.fractional] or types
    kept = [kind for kind in usable if kind.vcpus == usable[0].vcpus][:MOST_TYPES]
    if len(kept) < len(types):
        pool.note(
            f"of {len(types)} types that it allows, {', '.join(kind.name for kind in kept)} are "
            "carried. A group "
            "takes only the pods that fit its smallest type, so add a group for larger pods."
        )
    return kept


def _capacity(pool: Source, rules: list[Expression], reservation: str | None) -> Any:
    rule = next((each for each in rules if each.key == _CAPACITY), None)
    allowed = [kind for kind in ("reserved", "spot", "on-demand") if rule and rule.holds({_CAPACITY: kind})]
    if reservation and "reserved" in allowed:
        pool.note(f"if {reservation} is a Capacity Block, write `capacity: {{block: {reservation}}}`.")
        return {"reservation": reservation}
    if "spot" in allowed and "on-demand" in allowed:
        pool.note(
            "it mixes spot and on demand, and is carried as on demand. Add a twin with `capacity: spot`."
        )
    elif allowed == ["reserved"]:
        pool.note("it buys only reserved capacity, and is carried as on demand. Write the id in `capacity`.")
    return "spot" if "spot" in allowed and "on-demand" not in allowed else None


def _max_size(pool: Source, types: list[InstanceType], limits: dict[str, float]) -> int:
    sizes = {
        "gpus": types[0].gpus,
        "cpu": max(t.vcpus for t in types),
        "memory": max(t.memory_mib for t in types) * 2**20,
    }
    if replicas := pool.count("spec.replicas"):
        pool.note("its fixed number of replicas becomes its maxSize.")
        return replicas
    if not (counts := [int(limit // sizes[key]) for key, limit in limits.items() if limit and sizes[key]]):
        pool.note("it has no limit, and a group needs one, so its maxSize is 1. Raise it.")
    return min(max(min(counts, default=1), 1), 1000)


def _quantity(source: Source, path: str) -> float:
    return _parsed(source.text(path), path)


def _parsed(value: object, path: str) -> float:
    try:
        return float(parse_quantity(value or 0))
    except ValueError as error:
        raise Malformed(f"{path}: {value} {error}") from None
