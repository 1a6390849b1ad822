import os
import shutil
import sysconfig
from email import message_from_string
from importlib.metadata import distributions
from zipfile import ZipFile

import pytest
from packaging.utils import canonicalize_name

from tests.sandbox.project import Project
from tests.support import ROOT, git


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture(scope="session")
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


@pytest.fixture(scope="session")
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
