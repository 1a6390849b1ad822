"""What the tests of real programs share."""

import json
import re

import pytest

from gpufleet.sandbox.processes import wait_for
from gpufleet.sandbox.programs import BIN_VARIABLE, supplied
from tests.support import ROOT

MARKS = [pytest.mark.e2e, pytest.mark.by_hand]
# The real autoscaler looks every 10 seconds, and asks AWS every minute.
PATIENCE_SECONDS = 300


def needs(*names):
    if absent := [name for name in names if not supplied(name)]:
        pytest.skip(f"{BIN_VARIABLE} has no {', '.join(absent)}. See docs/real-programs.md.")


def eventually(what, is_done):
    wait_for(what, is_done, PATIENCE_SECONDS)


def kubectl(project, *arguments, stdin=""):
    return project.sandbox.run("kubectl", *map(str, arguments), stdin=stdin)


def log_of(project, program):
    """The output of every run of the program so far."""
    logs = list(project.sandbox.folder.glob(f"clusters/*/pods/*/{program}.log"))
    assert logs, f"{program} has not run"
    return "".join(log.read_text() for log in logs)


def refused_calls(project, program):
    """The lines of its log in which the API server's RBAC refused it."""
    return re.findall(r"^.*is forbidden: User.*$", log_of(project, program), re.MULTILINE)


def record(golden, name, observe):
    """Compares each case of tests/data/NAME with `observe(case)`, which gives the real program's answer."""
    path = ROOT / "tests/data" / name
    recorded = json.loads(path.read_text())
    cases = ",\n".join(f"  {json.dumps(case | observe(case))}" for case in recorded["cases"])
    golden(path, f'{{"about": {json.dumps(recorded["about"])},\n "cases": [\n{cases}\n]}}\n')
