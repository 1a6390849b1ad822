"""What a node has, and what kubelet keeps back."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal

MIB = 2**20
# The kernel sees less than the nominal memory: 4.3% less on one measured g4dn.xlarge. This is the
# allowance that Karpenter uses.
MEMORY_OVERHEAD = 0.075
# Boot partitions and the file system's own tables.
DISK_OVERHEAD = 0.01
EVICTION_MEMORY_MIB = 100
EVICTION_DISK_PERCENT = 10


@dataclass(frozen=True)
class Resources:
    """Amounts of CPU, memory and disk."""

    cpu_milli: int = 0
    memory_mib: int = 0
    storage_mib: int = 0

    @classmethod
    def covering(cls, amounts: Mapping[str, Decimal]) -> "Resources":
        """The smallest whole amounts that cover these."""
        cpu, memory, storage = (amounts.get(name, Decimal(0)) for name in cls().quantities())
        return cls(math.ceil(cpu * 1000), math.ceil(memory / MIB), math.ceil(storage / MIB))

    def amounts(self) -> dict[str, Decimal]:
        """The amounts in CPUs and bytes, by Kubernetes' names."""
        exact = (
            Decimal(self.cpu_milli) / 1000,
            Decimal(self.memory_mib * MIB),
            Decimal(self.storage_mib * MIB),
        )
        return dict(zip(self.quantities(), exact, strict=True))

    def __add__(self, other: "Resources") -> "Resources":
        return Resources(
            self.cpu_milli + other.cpu_milli,
            self.memory_mib + other.memory_mib,
            self.storage_mib + other.storage_mib,
        )

    def __sub__(self, other: "Resources") -> "Resources":
        return self + Resources(-other.cpu_milli, -other.memory_mib, -other.storage_mib)

    def quantities(self) -> dict[str, str]:
        """The amounts as Kubernetes writes them."""
        return {
            "cpu": f"{self.cpu_milli}m",
            "memory": f"{self.memory_mib}Mi",
            "ephemeral-storage": f"{self.storage_mib}Mi",
        }

    def __str__(self) -> str:
        memory, disk = math.floor(self.memory_mib / 102.4) / 10, self.storage_mib // 1024
        return f"{self.cpu_milli / 1000:g} CPUs, {memory:g} GiB of memory, {disk} GiB of disk"


def kube_reserved(vcpus: int, max_pods: int) -> Resources:
    """What kubelet keeps for itself, by nodeadm's formulas.

    Each range below is its first core, its number of cores, and the hundredths of a percent that are kept.
    """
    ranges = ((0, 1, 600), (1, 1, 100), (2, 2, 50), (4, vcpus, 25))
    cpu = sum(max(0, min(vcpus - first, cores)) * 1000 * share // 10_000 for first, cores, share in ranges)
    return Resources(cpu, 11 * max_pods + 255, 1024)


def allocatable(vcpus: int, memory_mib: int, disk_gib: float, reserved: Resources) -> Resources:
    """What a node has for pods, after the kernel, kubelet and the eviction thresholds."""
    memory = math.floor(memory_mib * (1 - MEMORY_OVERHEAD)) - EVICTION_MEMORY_MIB
    storage = math.floor(disk_gib * 1024 * (1 - DISK_OVERHEAD) * (1 - EVICTION_DISK_PERCENT / 100))
    return Resources(vcpus * 1000, memory, storage) - reserved
