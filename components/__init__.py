"""gpufleet's Pulumi components. `GpuFleet` puts the others together."""

from .gpu_fleet import GpuFleet, GpuFleetArgs

__all__ = ["GpuFleet", "GpuFleetArgs"]
