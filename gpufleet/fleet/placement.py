"""What a workload says to reach a group, and how a menu names the group."""

import math
from collections.abc import Iterable

from gpufleet.base import pins
from gpufleet.base.labels import Taint
from gpufleet.fleet.catalogue import prices
from gpufleet.fleet.fleet import Fleet
from gpufleet.fleet.node import NodeModel
from gpufleet.fleet.resources import Resources


def offered_groups(fleet: Fleet) -> list[NodeModel]:
    """The groups that can have a node, cheapest first."""
    return sorted((node for node in fleet.nodes if node.config.max_size), key=lambda node: node.rank)


def tolerations(taints: Iterable[Taint]) -> list[dict[str, str]]:
    """The tolerations that a pod needs for these taints."""
    return [
        {"key": t.key, **({"operator": "Equal", "value": t.value} if t.value else {"operator": "Exists"})}
        | {"effect": t.effect}
        for t in taints
    ]


def room_for_notebook(fleet: Fleet, node: NodeModel) -> Resources:
    """The most that a notebook can request, beside Istio's sidecar."""
    return fleet.largest_pod(node) - Resources(*pins.ISTIO_SIDECAR_REQUESTS)


def summary(fleet: Fleet, node: NodeModel) -> str:
    """Describes a group for a menu, like `train: 8 x V100 (32 GiB), up to 95 CPUs and 708 GiB, $31.21/h`."""
    room = room_for_notebook(fleet, node)
    sizes = f"up to {room.cpu_milli // 100 / 10:g} CPUs and {room.memory_mib // 1024} GiB"
    return (
        f"{node.group}: {node.accelerator.describe(node, with_memory=True)}, {sizes}, {_price(fleet, node)}"
    )


def _price(fleet: Fleet, node: NodeModel) -> str:
    if node.capacity.is_prepaid:
        return "prepaid"
    if node.hourly == math.inf:
        return "price unknown"
    is_local = fleet.stack.region == prices.REGION or all(kind.price_source for kind in node.types)
    if node.capacity.is_discounted:
        return (
            f"{node.capacity.setting}, "
            f"{node.price_qualifier}{'' if is_local else 'about '}${node.hourly:.2f}/h"
        )
    is_exact = is_local and len(node.types) == 1
    return f"{'' if is_exact else 'about '}${node.hourly:.2f}/h"
