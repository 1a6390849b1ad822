"""Each kind of file as people save it gives the clean file's result, or a message that names the cause."""

import json
import re

import pytest
import yaml

from tests.support import ROOT

PROD = ROOT / "stacks/Pulumi.prod.yaml"
# The command, and the file that ends it.
READERS = {
    "stack": (("check", "-f"), ROOT / "stacks/Pulumi.dev.yaml"),
    "workload": (("explain", "-f", PROD), ROOT / "examples/vector-add.yaml"),
    "kops": (("import",), ROOT / "tests/data/p3-instance-group.yaml"),
    "karpenter": (("import", "--region", "us-east-1"), ROOT / "examples/import/karpenter.yaml"),
    "eksctl": (("import",), ROOT / "examples/import/eksctl.yaml"),
}
COUNT = r"\b(maxSize|nvidia.com/gpu): (\d+)"


def with_merge_key(text):
    """The first count arrives through an anchor and a merge key."""
    return re.sub(COUNT, r"<<: &shared {\1: \2}", text, count=1)


FORMS = {
    "BOM": lambda text: text.encode("utf-8-sig"),
    **{name: lambda text, name=name: text.encode(name) for name in ("utf-16", "utf-16-le", "utf-16-be")},
    "JSON": lambda text: "\n".join(
        json.dumps(each, indent="\t", default=str) for each in yaml.safe_load_all(text)
    ).encode(),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "tabs in comments": lambda text: ("#\tabove\n" + text.replace(":\n", ": #\tbeside\n", 1)).encode(),
    "quoted numbers": lambda text: re.sub(COUNT, r'\1: "\2"', text).encode(),
    "anchors": lambda text: with_merge_key(text).encode(),
    "empty documents": lambda text: f"---\n---\n# none\n---\n{text}---\n".encode(),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("reader", READERS)
def test_the_result_is_the_clean_files(run, tmp_path, reader, form):
    (command, clean), path = READERS[reader], tmp_path / "saved.yaml"
    path.write_text(clean.read_text())
    expected = run(*command, path)
    path.write_bytes(FORMS[form](clean.read_text()))
    assert path.read_bytes() != clean.read_bytes()
    result = run(*command, path)
    assert (result.exit_code, result.output) == (0, expected.output)
