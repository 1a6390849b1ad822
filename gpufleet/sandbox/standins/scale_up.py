"""cluster-autoscaler's choice of a group to grow, with its blind spots."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal

from gpufleet.sandbox.kube import Object
from gpufleet.sandbox.standins.fitting import Room, amounts
from gpufleet.sandbox.standins.world import cloud_labels, gpu_count

TEMPLATE = "k8s.io/cluster-autoscaler/node-template/"
KUBE_PROXY = {"containers": [{"resources": {"requests": {"cpu": "100m"}}}]}


@dataclass(frozen=True)
class Candidate:
    """`shape` is a new node of the group, and `headroom` how many more the group may have."""

    name: str
    shape: Room
    headroom: int


def tagged(tags: Mapping[str, str], section: str) -> dict[str, str]:
    prefix = f"{TEMPLATE}{section}/"
    return {key.removeprefix(prefix): value for key, value in tags.items() if key.startswith(prefix)}


def imagined_node(tags: Mapping[str, str], instance_type: Object, zone: str) -> Room:
    """Nothing is reserved and there is no disk, unless tags say so. A malformed tag is dropped in silence."""
    free = {
        "cpu": Decimal(instance_type["VCpuInfo"]["DefaultVCpus"]),
        "memory": Decimal(instance_type["MemoryInfo"]["SizeInMiB"] * 2**20),
        "pods": Decimal(110),
        "nvidia.com/gpu": Decimal(gpu_count(instance_type)),
    }
    for name, quantity in tagged(tags, "resources").items():
        with suppress(ValueError):
            free |= amounts({name: quantity})
    taints = tuple(
        {"key": key, "value": match[1], "effect": match[2]}
        for key, text in tagged(tags, "taint").items()
        if (match := re.fullmatch(r"(.*):(NoSchedule|NoExecute|PreferNoSchedule)", text))
    )
    return Room(cloud_labels(instance_type, zone) | tagged(tags, "label"), taints, free).less([KUBE_PROXY])


def place_pods(pods: Sequence[Object], rooms: Sequence[Room]) -> list[Object]:
    """The pods that are left over once the rooms are full."""
    free, left = list(rooms), []
    for pod in pods:
        index = next((index for index, room in enumerate(free) if room.fits(pod)), None)
        if index is None:
            left.append(pod)
        else:
            free[index] = free[index].less([pod])
    return left


def choose(
    pods: Sequence[Object], candidates: Sequence[Candidate], priorities: Mapping[int, Sequence[str]]
) -> tuple[str, int] | None:
    """A group and the number of nodes to add: by priority, and then by the least CPU bought."""
    options = []
    for candidate in candidates:
        left, count = [pod for pod in pods if candidate.shape.fits(pod)], 0
        while left and count < candidate.headroom:
            left, count = place_pods(left, [candidate.shape]), count + 1
        if count:
            ranks = [
                rank for rank, names in priorities.items() if any(re.search(n, candidate.name) for n in names)
            ]
            options.append(
                (-max(ranks, default=0), count * candidate.shape.free["cpu"], candidate.name, count)
            )
    return min(options)[2:] if options else None
