"""The user data as text: golden files, linters, and hooks that arrive whole."""

import email
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpufleet.clients import conda
from gpufleet.fleet.boot.user_data import BOUNDARY, END_OF_FILE, ClusterDetails, user_data
from tests.fleet.boot.machine import script_of
from tests.support import SHELLCHECK, config, errors_of, node_of, shipped_fleet, unavailable

EVERYTHING = {
    "instanceTypes": "p4d.24xlarge",
    "driver": {"install": "580"},
    "hooks": [
        {"name": "early", "run": "#!/bin/bash\necho early\n", "when": "before-gpu", "onFailure": "continue"},
        {"name": "box", "container": {"image": "example.org/box:1", "command": ["echo", "it's"]}},
        {"name": "late", "unit": "[Service]\nExecStart=/bin/true\n", "when": "joined"},
    ],
}
NODES = {f"{s}-{node.group}": node for s in ("p3", "dev", "prod") for node in shipped_fleet(s).nodes}
NODES["fabric"] = node_of(
    instanceTypes="p4d.24xlarge",
    capacity="spot",
    sharing={"mig": "3g.20gb"},
    efa=True,
    localDisks=True,
    prepull="a/b:1",
)
NODES["sliced"] = node_of(sharing={"timeSlices": 4}, prepull=["b/c:2", "a/b:1"])
NODES["everything"] = node_of(**EVERYTHING)


def unpack(node, root):
    """Runs the user data with a fake `systemctl`, and an `install` that writes under `root`."""
    fakes = f'systemctl() {{ :; }}\ninstall() {{ command install "${{@:1:4}}" "{root}$5"; }}\n'
    subprocess.run(["bash"], input=fakes.encode() + script_of(node), check=True)


@pytest.mark.parametrize("name", NODES)
def test_user_data_is_as_committed(name, golden):
    golden(f"user-data/{name}", user_data(NODES[name], ClusterDetails("lab")))


@pytest.mark.parametrize("name", NODES)
def test_shellcheck_accepts_the_user_data_and_what_it_writes(name, tmp_path):
    unpack(NODES[name], tmp_path)
    (tmp_path / "user-data").write_bytes(script_of(NODES[name]))
    scripts = [tmp_path / "user-data", *filter(Path.is_file, (tmp_path / "etc/gpufleet").rglob("*"))]
    result = subprocess.run([conda.install(SHELLCHECK) / "bin/shellcheck", *scripts], capture_output=True)
    assert (result.returncode, result.stdout.decode()) == (0, "")


@pytest.mark.parametrize("name", NODES)
def test_systemd_accepts_the_units(name, tmp_path):
    if not shutil.which("systemd-analyze"):
        unavailable("systemd-analyze is not installed")
    unpack(NODES[name], tmp_path)
    units = tmp_path / "etc/systemd/system"
    (units / "kubelet.service").write_text("[Service]\nExecStart=/bin/true\n")
    for unit in units.glob("*.service"):
        unit.write_text(unit.read_text().replace("=/etc/gpufleet", f"={tmp_path}/etc/gpufleet"))
    command = ["systemd-analyze", "verify", "--recursive-errors=no", *units.glob("*.service")]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")


PIECES = [
    f"\n{END_OF_FILE}\n",
    f"\n--{BOUNDARY}\n",
    f"\n--{BOUNDARY}--\n",
    "\nEOF\n",
    "\nFrom x\n",
    "$(",
    "\r\n",
]


@given(st.lists(st.sampled_from([*PIECES, *"'\"$%\\`\n\t\r =é\x0c\x1b\u2028"]), max_size=12))
def test_any_hook_arrives_byte_for_byte(pieces):
    text = "x" + "".join(pieces)
    node = node_of(hooks=[{"name": "any", "run": text}])
    assert len(email.message_from_string(user_data(node, ClusterDetails("lab"))).get_payload()) == 2
    with tempfile.TemporaryDirectory() as root:
        unpack(node, root)
        assert Path(root, "etc/gpufleet/hooks/any").read_bytes() == text.encode()


def test_user_data_over_16_kb_names_the_largest_hook():
    hooks = [{"name": "small", "run": "x" * 5000}, {"name": "large", "run": "x" * 8000}]
    (error,) = errors_of(config({"hooks": hooks}))
    assert "16 KB" in error
    assert 'The largest hook is "large"' in error
