"""Spot instances, which cost less and which AWS can take back."""

from collections.abc import Mapping
from typing import ClassVar

from gpufleet.base.labels import CAPACITY_LABEL, SPOT_TAINT
from gpufleet.fleet.capacity.base import Capacity, LaunchSettings, Quota, quota_family
from gpufleet.fleet.catalogue.instances import InstanceType

# Spot P instances have a quota for each of these sets of generations. AWS's list names none for P6.
_SPOT_P = {
    **dict.fromkeys(("P2", "P3", "P4"), ("P4, P3 and P2", "L-7212CCBC")),
    "P5": ("P5", "L-C4BD4855"),
}


class Spot(Capacity):
    """Spot instances. A taint keeps off the pods that have not agreed to be interrupted."""

    labels: ClassVar[Mapping[str, str]] = {CAPACITY_LABEL: "spot"}
    taints = (SPOT_TAINT,)
    is_discounted = True
    ends_with_notice = True

    @classmethod
    def is_named_by(cls, setting: str) -> bool:
        return setting == "spot"

    @property
    def launch(self) -> LaunchSettings:
        return LaunchSettings(on_demand_percent=0, strategy="price-capacity-optimized")

    def hourly(self, kind: InstanceType, zone: str) -> float:
        return dict(kind.spot).get(zone, kind.price)

    def quota(self, kind: InstanceType) -> Quota:
        name, _, code = quota_family(kind)
        if name == "P":
            generation = kind.name[:2].upper()
            name, code = _SPOT_P.get(generation, (generation, code))
        return Quota(f"Spot {name} instances", code)


SPOT = Spot("spot")
