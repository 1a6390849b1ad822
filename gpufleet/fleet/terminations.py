"""Decides whether applying a fleet terminates running nodes. `plan` and the guard both ask this."""

from collections.abc import Mapping
from typing import Literal

from gpufleet.fleet.capacity.base import Capacity
from gpufleet.fleet.fleet import Fleet
from gpufleet.fleet.node import zone_shares

TerminationCause = Literal["size", "hibernation", "capacity"]


def terminations(
    fleet: Fleet, group: str, zone: str, running: int, bought_as: Capacity
) -> dict[TerminationCause, int]:
    """For each cause that would terminate nodes of a group in one zone, how many of the nodes it would leave.

    The result is empty if all the `running` nodes stay. A group or a zone that is removed has a size of 0.
    """
    node = next((node for node in fleet.nodes if node.group == group), None)
    shares = node.shares if node else ()
    left: dict[TerminationCause, int] = {"size": next((s.max_size for s in shares if s.zone == zone), 0)}
    if fleet.stack.mode == "hibernated":
        left["hibernation"] = 0
    if node and node.capacity.replaces_nodes_of(bought_as):
        left["capacity"] = 0
    return {cause: count for cause, count in left.items() if count < running}


def safe_edit(fleet: Fleet, group: str, running: Mapping[str, int], bought_as: Capacity) -> str:
    """A sentence with the `maxSize` at which the `running` nodes of each zone all stay, if there is one."""
    node = next((node for node in fleet.nodes if node.group == group), None)
    causes = {
        cause for zone, n in running.items() for cause in terminations(fleet, group, zone, n, bought_as)
    }
    if node is None or causes != {"size"}:
        return ""
    zones = [share.zone for share in node.shares]
    for size in range(node.config.max_size, len(zones) * max(running.values()) + 1):
        shares = zone_shares("", node.config.model_copy(update={"max_size": size}), zones)
        room = {share.zone: share.max_size for share in shares}
        if all(room.get(zone, 0) >= count for zone, count in running.items()):
            return f" With `maxSize: {size}`, no node ends."
    return ""
