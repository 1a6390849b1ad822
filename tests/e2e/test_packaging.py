"""gpufleet in a fresh clone, and outside its checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from email import message_from_string
from importlib.metadata import distributions
from zipfile import ZipFile

import pytest
from packaging.utils import canonicalize_name

from gpufleet.sandbox.lifecycle import CALLER
from tests.sandbox.project import GPU
from tests.support import GPUFLEET, ROOT, git

pytestmark = pytest.mark.e2e

OFFLINE = ("--no-index", "--no-deps", "--no-build-isolation", "--quiet")
DEPLOY = """
"$GPUFLEET" sandbox up -s dev
trap '"$GPUFLEET" sandbox down' EXIT
eval "$("$GPUFLEET" sandbox env)"
pulumi up --yes --skip-preview
pulumi stack output clusterName
"""


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree, committed."""
    folder = tmp_path_factory.mktemp("repository")
    for name in git(ROOT, "ls-files", "--cached", "--others", "--exclude-standard").decode().splitlines():
        if os.path.lexists(ROOT / name):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name, follow_symlinks=False)
    for arguments in (["init"], ["add", "."], ["commit", "-m", "All"]):
        git(folder, *arguments)
    return folder


@pytest.fixture(scope="module")
def offline(tmp_path_factory):
    """Variables with which pip installs from wheels of the packages that run these tests, and no others."""
    folder = tmp_path_factory.mktemp("wheels")
    for package in distributions(path=[sysconfig.get_path("purelib")]):
        if package.name == "gpufleet":
            continue
        tag = message_from_string(package.read_text("WHEEL"))["Tag"].replace("py2-", "py3-")
        name = canonicalize_name(package.name).replace("-", "_")
        with ZipFile(folder / f"{name}-{package.version}-{tag}.whl", "w", strict_timestamps=False) as wheel:
            for file in package.files:
                if file.parts[0] != ".." and file.suffix != ".pyc":
                    wheel.write(file.locate(), file)
    return os.environ | {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(folder), "PIP_COMPILE": "false"}


def shell(script, folder, variables):
    done = subprocess.run(["bash", "-ec", script], cwd=folder, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, (done.stdout + done.stderr)[-6000:]
    return done.stdout


def deploy_with_plain_pulumi(folder, gpufleet, variables):
    """Pulumi must make the project's virtualenv itself. Returns the packages that it installed."""
    assert not (folder / ".venv").exists()
    assert "lab-dev" in shell(DEPLOY, folder, variables | {"GPUFLEET": str(gpufleet)}).splitlines()
    packages = packages_in(folder / ".venv")
    assert {"gpufleet", "py-rattler"} <= packages
    assert not packages & {"pytest", "ruff", "mypy", "moto", "kfp"}
    return packages


def packages_in(environment):
    folders = [str(folder) for folder in environment.glob("lib/*/site-packages")]
    return {canonicalize_name(package.name) for package in distributions(path=folders)}


def test_pulumi_up_works_in_a_fresh_clone_and_make_setup_after_it(repository, offline, tmp_path):
    clone = tmp_path / "clone"
    git(tmp_path, "clone", repository, clone)
    packages = deploy_with_plain_pulumi(clone, GPUFLEET, offline)
    shell("make setup && .venv/bin/gpufleet check -s dev", clone, offline)
    assert packages | {"pytest", "moto"} <= packages_in(clone / ".venv")
    assert git(clone, "status", "--porcelain") == b""


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_a_new_project_deploys_from_an_empty_folder(repository, offline, tmp_path, origin):
    source = f"git+{repository.as_uri()}"
    if origin == "wheel":
        subprocess.run([sys.executable, "-m", "pip", "wheel", *OFFLINE, "-w", tmp_path, source], check=True)
        (source,) = tmp_path.glob("*.whl")
    environment, empty = tmp_path / "environment", tmp_path / "empty"
    install(source, environment)
    empty.mkdir()
    gpufleet = environment / "bin/gpufleet"
    subprocess.run([gpufleet, "init", empty], check=True)
    assert str(repository if origin == "git" else source) in (empty / "requirements.txt").read_text()
    packages = deploy_with_plain_pulumi(empty, gpufleet, offline)
    shell("make setup && .venv/bin/gpufleet check -s dev", empty, offline)
    assert packages_in(empty / ".venv") == packages


def install(source, folder):
    """Tests download nothing, so the libraries are borrowed. This checkout is not among them."""
    venv.create(folder, with_pip=False, symlinks=True)
    (packages,) = folder.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    subprocess.run(
        [folder / "bin/python", "-m", "pip", "install", "--ignore-installed", *OFFLINE, source], check=True
    )


def test_the_component_works_in_someone_elses_program(project):
    shutil.copy(ROOT / "examples/own-program/__main__.py", project.folder)
    project.own_rights = ["iam:*Policy", "iam:*PolicyVersion*"]
    with project.running("-s", "dev"):
        with project.editing() as config:
            config.clear()
            config |= {"admin": CALLER, "pulumi:disable-default-providers": ["*"]}
        project.up()
        project.pulumi("preview", "--expect-no-changes")
        project.probe.start_pod("job", GPU)
        assert project.probe.await_node_of("job")["metadata"]["labels"]["gpufleet/group"] == "train"
        project.pulumi("destroy", "--yes", "--skip-preview")
        assert project.probe.leftovers() == {}
