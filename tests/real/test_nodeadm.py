"""`nodeadm config check` on user data. Its other commands change the machine, so no test may run them."""

import subprocess

import pytest

from gpufleet.offline.render import rendered_files
from gpufleet.sandbox.programs import supplied
from gpufleet.stackfile.load import load
from gpufleet.stackfile.settings import read_stack_file
from tests.real.support import MARKS, needs
from tests.support import EVERYTHING, ROOT

pytestmark = MARKS

STACKS = [*sorted(ROOT.glob("stacks/Pulumi.*.yaml")), *sorted(ROOT.glob("examples/stacks/*")), EVERYTHING]
ON_AWS = [path for path in STACKS if path.name not in ("Pulumi.local.yaml", "Pulumi.sandbox.yaml")]


@pytest.fixture
def check(tmp_path):
    needs("nodeadm")

    def run(user_data):
        (tmp_path / "user-data").write_text(user_data)
        # With no source, it would ask the metadata service.
        command = [supplied("nodeadm"), "config", "check", "--config-source", f"file://{tmp_path}/user-data"]
        result = subprocess.run(command, capture_output=True, text=True, timeout=60)
        return result.returncode, result.stdout + result.stderr

    return run


def user_data_of(stack):
    files = rendered_files(load(read_stack_file(stack), "test")[0], [])
    return [text for name, text in files.items() if name.endswith("/user-data")]


@pytest.mark.parametrize("stack", ON_AWS, ids=lambda path: path.name)
def test_every_groups_user_data_is_valid(check, stack):
    results = [check(text) for text in user_data_of(stack)]
    assert results
    for status, output in results:
        assert status == 0, output
        assert "Configuration is valid" in output


@pytest.mark.parametrize(
    ("good", "broken", "complaint"),
    [
        ("cidr:", "serviceCidr:", "CIDR is missing"),
        ("kind: NodeConfig", "kind: Node", "failed to decode"),
        ("application/node.eks.aws", "text/yaml", "NodeConfig"),
        ("certificateAuthority: ", "certificateAuthority: not-base64-", "base64"),
        ("FastImagePull: true", "FastImagePull: 'true'", "failed to decode"),
    ],
)
def test_broken_user_data_is_refused(check, good, broken, complaint):
    (text,) = user_data_of(ROOT / "examples/stacks/Pulumi.training.yaml")
    status, output = check(text.replace(good, broken))
    assert status != 0
    assert complaint in output
