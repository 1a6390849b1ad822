"""The files of a new project. The program, the stack and the workflows are this repository's own."""

import json
import os
import re
from contextlib import ExitStack
from importlib.resources import files
from pathlib import Path

from gpufleet.config.schema import stack_file_schema
from gpufleet.problems import UserError
from gpufleet.project.requirements import requirements_file
from gpufleet.yamlfile import dump_documents

SCHEMA = "gpufleet.schema.json"


def project_files(name: str) -> dict[str, str]:
    shipped = files(__package__).joinpath("files")
    workflows = {
        f".github/workflows/{each.name}": _without_prod(each.read_text())
        for each in sorted(shipped.joinpath("workflows").iterdir(), key=str)
    }
    name = re.sub(r"[^\w.-]+", "-", name, flags=re.ASCII).strip("-.")[:100] or "gpus"
    runtime = {"name": "python", "options": {"virtualenv": ".venv"}}
    return {
        "Pulumi.yaml": dump_documents({"name": name, "runtime": runtime, "stackConfigDir": "stacks"}),
        "__main__.py": shipped.joinpath("program.txt").read_text(),
        "stacks/Pulumi.dev.yaml": f"# yaml-language-server: $schema=../{SCHEMA}\n"
        + _protected(shipped.joinpath("Pulumi.dev.yaml").read_text()),
        SCHEMA: json.dumps(stack_file_schema(), indent=2) + "\n",
        "requirements.txt": requirements_file(),
        "Makefile": shipped.joinpath("Makefile").read_text(),
        ".gitignore": shipped.joinpath("gitignore").read_text(),
        ".github/actions/setup/action.yml": shipped.joinpath("action.yml").read_text(),
        **workflows,
    }


def _protected(stack: str) -> str:
    """Adds `protect` as the last key of `gpufleet:cluster`, which the groups follow."""
    lines = "    # To tear the stack down, set this to false and run `pulumi up` first.\n    protect: true\n"
    return stack.replace("  gpufleet:groups:\n", f"{lines}  gpufleet:groups:\n")


def _without_prod(workflow: str) -> str:
    """A new project has a dev stack alone. The job that deploys prod is the last in its file."""
    return workflow.replace("[dev, prod]", "[dev]").partition("\n  prod:\n")[0].rstrip() + "\n"


def write_project(directory: Path) -> list[str]:
    """Writes every file or none, and replaces nothing."""
    content = project_files(directory.resolve().name)
    if taken := [name for name in content if os.path.lexists(directory / name)]:
        raise UserError(f"{directory} already has {', '.join(taken)}. Use an empty folder.")
    try:
        with ExitStack() as undo:
            for name, text in content.items():
                path = directory / name
                for folder in (each for each in reversed(path.parents) if not each.exists()):
                    folder.mkdir()
                    undo.callback(folder.rmdir)
                path.touch()
                undo.callback(path.unlink)
                path.write_text(text, encoding="utf-8")
            undo.pop_all()
    except OSError as error:
        raise UserError(f"cannot write to {directory}: {error.strerror}. Use another folder.") from None
    return list(content)
