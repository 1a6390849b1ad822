"""How programs are installed from conda-forge, or from a mirror of it."""

import asyncio
import io
import json
import socket
import subprocess
import tarfile

import pytest

from gpufleet.base.errors import UserError
from gpufleet.clients import conda


@pytest.fixture
def channel(tmp_path, monkeypatch):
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
    monkeypatch.setenv("GPUFLEET_CONDA_CHANNEL", folder.parent.as_uri())
    monkeypatch.setenv("GPUFLEET_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("RATTLER_CACHE_DIR", str(tmp_path / "packages"))


def test_a_program_is_installed_from_inside_an_event_loop_such_as_pulumis(channel):
    async def program():
        return conda.install(["greeter=1.0"])

    assert subprocess.check_output([asyncio.run(program()) / "bin/greeter"]) == b"hello\n"


def test_a_program_of_the_same_name_on_path_is_not_used(channel, tmp_path, monkeypatch):
    (tmp_path / "greeter").touch(mode=0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert subprocess.check_output([conda.program(["greeter=1.0"], "greeter")]) == b"hello\n"


def test_a_failed_install_names_the_mirrors_variable_and_not_its_password(channel, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv(
            "GPUFLEET_CONDA_CHANNEL", f"http://me:hunter2@127.0.0.1:{closed.getsockname()[1]}/forge"
        )
        with pytest.raises(UserError, match="set GPUFLEET_CONDA_CHANNEL") as raised:
            conda.install(["greeter=1.0"])
    assert "hunter2" not in str(raised.value)
