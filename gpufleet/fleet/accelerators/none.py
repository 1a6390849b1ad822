"""CPU groups, whose instance types have no accelerator."""

import re
from collections.abc import Iterator, Sequence
from types import MappingProxyType

from gpufleet.base import pins
from gpufleet.base.errors import Finding
from gpufleet.config import GroupConfig
from gpufleet.fleet.accelerators.base import Accelerator, TrialPod
from gpufleet.fleet.catalogue.instances import InstanceType
from gpufleet.fleet.image import Image
from gpufleet.fleet.node import NodeModel


class NoAccelerator(Accelerator):
    """The lack of an accelerator. A CPU group has no GPU taint, GPU label or device plugin."""

    hardware = "no GPU"
    # By default the autoscaler evicts the pods of a node that is less than half full. With these options, a
    # node stays as long as any pod other than a DaemonSet's requests CPU or memory on it.
    scale_down_options = MappingProxyType(
        {"scaledownutilizationthreshold": "0.000001", "ignoredaemonsetsutilization": "true"}
    )
    trial_pod = TrialPod("hello", pins.HELLO_IMAGE, "Hello from Docker!", "a container")

    def is_in(self, kind: InstanceType) -> bool:
        return not kind.gpus

    def image(self, group: GroupConfig, types: Sequence[InstanceType], kubernetes: str) -> Image:
        release = group.ami or pins.KUBERNETES[kubernetes].ami_release
        return Image(release, kubernetes, types[0].architecture, "standard")

    def describe(self, node: NodeModel, with_memory: bool = False) -> str:
        return self.hardware

    def rules(self, node: NodeModel, path: str) -> Iterator[Finding]:
        config, first = node.config, node.types[0].name
        reads = (f"gpufleet:instanceSpecs.{first}.gpus",)
        for key, value in {
            "driver": config.driver.install,
            "sharing": config.sharing,
            "efa": config.efa,
        }.items():
            if value:
                message = f'is for GPU groups, and "{first}" has no GPU. Remove it, or use a GPU type.'
                yield Finding(f"{path}.{key}", message, reads=reads)
        for kind in (kind for kind in node.types if re.match(r"(p|g|gr)\d", kind.name)):
            message = (
                f'"{kind.name}" is named like a GPU type but has no `gpus`, so this is a CPU group. '
                "Add gpus, gpuName and gpuMemoryMiB under gpufleet:instanceSpecs."
            )
            yield Finding(
                f"{path}.instanceTypes", message, reads=(f"gpufleet:instanceSpecs.{kind.name}.gpus",)
            )
