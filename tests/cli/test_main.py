"""The options that all commands share, and loading commands on demand."""

import os
import shutil
import subprocess
import sys
from importlib.metadata import version

import pytest

from gpufleet.cli.main import COMMANDS
from gpufleet.sandbox.programs import program
from tests.support import ROOT, gpufleet


@pytest.fixture
def folder(run, tmp_path):
    run("init", tmp_path / "lab")
    return tmp_path / "lab"


def test_the_version_is_printed(run):
    assert run("--version").stdout == f"gpufleet {version('gpufleet')}\n"


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_is_listed_and_has_its_own_help(run, name):
    assert f" {name} " in run("--help").stdout
    assert f" {name} [OPTIONS]" in run(name, "--help").stdout


def test_a_misspelt_command_gets_a_suggestion():
    done = gpufleet("chek")
    assert (done.returncode, "'check'" in done.stderr) == (2, True)


@pytest.mark.parametrize("arguments", ["--help", "check -s prod", "explain -s prod examples/vector-add.yaml"])
def test_an_offline_command_loads_no_cloud_sdk(arguments):
    done = gpufleet(*arguments.split(), PYTHONPROFILEIMPORTTIME="1")
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in loaded
    assert loaded & {"boto3", "kubernetes", "pulumi", "filelock"} == set()


def test_a_command_uses_the_projects_only_stack(folder):
    done = gpufleet("check", cwd=folder)
    assert (done.returncode, done.stdout) == (0, gpufleet("check", "-s", "dev", cwd=folder).stdout)


def test_among_several_stacks_only_a_command_that_reads_uses_the_selected_one(folder, tmp_path):
    shutil.copy(ROOT / "stacks/Pulumi.prod.yaml", folder / "stacks")
    variables = {
        "PATH": f"{program('pulumi').parent}{os.pathsep}{os.environ['PATH']}",
        "PULUMI_HOME": str(tmp_path / "home"),
        "PULUMI_BACKEND_URL": tmp_path.as_uri(),
        "PULUMI_CONFIG_PASSPHRASE": "dummy",
        "PULUMI_SKIP_UPDATE_CHECK": "true",
    }
    asking = "name the stack with -s STACK or with -f STACK_FILE. Stacks: dev, prod."
    assert asking in gpufleet("check", cwd=folder, **variables).stderr
    subprocess.run(["pulumi", "stack", "init", "prod"], cwd=folder, env=os.environ | variables, check=True)
    done = gpufleet("check", cwd=folder, **variables)
    assert "Using the stack prod" in done.stderr
    assert "p3dn.24xlarge" in done.stdout
    for command in ("sleep", "hibernate", "wake", "recover", "verify", "destroy"):
        assert asking in gpufleet(command, cwd=folder, **variables).stderr


def test_the_program_and_the_commands_load_without_fcntl():
    """Windows lacks that module. The libraries choose by platform, so only gpufleet's own imports count."""
    code = """
import builtins
real = builtins.__import__
def refusing(name, scope=None, *rest, **named):
    assert name != "fcntl" or not (scope or {}).get("__name__", "").startswith("gpufleet"), scope["__name__"]
    return real(name, scope, *rest, **named)
builtins.__import__ = refusing
import gpufleet.components
from gpufleet.cli.main import COMMANDS, load_command
for name in COMMANDS.keys() - {"sandbox"}:
    load_command(name)
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
