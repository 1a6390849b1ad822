"""The boot steps as a chain of systemd units that kubelet requires.

    before-gpu hooks -> huge pages -> driver install -> GPU check -> MIG layout -> gpu-ready hooks
        -> kubelet -> joined hooks

Kubelet pulls the chain in whenever it starts, so a reboot runs it again. Users' text goes only into
files of its own, never into a line that systemd or a shell would expand.
"""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.resources import files
from string import Template

from gpufleet.boot.sharing import plugin_config
from gpufleet.config.hook import Phase
from gpufleet.manifests.device_plugin import CONFIG_ON_NODE
from gpufleet.model import efa
from gpufleet.model.hooks import (
    BASE_BOOT_SECONDS,
    DRIVER_INSTALL_SECONDS,
    GPU_CHECK_SECONDS,
    HUGE_PAGES_SECONDS,
    MIG_SECONDS,
    Hook,
)
from gpufleet.model.node import NodeModel

SCRIPTS = "/etc/gpufleet"
UNITS = "/etc/systemd/system"
KUBELET = "kubelet.service"
ANY_NEWER_BRANCH = 999
PREPULL_SECONDS = 3600


@dataclass(frozen=True)
class File:
    path: str
    content: str
    executable: bool = False


@dataclass(frozen=True)
class Step:
    name: str
    start: str
    timeout: int
    files: Sequence[File]
    blocks: bool = True
    stop: str = ""
    wants: Sequence[str] = ()
    after: Sequence[str] = ()

    @property
    def unit(self) -> str:
        return f"gpufleet-{self.name}.service"


def shipped(name: str) -> str:
    return files(__package__).joinpath("files", name).read_text()


def _shipped_script(name: str) -> File:
    return File(f"{SCRIPTS}/{name}", shipped(f"{name}.sh"), executable=True)


def boot_files(node: NodeModel) -> list[File]:
    """Every file that the user data writes, kubelet's drop-in first."""
    before = [*_hooks(node, "before-gpu"), *_driver_steps(node), *_hooks(node, "gpu-ready")]
    joined = _hooks(node, "joined")
    if joined:
        script = _shipped_script("await-join")
        joined.insert(0, Step("joined", script.path, BASE_BOOT_SECONDS, [script], after=[KUBELET]))
    beside = _prepull(node)
    drop_in = _dependencies(
        requires=[step.unit for step in before if step.blocks],
        wants=[step.unit for step in before + joined + beside if not step.blocks],
        after=[step.unit for step in before],
    )
    written = [File(f"{UNITS}/{KUBELET}.d/gpufleet.conf", f"[Unit]\n{drop_in}\n"), *_chain(before + joined)]
    if node.config.sharing:
        written.append(File(CONFIG_ON_NODE, plugin_config(node.config.sharing)))
    return list(dict.fromkeys([*written, *_chain(beside)]))


def _chain(steps: Sequence[Step]) -> Iterator[File]:
    """Each step follows the one before, and runs only if the last blocking one succeeded."""
    previous: list[str] = []
    required: list[str] = []
    for step in steps:
        after = dict.fromkeys([*required, *previous, *step.wants, *step.after])
        unit = Template(shipped("step.service")).substitute(
            dependencies=_dependencies(required, step.wants, list(after)),
            timeout=step.timeout,
            start=step.start,
            stop=f"ExecStopPost=-{step.stop}\n" if step.stop else "",
        )
        yield from step.files
        yield File(f"{UNITS}/{step.unit}", unit)
        previous = [step.unit]
        required = previous if step.blocks else required


def _dependencies(requires: Sequence[str], wants: Sequence[str], after: Sequence[str]) -> str:
    lines = {"Requires": requires, "Wants": wants, "After": after}
    return "\n".join(f"{key}={' '.join(units)}" for key, units in lines.items() if units)


def _driver_steps(node: NodeModel) -> Iterator[Step]:
    driver = node.driver
    nvswitch = sorted({t.gpu.name for t in node.types if t.nvswitch})

    def step(script: File, timeout: int, *arguments: object, wants: Sequence[str] = ()) -> Step:
        start = " ".join(map(str, [script.path, *arguments, *nvswitch]))
        return Step(script.path.rpartition("/")[2], start, timeout, [script], wants=wants)

    if node.config.efa:
        pages = _shipped_script("huge-pages")
        yield Step("huge-pages", f"{pages.path} {efa.HUGE_PAGES}", HUGE_PAGES_SECONDS, [pages])
    if driver.install:
        module = "proprietary" if driver.proprietary else "open"
        script = _shipped_script("install-driver")
        yield step(script, DRIVER_INSTALL_SECONDS, driver.install, module, wants=["network-online.target"])
    oldest, newest = driver.install or driver.oldest, driver.install or driver.newest or ANY_NEWER_BRANCH
    yield step(_shipped_script("gpu-check"), GPU_CHECK_SECONDS, node.gpus, oldest, newest)
    if node.config.sharing and node.config.sharing.mig:
        layout = _shipped_script("mig-layout")
        start = shlex.join(
            [layout.path, node.config.sharing.mig, str(node.shares_of_a_gpu), str(node.advertised_gpus)]
        )
        yield Step("mig-layout", start, MIG_SECONDS, [layout], after=["set-nvidia-clocks.service"])


def _prepull(node: NodeModel) -> list[Step]:
    """Kubelet starts it, and nothing waits for it. An image's name holds nothing that systemd expands."""
    script, wants = _shipped_script("prepull"), ["network-online.target", "containerd.service"]
    start = " ".join([script.path, *sorted(node.config.prepull)])
    # Installing a driver restarts containerd, which would end a pull.
    after = ["gpufleet-install-driver.service"] if node.driver.install else []
    # On a timeout only the script gets SIGTERM. Otherwise the signal could also end the script's logout.
    kill_mode = File(f"{UNITS}/gpufleet-prepull.service.d/kill.conf", "[Service]\nKillMode=mixed\n")
    return (
        [Step("prepull", start, PREPULL_SECONDS, [script, kill_mode], blocks=False, wants=wants, after=after)]
        if node.config.prepull
        else []
    )


def _hooks(node: NodeModel, phase: Phase) -> list[Step]:
    return [hook_step(hook) for hook in node.hooks if hook.phase == phase]


def hook_step(hook: Hook) -> Step:
    name = f"hook-{hook.name}"
    path = f"{SCRIPTS}/hooks/{hook.name}"
    start, stop, wants = path, "", ["network-online.target"]
    if hook.unit is not None:
        # Started by a step of ours, so that restarting the user's service cannot restart kubelet.
        unit = f"gpufleet-unit-{hook.name}.service"
        written = [File(f"{UNITS}/{unit}", shipped("unit-defaults.service") + hook.unit)]
        start, stop = f"systemctl start {unit}", f"systemctl stop --no-block {unit}"
    elif hook.container:
        runner = _shipped_script("run-container")
        command = shlex.join([runner.path, f"gpufleet-{name}", hook.container.image, *hook.container.command])
        written = [runner, File(path, f"#!/bin/bash\nexec {command}\n", executable=True)]
        stop = f"/bin/sh -c 'nerdctl rm -f gpufleet-{name} 2>/dev/null'"
        wants.append("containerd.service")
    else:
        script = hook.script or ""
        written = [File(path, script, executable=True)]
        start = path if script.startswith("#!") else f"/bin/bash -e -o pipefail {path}"
    # The image's own unit would overwrite clocks that a hook had set.
    after = ["set-nvidia-clocks.service"] if hook.phase == "gpu-ready" else []
    return Step(name, start, hook.timeout, written, hook.blocks, stop, wants, after)
