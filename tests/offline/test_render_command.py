"""`gpufleet render`, as a user runs it."""

import json
from pathlib import Path

import pytest
import yaml

from tests.support import MISTAKES, ROOT, assert_names_every_mistake, gpufleet

DEV = (ROOT / "stacks/Pulumi.dev.yaml").read_text()
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))


def contents(folder):
    return {str(p.relative_to(folder)): p.read_text() for p in Path(folder).rglob("*") if p.is_file()}


def render(folder, data):
    folder.mkdir(exist_ok=True)
    (folder / "Pulumi.dev.yaml").write_bytes(data if isinstance(data, bytes) else data.encode())
    return gpufleet("render", folder / "out", "-f", folder / "Pulumi.dev.yaml")


@pytest.mark.parametrize("stack", ["p3", "prod"])
def test_a_stack_with_kubeflow_renders_in_install_order(stack, tmp_path, kubeflow_source):
    assert gpufleet("render", tmp_path, "-s", stack).returncode == 0
    files = sorted((tmp_path / "kubeflow").iterdir())
    assert (files[0].name, files[-1].name) == ("01-kubeflow-namespaces.yaml", "21-kubeflow-users.yaml")
    assert all(
        document["kind"] for file in files for document in yaml.load_all(file.read_text(), yaml.CSafeLoader)
    )


def test_dev_renders_boot_data_tags_and_manifests(tmp_path):
    result = gpufleet("render", tmp_path, "-s", "dev")
    assert (result.returncode, result.stderr) == (0, "")
    assert "g6.xlarge: 1 x L4" in result.stdout
    files = contents(tmp_path)
    assert files["groups/small/user-data"].startswith("MIME-Version: 1.0")
    assert json.loads(files["groups/small/tags.json"])["gpufleet/stack"] == "gpufleet/dev/lab-dev"
    assert yaml.safe_load(files["manifests/device-plugin.yaml"])["kind"] == "DaemonSet"


def test_every_mistake_is_named_at_once_and_nothing_is_written(tmp_path):
    result = gpufleet("render", tmp_path / "out", "-f", MISTAKES)
    assert result.returncode == 2
    assert_names_every_mistake(result.stderr)
    assert not (tmp_path / "out").exists()


UNREADABLE = {
    "duplicate key": (
        DEV + "    small: {}\n",
        "line 11: not valid YAML: duplicate key 'small', first on line 10",
    ),
    "too large": (DEV + "#" * 1_000_000, "over 1 MB"),
    "alias bomb": (BOMB + DEV, "once aliases are expanded"),
    "deep": ("config: " + "[" * 41 + "]" * 41, "levels deep"),
    "endless": ("config: " + "[" * 900_000, "line 1: not valid YAML"),
    "circular": ("config: &a {b: *a}", "inside its own anchor"),
    "tab": (DEV.replace("    name", "\tname"), "Indent with spaces"),
    "pasted": (DEV.replace("name: ", "name:\u00a0"), "non-breaking space"),
    "fenced": (f"```yaml\n{DEV}```\n", "Markdown fence"),
    "python tag": ("config: !!python/object/apply:os.getpid []", "not valid YAML"),
    "empty": ("", "is empty"),
    "two documents": (f"{DEV}---\n{DEV}", "holds 2 documents"),
    "no config": ("aws:region: us-east-1\n", "under `config:`"),
    "cut UTF-16": (DEV.encode("utf-16")[:-1], "Save the file as UTF-8"),
}


@pytest.mark.parametrize(("data", "cause"), UNREADABLE.values(), ids=UNREADABLE)
def test_an_unreadable_file_gets_its_cause(tmp_path, data, cause):
    result = render(tmp_path, data)
    assert result.returncode == 2
    assert cause in result.stderr
    assert "Traceback" not in result.stderr


def test_a_file_as_windows_saves_it_renders_the_same(tmp_path):
    render(tmp_path / "clean", DEV)
    assert render(tmp_path / "saved", "\ufeff" + f"---\n{DEV}---\n".replace("\n", "\r\n")).returncode == 0
    assert contents(tmp_path / "saved/out") == contents(tmp_path / "clean/out")


def test_a_second_render_drops_what_is_gone_and_keeps_other_files(tmp_path):
    render(tmp_path, DEV)
    (tmp_path / "out/notes.txt").write_text("mine")
    render(tmp_path, DEV.replace("small:", "tiny:"))
    assert [path.name for path in (tmp_path / "out/groups").iterdir()] == ["tiny"]
    assert (tmp_path / "out/notes.txt").read_text() == "mine"


def test_a_folder_of_the_users_own_is_not_replaced(tmp_path):
    (tmp_path / "out/manifests").mkdir(parents=True)
    (tmp_path / "out/manifests/mine.yaml").write_text("mine")
    assert "gpufleet did not write it" in render(tmp_path, DEV).stderr
    assert contents(tmp_path / "out") == {"manifests/mine.yaml": "mine"}


def test_an_unknown_stack_lists_the_known_ones(tmp_path):
    result = gpufleet("render", tmp_path, "-s", "prd")
    assert result.returncode == 2
    assert "Did you mean prod?" in result.stderr
