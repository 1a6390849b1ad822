"""What a node has, what kubelet keeps back, and what a pod requests."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from gpufleet.quantity import parse_quantity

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
    cpu_milli: int = 0
    memory_mib: int = 0
    storage_mib: int = 0

    def __add__(self, other: "Resources") -> "Resources":
        return Resources(
            self.cpu_milli + other.cpu_milli,
            self.memory_mib + other.memory_mib,
            self.storage_mib + other.storage_mib,
        )

    def __sub__(self, other: "Resources") -> "Resources":
        return self + Resources(-other.cpu_milli, -other.memory_mib, -other.storage_mib)

    def quantities(self) -> dict[str, str]:
        return {
            "cpu": f"{self.cpu_milli}m",
            "memory": f"{self.memory_mib}Mi",
            "ephemeral-storage": f"{self.storage_mib}Mi",
        }

    def __str__(self) -> str:
        return f"{self.cpu_milli}m CPU, {self.memory_mib}Mi of memory, {self.storage_mib}Mi of disk"


def kube_reserved(vcpus: int, max_pods: int) -> Resources:
    """nodeadm's formulas: (first core of the range, cores in it, hundredths of a percent kept)."""
    ranges = ((0, 1, 600), (1, 1, 100), (2, 2, 50), (4, vcpus, 25))
    cpu = sum(max(0, min(vcpus - first, cores)) * 1000 * share // 10_000 for first, cores, share in ranges)
    return Resources(cpu, 11 * max_pods + 255, 1024)


def allocatable(vcpus: int, memory_mib: int, disk_gib: int, reserved: Resources) -> Resources:
    memory = math.floor(memory_mib * (1 - MEMORY_OVERHEAD)) - EVICTION_MEMORY_MIB
    storage = math.floor(disk_gib * 1024 * (1 - DISK_OVERHEAD) * (1 - EVICTION_DISK_PERCENT / 100))
    return Resources(vcpus * 1000, memory, storage) - reserved


def container_requests(container: Mapping[str, Any]) -> dict[str, Any]:
    """A limit stands in for a missing request."""
    declared = container.get("resources") or {}
    return {**(declared.get("limits") or {}), **(declared.get("requests") or {})}


def pod_requests(spec: Mapping[str, Any]) -> Resources:
    """As the scheduler counts: sidecars run beside everything after them, other init containers alone."""
    sidecars = Resources()
    peaks = []
    for container in spec.get("initContainers") or ():
        peaks.append(sidecars + _requested(container))
        if container.get("restartPolicy") == "Always":
            sidecars = peaks[-1]
    return _largest([*peaks, sum(map(_requested, spec["containers"]), sidecars)])


def _requested(container: Mapping[str, Any]) -> Resources:
    requests = container_requests(container)
    cpu, memory, storage = (parse_quantity(requests.get(name, 0)) for name in Resources().quantities())
    return Resources(math.ceil(cpu * 1000), math.ceil(memory / MIB), math.ceil(storage / MIB))


def _largest(candidates: Iterable[Resources]) -> Resources:
    return Resources(
        *map(max, zip(*((c.cpu_milli, c.memory_mib, c.storage_mib) for c in candidates), strict=True))
    )
