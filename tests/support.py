"""Small stacks for tests, and ways to run them."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from gpufleet.config.settings import Settings, read_stack_file
from gpufleet.load import load
from gpufleet.problems import InvalidStack

ROOT = Path(__file__).parent.parent
ADMIN = "arn:aws:iam::123456789012:role/platform"
CLUSTER = {"name": "lab", "version": "1.36", "zone": "us-east-1a", "admins": [ADMIN]}
KUBEFLOW = {"version": "26.03.1", "users": ["researcher@example.com"]}
GPUFLEET = str(Path(sys.executable).with_name("gpufleet"))


def unavailable(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def config(group=None, cluster=None, **others):
    """A stack file's `config`, with one group named `train`."""
    return {
        "aws:region": "us-east-1",
        "gpufleet:cluster": CLUSTER | (cluster or {}),
        "gpufleet:groups": {"train": {"instanceTypes": "g6.xlarge"} | (group or {})},
        **{f"gpufleet:{key}": value for key, value in others.items()},
    }


def fleet_of(values, base=ROOT):
    return load(Settings(values, base, "gpufleet"), "test")[0]


def node_of(base=ROOT, **group):
    return fleet_of(config(group), base).nodes[0]


def shipped_fleet(name):
    return load(read_stack_file(ROOT / f"stacks/Pulumi.{name}.yaml"), name)[0]


def errors_of(values, base=ROOT):
    with pytest.raises(InvalidStack) as raised:
        fleet_of(values, base)
    return list(map(str, raised.value.errors))


def warnings_of(values):
    return list(map(str, load(Settings(values, ROOT, "gpufleet"), "test")[1]))


def gpufleet(*arguments, cwd=ROOT, **variables):
    command = [GPUFLEET, *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, env=os.environ | variables, capture_output=True, text=True)


MISTAKES = ROOT / "tests/data/Pulumi.mistakes.yaml"


def assert_names_every_mistake(output):
    for expected in (
        'gpufleet:groups.cpu.instanceTypes: "m6i.large" has no NVIDIA GPU',
        '"node-role.kubernetes.io/gpu" is a reserved label',
        'gpufleet:groups.train.taints[0]: "team=ml:NO_SCHEDULE" has an effect',
        "Did you mean NoSchedule?",
        'node-template/label/team" is an autoscaler tag',
        'gpufleet:groups.train.driver.install: "595" is too new: 580 is the last driver for the V100',
        "gpufleet:groups.train.minSize: 3 is above maxSize (2)",
        "the stack has 6 problems",
    ):
        assert expected in output
    assert "Traceback" not in output
