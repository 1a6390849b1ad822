"""The EC2 vCPU quotas that a stack needs with every group at its maximum."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from gpufleet.catalogue.instances import InstanceType
from gpufleet.model.fleet import Fleet


@dataclass(frozen=True, order=True)
class Quota:
    name: str
    code: str


@dataclass(frozen=True)
class SizedGroup:
    """`path` is its place in the stack file."""

    path: str
    types: Sequence[InstanceType]
    least: int
    most: int
    is_spot: bool = False

    def quota_of(self, kind: InstanceType) -> Quota:
        letters = re.split(r"[^a-z]", kind.name)[0]
        known = (family for pattern, family in _FAMILIES.items() if re.fullmatch(pattern, letters))
        name, on_demand, spot = next(known, (letters.upper(), "unknown", "unknown"))
        if self.is_spot and name == "P":
            generation = kind.name[:2].upper()
            name, spot = _SPOT_P.get(generation, (generation, spot))
        return (
            Quota(f"Spot {name} instances", spot)
            if self.is_spot
            else Quota(f"On-Demand {name} instances", on_demand)
        )


# By the letters that a type's name starts with: the family's name, and its two codes.
_FAMILIES = {
    r"p": ("P", "L-417A185B", "unknown"),
    r"g|gr|vt": ("G and VT", "L-DB2E81BA", "L-3819A6DF"),
    r"[acdhimrtz]|im|is": ("Standard", "L-1216C47A", "L-34B43A08"),
}
# Spot P instances have a quota for each of these sets of generations. AWS's list names none for P6.
_SPOT_P = {
    **dict.fromkeys(("P2", "P3", "P4"), ("P4, P3 and P2", "L-7212CCBC")),
    "P5": ("P5", "L-C4BD4855"),
}


def quotas_needed(fleet: Fleet) -> dict[Quota, int]:
    """A group of several families may fill up with any one of them, so it counts whole in each."""
    needed: Counter[Quota] = Counter()
    for group in sized_groups(fleet):
        for quota in set(map(group.quota_of, group.types)):
            needed[quota] += group.most * max(t.vcpus for t in group.types if group.quota_of(t) == quota)
    return dict(sorted((+needed).items()))


def sized_groups(fleet: Fleet) -> Iterator[SizedGroup]:
    system = fleet.system
    if fleet.stack.cluster.is_ours:
        yield SizedGroup("gpufleet:cluster.system", [system.instance_type], system.min_size, system.max_size)
    for node in fleet.nodes:
        config = node.config
        yield SizedGroup(
            f"gpufleet:groups.{node.group}", node.types, config.min_size, config.max_size, config.is_spot
        )
