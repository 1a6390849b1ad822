"""On-demand instances, which are the default."""

from collections.abc import Sequence

from gpufleet.fleet.capacity.base import Capacity, LaunchSettings
from gpufleet.fleet.catalogue.instances import InstanceType


class OnDemand(Capacity):
    """On-demand instances. AWS tries the group's types in their order."""

    @classmethod
    def is_named_by(cls, setting: str) -> bool:
        return setting == "on-demand"

    @property
    def launch(self) -> LaunchSettings:
        return LaunchSettings()

    def rank(self, types: Sequence[InstanceType]) -> tuple[float, bool]:
        return max(kind.price for kind in types), True


ON_DEMAND = OnDemand("on-demand")
