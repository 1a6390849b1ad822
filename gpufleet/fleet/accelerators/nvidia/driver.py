"""Works out which NVIDIA drivers serve a group's instance types, and checks the group's choice."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from gpufleet.base import pins
from gpufleet.base.errors import Finding
from gpufleet.config import GroupConfig
from gpufleet.fleet.accelerators.nvidia.gpus import FAILS_FROM_KERNEL, gpu_of, newest_driver
from gpufleet.fleet.catalogue.instances import InstanceType
from gpufleet.fleet.node import NodeModel


@dataclass(frozen=True)
class Driver:
    """The driver branches, from `oldest` to `newest`, that serve every type of a group, and the one to
    install.
    """

    oldest: int
    newest: int | None
    install: int | None
    proprietary: bool

    @classmethod
    def of(cls, types: Sequence[InstanceType], group: GroupConfig) -> "Driver":
        """Works out the branches for a group's types."""
        return cls(
            oldest=max(gpu_of(t).oldest_driver for t in types),
            newest=min(filter(None, map(newest_driver, types)), default=None),
            install=int(group.driver.install) if group.driver.install else None,
            proprietary=any(gpu_of(t).module == "proprietary" for t in types),
        )


def check_driver(node: NodeModel, path: str) -> Iterator[Finding]:
    """Checks that one driver serves all of a group's types, and that the group gets such a driver."""
    driver = Driver.of(node.types, node.config)
    demanding = max(node.types, key=lambda t: gpu_of(t).oldest_driver)
    needs_newer = f"the {gpu_of(demanding).name} of {demanding.name} needs driver {driver.oldest} or later"
    limited = next(t for t in node.types if newest_driver(t) == driver.newest)
    needs_older = f"{driver.newest} is the last driver for the {gpu_of(limited).name} of {limited.name}"
    install = f"{path}.driver.install"

    if driver.newest and driver.oldest > driver.newest:
        yield Finding(f"{path}.instanceTypes", f"{needs_newer}, but {needs_older}. Make two groups.")
    elif not driver.install:
        if (
            driver.oldest > pins.IMAGE_DRIVER
            and node.image.is_release
            and node.image.ami < pins.NEWER_DRIVER_RELEASE
        ):
            message = (
                f'"{node.image.ami}" has driver {pins.IMAGE_DRIVER}, but {needs_newer}. '
                f"Use {pins.NEWER_DRIVER_RELEASE} or later."
            )
            yield Finding(f"{path}.ami", message, reads=(install,))
    elif fractional := [t.name for t in node.types if t.fractional]:
        yield Finding(
            install, f"{fractional[0]} needs the GRID driver, which only the image has. Remove driver."
        )
    elif driver.install < driver.oldest:
        branch = pins.IMAGE_DRIVER if driver.oldest in FAILS_FROM_KERNEL else driver.oldest
        yield Finding(install, f'"{driver.install}" is too old: {needs_newer}. Use "{branch}".')
    elif driver.newest and driver.install > driver.newest:
        yield Finding(install, f'"{driver.install}" is too new: {needs_older}. Use "{driver.newest}".')
    elif driver.proprietary and (open_only := [t.name for t in node.types if gpu_of(t).module == "open"]):
        message = f"{open_only[0]} needs the open kernel module, and another type the proprietary one."
        yield Finding(install, f"{message} Remove driver, or make two groups.")
    else:
        yield from _kernel(node, driver.install, path)


def _kernel(node: NodeModel, branch: int, path: str) -> Iterator[Finding]:
    """Whether the driver's kernel module builds on the node's Linux."""
    kernel, broken = pins.KUBERNETES[node.image.kubernetes].kernel, FAILS_FROM_KERNEL.get(branch)
    if broken is None or kernel < broken:
        return
    # The user's own image may have any kernel. NVIDIA's packages may have a fix for the first broken kernel.
    is_sure = node.image.parameter is not None and kernel > broken
    message = (
        f'"{branch}" {"does" if is_sure else "may"} not build on Linux {kernel[0]}.{kernel[1]}, which '
        f"EKS's image for Kubernetes {node.image.kubernetes} boots. No node can join without the driver. "
        f'Use "{pins.IMAGE_DRIVER}".'
    )
    reads = ("gpufleet:cluster.version", f"{path}.ami")
    yield Finding(f"{path}.driver.install", message, "error" if is_sure else "warning", reads=reads)
