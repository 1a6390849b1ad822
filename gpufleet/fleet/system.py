"""The untainted nodes."""

from dataclasses import dataclass

from gpufleet.fleet import resources
from gpufleet.fleet.catalogue.instances import InstanceType
from gpufleet.fleet.labels import standard_labels
from gpufleet.fleet.resources import Resources

DISK_GIB = 80
DISK_TYPE = "gp3"
# EKS puts this label on the nodes of a managed group, and no group of gpufleet's may have it.
SYSTEM_LABELS = {"eks.amazonaws.com/capacityType": "ON_DEMAND"}


@dataclass(frozen=True)
class SystemNodes:
    """The instance type and the sizes of the system nodes."""

    instance_type: InstanceType
    min_size: int
    max_size: int

    @property
    def max_pods(self) -> int:
        """The most pods on a node. EKS caps this for a managed group."""
        return min(self.instance_type.max_pods, 110 if self.instance_type.vcpus < 30 else 250)

    @property
    def allocatable(self) -> Resources:
        """What a node has for pods."""
        kind = self.instance_type
        reserved = resources.kube_reserved(kind.vcpus, self.max_pods)
        return resources.allocatable(kind.vcpus, kind.memory_mib, DISK_GIB, reserved)

    def labels_in(self, zone: str) -> dict[str, str]:
        """The labels of a node in this zone."""
        return standard_labels(self.instance_type, zone) | SYSTEM_LABELS
