"""The extension point for a way to buy instances, such as on demand or spot."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import ClassVar

from gpufleet.base.errors import Finding
from gpufleet.base.labels import Taint
from gpufleet.config import GroupConfig
from gpufleet.fleet.catalogue.instances import InstanceType
from gpufleet.fleet.node import NodeModel, ZoneShare


@dataclass(frozen=True, order=True)
class Quota:
    """One of EC2's quotas of vCPUs. `code` is its code in Service Quotas, or `unknown`."""

    name: str
    code: str


@dataclass(frozen=True)
class LaunchSettings:
    """How an Auto Scaling group buys its instances.

    With a `reservation`, the launch template names that and one instance type. Otherwise the group has a
    mixed instances policy, with this percentage of on-demand instances and this allocation strategy.
    """

    on_demand_percent: int = 100
    strategy: str = "prioritized"
    reservation: str | None = None
    market: str | None = None
    # How long an instance is held when the group shrinks, so that its node can be drained.
    drain_seconds: int = 0


@dataclass(frozen=True)
class ScheduledSize:
    """A time at which AWS sets an Auto Scaling group's minimum, maximum and desired size to `size`."""

    name: str
    time: datetime
    size: int


# By the letters that a type's name starts with: the family's name, and the codes of its two quotas.
_FAMILIES = {
    r"p": ("P", "L-417A185B", "unknown"),
    r"g|gr|vt": ("G and VT", "L-DB2E81BA", "L-3819A6DF"),
    r"[acdhimrtz]|im|is": ("Standard", "L-1216C47A", "L-34B43A08"),
}


def quota_family(kind: InstanceType) -> tuple[str, str, str]:
    """The name of the family that a type counts toward, and the codes of its on-demand and spot quotas."""
    letters = re.split(r"[^a-z]", kind.name)[0]
    known = (family for pattern, family in _FAMILIES.items() if re.fullmatch(pattern, letters))
    return next(known, (letters.upper(), "unknown", "unknown"))


@dataclass(frozen=True)
class Capacity(ABC):
    """Everything that depends on how a group's instances are bought. `setting` is the group's `capacity`."""

    setting: str

    labels: ClassVar[Mapping[str, str]] = {}
    taints: ClassVar[tuple[Taint, ...]] = ()
    # True if the on-demand price is only the most that a node costs.
    is_discounted: ClassVar[bool] = False
    # True if the instances were paid for in advance. They then count toward no quota of vCPUs.
    is_prepaid: ClassVar[bool] = False
    # True if AWS takes the nodes back with a warning, so that the termination handler should drain them.
    ends_with_notice: ClassVar[bool] = False

    @classmethod
    @abstractmethod
    def is_named_by(cls, setting: str) -> bool:
        """Whether a group's `capacity` means this kind."""

    @property
    @abstractmethod
    def launch(self) -> LaunchSettings:
        """The settings of the group's launch template and Auto Scaling groups."""

    def rank(self, types: Sequence[InstanceType]) -> tuple[float, bool]:
        """The group's place in the autoscaler's order, lowest first.

        By default a group comes before every on-demand group that has one of its types.
        """
        return min(kind.price for kind in types), False

    def hourly(self, kind: InstanceType, zone: str) -> float:
        """What one instance is expected to cost for an hour, or infinity if that is not known."""
        return kind.price

    def billed_when_idle(self, group: GroupConfig) -> int:
        """The number of nodes that are paid for while the group has no work."""
        return group.min_size

    def bounds(self, share: ZoneShare) -> tuple[int, int]:
        """An Auto Scaling group's minimum and maximum at this moment, in a stack that is awake."""
        return share.min_size, share.max_size

    def schedule(self, share: ZoneShare) -> list[ScheduledSize]:
        """The changes of an Auto Scaling group's size that lie ahead."""
        return []

    def quota(self, kind: InstanceType) -> Quota:
        """The quota that an instance of this type counts toward."""
        name, code, _ = quota_family(kind)
        return Quota(f"On-Demand {name} instances", code)

    def rules(self, node: "NodeModel", path: str) -> Iterator[Finding]:
        """What is wrong with the group's settings for this kind of capacity. `path` is the group's key."""
        yield from ()

    def replaces_nodes_of(self, earlier: "Capacity") -> bool:
        """Whether AWS terminates the running nodes when a group changes from `earlier` to this."""
        # The nodes of a market of their own would lose the schedule that drains them in time.
        has_market = self.launch.market or earlier.launch.market
        is_other = self.setting != earlier.setting
        return is_other if has_market else self.launch.on_demand_percent != earlier.launch.on_demand_percent
