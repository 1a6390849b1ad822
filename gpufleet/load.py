"""From a stack's settings to a checked fleet. The program and the command line both come through here."""

import re
from dataclasses import replace
from pathlib import Path

from gpufleet.checks import check
from gpufleet.config import StackConfig
from gpufleet.config.salvage import salvage
from gpufleet.config.settings import Settings
from gpufleet.model.fleet import Fleet, resolve
from gpufleet.problems import Finding, raise_errors


def load(settings: Settings, stack_name: str) -> tuple[Fleet, tuple[Finding, ...]]:
    """The fleet and its warnings. Raises `InvalidStack` with every error at once."""
    salvaged = salvage(settings)
    fleet, findings = examine(salvaged.stack, settings.base, f"{settings.project or 'PROJECT'}/{stack_name}")
    findings = [*salvaged.findings, *filter(salvaged.can_judge, findings)]
    return fleet, raise_errors(conceal(finding, settings.secret_keys) for finding in findings)


def examine(stack: StackConfig, base: Path, owner: str) -> tuple[Fleet, list[Finding]]:
    fleet, findings = resolve(stack, base, owner)
    return fleet, [*findings, *check(fleet)]


def conceal(finding: Finding, secret_keys: frozenset[str]) -> Finding:
    """The engine says which top-level keys hold a secret, not where, so all their values are hidden."""
    if re.split(r"[.\[]", finding.path)[0] not in secret_keys:
        return finding
    message = "has a problem, hidden since this key holds a secret. `gpufleet render` shows the rest."
    return replace(finding, message=message)
