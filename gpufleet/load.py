"""From a stack's settings to a checked fleet. The program and the command line both come through here."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from gpufleet.checks import check
from gpufleet.config import StackConfig
from gpufleet.config.login import read_login
from gpufleet.config.salvage import salvage
from gpufleet.config.settings import Settings
from gpufleet.model.fleet import Fleet, resolve
from gpufleet.problems import Finding, raise_errors


@dataclass(frozen=True)
class Reading:
    """Unless `is_whole`, the fleet lacks values that could not be read, or has stand-ins for them."""

    settings: Settings
    fleet: Fleet
    findings: tuple[Finding, ...]
    is_whole: bool

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.level == "error"]

    @property
    def mistakes(self) -> list[Finding]:
        return [error for error in self.errors if not error.is_verdict]


def load(settings: Settings, stack_name: str) -> tuple[Fleet, tuple[Finding, ...]]:
    """The fleet and its warnings. Raises `InvalidStack` with every error at once."""
    reading = read(settings, stack_name)
    return reading.fleet, raise_errors(reading.findings)


def read(settings: Settings, stack_name: str) -> Reading:
    salvaged = salvage(settings)
    fleet, findings = examine(salvaged.stack, settings.base, f"{settings.project or 'PROJECT'}/{stack_name}")
    login, malformed = read_login(settings)
    findings = [*salvaged.findings, *malformed, *filter(salvaged.can_judge, findings)]
    concealed = tuple(conceal(finding, settings.secret_keys) for finding in findings)
    return Reading(settings, replace(fleet, login=login), concealed, is_whole=not salvaged.unread)


def examine(stack: StackConfig, base: Path, owner: str) -> tuple[Fleet, list[Finding]]:
    fleet, findings = resolve(stack, base, owner)
    return fleet, [*findings, *check(fleet)]


def conceal(finding: Finding, secret_keys: frozenset[str]) -> Finding:
    """The engine says which top-level keys hold a secret, not where, so all their values are hidden."""
    if re.split(r"[.\[]", finding.path)[0] not in secret_keys:
        return finding
    message = "has a problem, hidden since this key holds a secret. `gpufleet render` shows the rest."
    return replace(finding, message=message)
