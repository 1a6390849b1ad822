"""`gpufleet init` and `gpufleet schema`."""

import json
from importlib.metadata import version
from unittest import mock

import jsonschema
import pytest
from packaging.requirements import Requirement

from gpufleet.base.errors import UserError
from gpufleet.base.yamlfile import read_documents
from gpufleet.offline.init.requirements import requirement
from gpufleet.stackfile.reference import reference
from tests.support import EVERYTHING, NETWORK, ROOT, config, git, gpufleet, on_existing, on_laptop

STACKS = [*ROOT.glob("stacks/Pulumi.*.yaml"), *ROOT.glob("examples/stacks/*.yaml"), EVERYTHING]


@pytest.fixture
def editor(run):
    schema = json.loads(run("schema").stdout)
    jsonschema.Draft202012Validator.check_schema(schema)
    return jsonschema.Draft202012Validator(schema)


def test_a_new_project_passes_check_and_knows_only_its_own_stack(run, tmp_path):
    folder = tmp_path / "our GPUs"
    run("init", folder)
    assert gpufleet("check", "-s", "dev", cwd=folder).returncode == 0
    assert (
        read_documents(folder / "stacks/Pulumi.dev.yaml")[0]["config"]["gpufleet:cluster"]["protect"] is True
    )
    assert read_documents(folder / "Pulumi.yaml")[0]["name"] == "our-GPUs"
    assert (folder / "gpufleet.schema.json").read_text() == run("schema").stdout
    workflows = "".join(path.read_text() for path in folder.glob(".github/workflows/*"))
    assert "stack: dev" in workflows
    assert "prod" not in workflows


def pins_in(path):
    """The versions that a requirements file pins for this machine."""
    pins = (Requirement(line) for line in path.read_text().splitlines() if "==" in line)
    return {pin.name: str(pin.specifier) for pin in pins if not pin.marker or pin.marker.evaluate()}


def test_a_new_project_pins_every_package_that_the_program_needs_and_no_other(run, tmp_path):
    run("init", tmp_path)
    needed = pins_in(ROOT / "requirements.txt")  # resolved by uv
    assert {"pulumi-aws", "grpcio", "py-rattler"} <= needed.keys()
    written = pins_in(tmp_path / "requirements.txt")
    written.pop("gpufleet", None)  # it has a version only if it came from an index
    assert written == {name: f"=={version(name)}" for name in needed}


def test_the_tests_run_with_the_versions_that_pulumi_installs():
    runtime, development = (pins_in(ROOT / name) for name in ("requirements.txt", "requirements-dev.txt"))
    assert runtime.items() <= development.items()
    assert {"pytest", "moto", "ruff"} <= development.keys() - runtime.keys()


def test_nothing_is_written_over_a_users_file(run, save, tmp_path):
    save("Makefile", "mine")
    with pytest.raises(UserError, match="already has Makefile"):
        run("init", tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["Makefile"]


def test_nothing_is_left_if_a_file_cannot_be_written(run, save, tmp_path):
    save(".github", "in the way")
    with pytest.raises(UserError, match="cannot write"):
        run("init", tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == [".github"]


@pytest.mark.parametrize(
    ("url", "kept"),
    [
        ("https://me:hunter2@git.example.org/gpufleet?token=hunter2", "https://git.example.org/gpufleet"),
        ("ssh://git:hunter2@git.example.org/gpufleet", "ssh://git@git.example.org/gpufleet"),
    ],
)
def test_the_project_pins_this_commit_and_gets_no_password(url, kept):
    origin = json.dumps({"url": url, "vcs_info": {"vcs": "git", "commit_id": "abc"}})
    with mock.patch("gpufleet.offline.init.requirements.distribution") as distribution:
        distribution().read_text.return_value = origin
        assert requirement() == f"gpufleet @ git+{kept}@abc"


def test_the_schema_takes_every_stack_that_gpufleet_takes(editor):
    short_forms = config(
        {"maxSize": "2", "zones": "us-east-1a", "hooks": [{"name": "a", "container": "a:1"}]}
    )
    secret = config({"hooks": [{"name": "a", "run": {"secure": "v1:abc"}}]}, network=NETWORK, kubeflow=None)
    for values in (short_forms, secret, on_existing(), on_laptop()):
        editor.validate({"config": values | {"other:key": 1}})
    for path in STACKS:
        editor.validate(read_documents(path)[0])


@pytest.mark.parametrize(
    "values",
    [
        config({"maxsize": 1}),
        config({"maxSize": "many"}),
        config({"diskType": "io9"}),
        config({"sharing": {"timeslices": 4}}),
        config(cluster={"version": 1.36}),
        config(group=None) | {"gpufleet:cluster": {"name": "lab"}},
        config(grups={}),
    ],
)
def test_the_schema_refuses_a_slip(editor, values):
    assert not editor.is_valid({"config": values})


def test_the_reference_page_is_current(golden):
    golden(ROOT / "docs/reference.md", reference())


def test_a_new_project_gets_the_program_and_the_workflows_that_this_repository_tests(run, tmp_path):
    """The repository's own workflows also deploy prod, in the last job of their file."""
    run("init", tmp_path)
    ours = [ROOT / "__main__.py", *ROOT.glob(".github/*/**/*.yml")]
    assert len(ours) == 1 + len(list(tmp_path.glob(".github/**/*.yml")))
    for path in ours:
        without_prod = path.read_text().replace("[dev, prod]", "[dev]").partition("\n  prod:\n")[0]
        assert (tmp_path / path.relative_to(ROOT)).read_text().rstrip() == without_prod.rstrip()


def test_the_repository_has_no_symbolic_link():
    modes = {line.split()[0] for line in git(ROOT, "ls-files", "--stage").decode().splitlines()}
    assert modes == {"100644", "100755"}
