"""Rules for a group's node model: its types, driver, hooks and limits."""

import re
from collections.abc import Iterator

from gpufleet import pins
from gpufleet.boot import user_data
from gpufleet.boot.units import hook_step
from gpufleet.catalogue.gpus import FAILS_FROM_KERNEL
from gpufleet.catalogue.instances import SUCCESSORS
from gpufleet.checks.features import check_features
from gpufleet.model.fleet import Fleet
from gpufleet.model.hooks import Hook
from gpufleet.model.node import NodeModel
from gpufleet.model.tags import group_tags
from gpufleet.problems import Finding

MAX_TAGS = 50

STARTS_KUBELET = re.compile(
    r"^[^#\n]{0,200}\bsystemctl[ \t]+(-\S+[ \t]+){0,5}(start|restart|try-restart|stop)\b"
    r"[^#;&|\n]{0,200}\bkubelet\b",
    re.MULTILINE,
)
NEEDS_KUBELET = re.compile(r"^[ \t]*(After|Requires|BindsTo)[ \t]*=.*\bkubelet\.service", re.MULTILINE)


def check_node(node: NodeModel, fleet: Fleet) -> Iterator[Finding]:
    path = f"gpufleet:groups.{node.group}"
    yield from _types(node, path)
    yield from _driver(node, path)
    yield from _hooks(node, fleet, path)
    yield from check_features(node, path)
    if (count := len(group_tags(fleet, node))) > MAX_TAGS:
        message = (
            f"needs {count} tags, and an Auto Scaling group takes {MAX_TAGS}. "
            f"Remove {count - MAX_TAGS} of its labels, taints and tags."
        )
        yield Finding(path, message)
    left = fleet.largest_pod(node)
    if min(left.cpu_milli, left.memory_mib, left.storage_mib) <= 0:
        message = (
            f"has no room for a pod once kubelet and the DaemonSets have theirs ({left}). "
            "Use a larger type, or lower the requests in gpufleet:nodeAgents."
        )
        yield Finding(path, message)


def _types(node: NodeModel, path: str) -> Iterator[Finding]:
    path = f"{path}.instanceTypes"
    first = node.types[0]
    for other in node.types[1:]:
        if (other.gpus, other.architecture) != (first.gpus, first.architecture):
            shapes = " but ".join(
                f'"{t.name}" has {t.gpus} GPU(s) on {t.architecture}' for t in (first, other)
            )
            yield Finding(path, f"{shapes}. One group's types must agree, so make two groups.")
    for retired in (t.name for t in node.types if t.retired):
        message = f'AWS has retired "{retired}". Its successors: {", ".join(SUCCESSORS[retired])}.'
        yield Finding(path, message, "warning")


def _driver(node: NodeModel, path: str) -> Iterator[Finding]:
    driver = node.driver
    demanding = max(node.types, key=lambda t: t.gpu.oldest_driver)
    needs_newer = f"the {demanding.gpu.name} of {demanding.name} needs driver {driver.oldest} or later"
    limited = next(t for t in node.types if t.newest_driver == driver.newest)
    needs_older = f"{driver.newest} is the last driver for the {limited.gpu.name} of {limited.name}"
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
    elif driver.proprietary and (open_only := [t.name for t in node.types if t.gpu.module == "open"]):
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


def _hooks(node: NodeModel, fleet: Fleet, path: str) -> Iterator[Finding]:
    path = f"{path}.hooks"
    for hook in node.hooks:
        if STARTS_KUBELET.search(hook.script or hook.unit or ""):
            message = "starts or stops kubelet, which waits for the hooks and then starts by itself"
            yield Finding(path, f'"{hook.name}" {message}. Remove that line.')
        if hook.phase != "joined" and NEEDS_KUBELET.search(hook.unit or ""):
            yield Finding(path, f'"{hook.name}" waits for kubelet, which waits for it. Use when: joined.')
    size = user_data.size_on_aws(node, fleet.stack.cluster.name)
    if size > user_data.MAX_BYTES and not node.hooks:
        message = f"the boot data comes to {size:,} bytes, and EC2 takes 16 KB. List fewer labels or images."
        yield Finding(path.removesuffix(".hooks"), message)
    elif size > user_data.MAX_BYTES:
        largest = max(node.hooks, key=_size)
        message = (
            f"the boot data comes to {size:,} bytes, and EC2 takes {user_data.MAX_BYTES:,} (16 KB). "
            f'The largest hook is "{largest.name}" ({_size(largest):,} bytes): '
            "shorten it, or move it into a container."
        )
        yield Finding(path, message)


def _size(hook: Hook) -> int:
    return sum(len(user_data.write(file)) for file in hook_step(hook).files)
