"""gpufleet's Pulumi components. `GpuFleet` puts the others together."""

from .arguments import ExistingNetwork, GpuFleetArgs
from .gpu_fleet import GpuFleet

__all__ = ["ExistingNetwork", "GpuFleet", "GpuFleetArgs"]
