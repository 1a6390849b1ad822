"""Which kustomize builds Kubeflow, and how programs are installed."""

import asyncio
import io
import json
import subprocess
import tarfile

import pytest

from gpufleet import pins, tools
from gpufleet.kubeflow.build import kustomize
from gpufleet.problems import UserError

OTHER_VERSION = "#!/bin/sh\necho v5.8.10\n"


@pytest.fixture(scope="module")
def pinned():
    return tools.install(pins.KUSTOMIZE) / "bin/kustomize"


@pytest.fixture
def on_path(pinned, tmp_path, monkeypatch):
    """Where a kustomize would be found. Nothing else is on PATH."""
    (tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    return tmp_path / "bin/kustomize"


@pytest.fixture
def channel(pinned, tmp_path, monkeypatch):
    """An empty cache, and in conda-forge's place a folder with one package, `greeter`."""
    folder = tmp_path / "channel/noarch"
    folder.mkdir(parents=True)
    index = {"name": "greeter", "version": "1.0", "build": "0", "build_number": 0, "subdir": "noarch"}
    content = {
        "info/index.json": json.dumps(index),
        "info/files": "bin/greeter\n",
        "bin/greeter": "#!/bin/sh\necho hello\n",
    }
    with tarfile.open(folder / "greeter-1.0-0.tar.bz2", "w:bz2") as package:
        for name, text in content.items():
            member = tarfile.TarInfo(name)
            member.size, member.mode = len(text), 0o755
            package.addfile(member, io.BytesIO(text.encode()))
    (folder / "repodata.json").write_text(json.dumps({"packages": {"greeter-1.0-0.tar.bz2": index}}))
    monkeypatch.setattr(tools, "CHANNEL", folder.parent.as_uri())
    monkeypatch.setenv("GPUFLEET_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("RATTLER_CACHE_DIR", str(tmp_path / "packages"))


def test_a_program_is_installed_from_inside_an_event_loop_such_as_pulumis(on_path, channel):
    async def program():
        return tools.install(["greeter=1.0"])

    assert subprocess.check_output([asyncio.run(program()) / "bin/greeter"]) == b"hello\n"


@pytest.mark.parametrize("text", [OTHER_VERSION, "#!/bin/sh\nexit 1\n", "not a program"])
def test_another_kustomize_on_path_is_not_used(pinned, on_path, text):
    on_path.write_text(text)
    on_path.chmod(0o755)
    assert kustomize() == str(pinned)


def test_the_pinned_version_on_path_needs_no_conda_forge(pinned, on_path, channel):
    on_path.symlink_to(pinned)
    assert kustomize() == str(on_path)


def test_without_conda_forge_the_error_names_the_version_to_put_on_path(on_path, channel):
    on_path.write_text(OTHER_VERSION)
    on_path.chmod(0o755)
    with pytest.raises(UserError, match=r"put kustomize v[\d.]+ on PATH. .*/kustomize is not that version"):
        kustomize()
