"""Hooks, with their files read."""

import re
from dataclasses import dataclass
from pathlib import Path

from gpufleet.base.errors import UserError
from gpufleet.base.yamlfile import read_text, user_path
from gpufleet.config import ContainerConfig, HookConfig
from gpufleet.config.fields import SECURE, seconds
from gpufleet.config.hook import Phase

# What a node may take before our steps start and after they end: launch, cloud-init, kubelet.
BASE_BOOT_SECONDS = 600

# Comments, and text that is only printed.
_NEVER_RUN = re.compile(
    r"""(?<!\S)#.*|\b(echo|printf|logger)\s("[^"\n]*"|'[^'\n]*'|[^"';&|\n])*+(?!\|\s*(ba)?sh\b)"""
)
_WORDS = r"[^;&|\n]{0,200}"
_CONTROLS_KUBELET = re.compile(
    rf"\bsystemctl\b(?={_WORDS}\skubelet\b){_WORDS}\s((try-|reload-or-)?restart|start|stop|kill|--now)\b"
    r"|\bservice\s+kubelet\s+(restart|start|stop)\b"
)


def controls_kubelet(text: str) -> bool:
    """Whether a script starts or stops kubelet in one of the ordinary ways. This is a best effort."""
    commands = _NEVER_RUN.sub("", text.replace("\\\n", " "))
    return bool(_CONTROLS_KUBELET.search(re.sub("[\"']", " ", commands)))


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

    @property
    def text(self) -> str:
        """What the hook runs, whichever kind it is."""
        return " ".join(self.container.command) if self.container else self.script or self.unit or ""

    @classmethod
    def of(cls, hook: HookConfig, base: Path) -> "Hook":
        """Resolves a hook's settings. Raises `UserError` if its file cannot be read."""
        script = _read_script(hook.file, base) if hook.file else hook.run
        return cls(
            hook.name, hook.when, seconds(hook.timeout), hook.blocks, script, hook.unit, hook.container
        )


def _read_script(file: str, base: Path) -> str:
    script = SECURE if file == SECURE else read_text(user_path(base, file))
    if not script.strip() or "\0" in script:
        raise UserError(f"{file} is empty, or is not text. A hook's file is a script.")
    return script
