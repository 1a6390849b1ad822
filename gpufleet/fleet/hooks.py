"""Hooks, with their files read."""

from dataclasses import dataclass
from pathlib import Path

from gpufleet.base.errors import UserError
from gpufleet.base.yamlfile import read_text
from gpufleet.config import ContainerConfig, HookConfig
from gpufleet.config.fields import SECURE, seconds
from gpufleet.config.hook import Phase

# What a node may take before our steps start and after they end: launch, cloud-init, kubelet.
BASE_BOOT_SECONDS = 600


@dataclass(frozen=True)
class Hook:
    """A hook, with its file read. Exactly one of `script`, `unit` and `container` is set."""

    name: str
    phase: Phase
    timeout: int
    blocks: bool
    script: str | None
    unit: str | None
    container: ContainerConfig | None

    @classmethod
    def of(cls, hook: HookConfig, base: Path) -> "Hook":
        """Resolves a hook's settings. Raises `UserError` if its file cannot be read."""
        script = _read_script(hook.file, base) if hook.file else hook.run
        return cls(
            hook.name, hook.when, seconds(hook.timeout), hook.blocks, script, hook.unit, hook.container
        )


def _read_script(file: str, base: Path) -> str:
    script = SECURE if file == SECURE else read_text(base / file)
    if not script.strip() or "\0" in script:
        raise UserError(f"{file} is empty, or is not text. A hook's file is a script.")
    return script
