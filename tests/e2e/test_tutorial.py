"""Every command of the tutorial, as written, starting from nothing but a clone."""

import subprocess

import pytest

from tests.docs import TUTORIAL, blocks
from tests.support import git, gpufleet

pytestmark = pytest.mark.e2e


def test_the_tutorial_reaches_a_running_gpu_pod_and_prints_what_it_shows(repository, offline, tmp_path):
    git(tmp_path, "clone", repository, "gpufleet")
    script = "".join(blocks(TUTORIAL, "sh"))
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    try:
        done = subprocess.run(["bash", "-ec", script], cwd=tmp_path, env=offline, **options)
    finally:
        if (tmp_path / "lab").exists():
            gpufleet("sandbox", "down", cwd=tmp_path / "lab")
    assert done.returncode == 0, done.stdout[-6000:]
    shown = "".join(blocks(TUTORIAL, "text")).splitlines()
    assert "pod/gpu-job condition met" in shown
    assert [line for line in shown if line not in done.stdout] == [], done.stdout[-6000:]
