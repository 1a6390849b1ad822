"""Decides whether applying a fleet terminates running nodes. `plan` and the guard both ask this."""

from typing import Literal

from gpufleet.fleet.capacity.base import Capacity
from gpufleet.fleet.fleet import Fleet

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
