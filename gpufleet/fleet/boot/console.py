"""Reads what the boot steps write to a node's serial console."""

import re
from collections.abc import Sequence

from gpufleet.fleet.hooks import Hook

_ENDED = re.compile(r"gpufleet: gpufleet-([\w-]+) ended: ([\w-]+)")
EXCERPT_LINES = 12


def failed_step(log: Sequence[str], hooks: Sequence[Hook]) -> str:
    """Says which step kept kubelet from starting. The result is empty if no step did."""
    harmless = {"joined", "prepull", *(f"hook-{hook.name}" for hook in hooks if not hook.blocks)}
    results = {match[1]: match[2] for line in log if (match := _ENDED.search(line))}
    if results.get("mig-layout") == "signal":  # it has asked for a reboot
        return ""
    failed = (
        f"{step} ended with {how}"
        for step, how in results.items()
        if how != "success" and step not in harmless
    )
    return next(failed, "")


def excerpt(log: Sequence[str]) -> list[str]:
    """The last of gpufleet's own lines in a log. A hook's output is left out, as it could hold a secret."""
    return [line[line.index("gpufleet: ") :].strip() for line in log if "gpufleet: " in line][-EXCERPT_LINES:]
