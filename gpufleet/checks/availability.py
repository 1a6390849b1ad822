"""Rules for what an account can launch, given what AWS says that it offers and allows."""

import math
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from gpufleet.catalogue.instances import SUCCESSORS
from gpufleet.model.fleet import Fleet
from gpufleet.model.node import NodeModel
from gpufleet.model.quota import Quota, quotas_needed, sized_groups
from gpufleet.problems import Finding

# The zones that offer each type.
Offerings = Mapping[str, Collection[str]]


def live_questions(fleet: Fleet) -> list[str]:
    cluster = fleet.stack.cluster
    applies = {
        "offerings": type_names(fleet),
        "quotas": type_names(fleet),
        "reservations": any(node.config.reservation for node in fleet.nodes),
        "network": fleet.stack.network.vpc_id,
        "cluster": cluster.existing,
        "controllers": not cluster.is_ours,
    }
    return [question for question, is_asked in applies.items() if is_asked]


def type_names(fleet: Fleet) -> list[str]:
    return sorted({kind.name for group in sized_groups(fleet) for kind in group.types})


def offered_types(node: NodeModel, zone: str, offered: Offerings) -> tuple[str, ...]:
    return tuple(kind.name for kind in node.types if zone in offered[kind.name])


def check_offerings(fleet: Fleet, offered: Offerings, deployed: Collection[str]) -> Iterator[Finding]:
    """`deployed` names the Auto Scaling groups that exist already."""
    system, home = fleet.system.instance_type.name, fleet.stack.cluster.zone
    if fleet.stack.cluster.is_ours and home not in offered[system]:
        message = f'"{system}" is not offered in {home}. {_where(offered[system])}'
        yield Finding("gpufleet:cluster.system.instanceType", message)
    for node in fleet.nodes:
        path = f"gpufleet:groups.{node.group}.instanceTypes"
        listed = tuple(kind.name for kind in node.types)
        for share in node.shares:
            usable = offered_types(node, share.zone, offered)
            lacking = (
                f"{share.zone} does not offer {', '.join(name for name in listed if name not in usable)}"
            )
            if not usable:
                successors = [s for name in listed for s in SUCCESSORS.get(name, ())]
                elsewhere = {other for name in listed for other in offered[name]}
                message = f"{lacking}, so no node could start there. {_where(elsewhere)}"
                message += f" Successors: {', '.join(successors)}." if successors else ""
                # An error would block every other edit of a stack whose type AWS has withdrawn.
                yield Finding(path, message, "warning" if share.name in deployed else "error")
            elif usable != listed:
                yield Finding(path, f"{lacking}, so it is left out there.", "warning")


def _where(zones: Collection[str]) -> str:
    if not zones:
        return "No zone of this region offers it: use another type or region."
    return f"Use another type, or a zone that offers it: {', '.join(sorted(zones))}."


def check_quotas(fleet: Fleet, granted: Mapping[Quota, int]) -> Iterator[Finding]:
    """An error for a group that cannot have its first nodes, and a warning where not all can be full."""
    needed = quotas_needed(fleet)

    def advice(quota: Quota) -> str:
        return (
            f"The account's quota of {quota.name} is {granted[quota]} vCPUs, and the stack needs "
            f"{needed[quota]}. Ask for more: aws service-quotas request-service-quota-increase --region "
            f"{fleet.stack.region} --service-code ec2 --quota-code {quota.code} "
            f"--desired-value {needed[quota]}"
        )

    named = set()
    for group in sized_groups(fleet):
        count, first = max(group.least, 1), group.quota_of(group.types[0])
        if group.most and all(
            granted.get(group.quota_of(t), math.inf) < count * t.vcpus for t in group.types
        ):
            named.add(first)
            lack = "no node can start" if count == 1 else f"its minimum of {count} nodes cannot start"
            yield Finding(group.path, f"{lack}. {advice(first)}")
    for quota in sorted(granted.keys() - named):
        if granted[quota] < needed[quota]:
            yield Finding(
                "gpufleet:groups", f"not every group can reach its maxSize. {advice(quota)}", "warning"
            )


def check_reservation(node: NodeModel, described: Mapping[str, Any] | None) -> Iterator[Finding]:
    """`described` is EC2's answer, if it has the reservation."""
    path, name = f"gpufleet:groups.{node.group}.capacity", node.config.reservation
    if described is None:
        yield Finding(path, f"{name} is not in this account and region. Check its id.")
        return
    for field, ours, fix in (
        ("InstanceType", node.types[0].name, "Change instanceTypes"),
        ("AvailabilityZone", node.shares[0].zone, "Change zones"),
        ("InstancePlatform", "Linux/UNIX", "Use another reservation"),
        ("Tenancy", "default", "Use a reservation on shared hardware"),
        ("ReservationType", "default", "gpufleet cannot launch into a Capacity Block"),
    ):
        if (theirs := described.get(field, ours)) != ours:
            yield Finding(path, f"{name} has the {field} {theirs}, and the group needs {ours}. {fix}.")
    if placement := described.get("PlacementGroupArn"):
        problem = f"is in the placement group {placement.rpartition('/')[2]}, where gpufleet cannot launch"
        yield Finding(path, f"{name} {problem}. Use a reservation that has no placement group.")
    if described["State"] != "active":
        yield Finding(path, f"{name} is {described['State']}, so no node can start. Use an active one.")
    elif (size := described["TotalInstanceCount"]) != node.config.max_size:
        effect = (
            "Launches beyond it fail"
            if size < node.config.max_size
            else "The rest is billed, and unused here"
        )
        yield Finding(
            path,
            f"{name} holds {size} instances, and maxSize is {node.config.max_size}. {effect}.",
            "warning",
        )
