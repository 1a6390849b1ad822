"""Writes the files of a new project, from the templates in files/."""

import json
import os
import re
from contextlib import ExitStack
from importlib.resources import files
from pathlib import Path

from gpufleet.base.errors import UserError
from gpufleet.base.yamlfile import dump_documents
from gpufleet.offline.init.requirements import requirements_file
from gpufleet.stackfile.schema import stack_file_schema

SCHEMA = "gpufleet.schema.json"


def project_files(name: str) -> dict[str, str]:
    """The content of each file of a new project, by its path."""
    shipped = files(__package__).joinpath("files")
    workflows = {
        f".github/workflows/{each.name}": each.read_text("utf-8")
        for each in sorted(shipped.joinpath("workflows").iterdir(), key=str)
    }
    name = re.sub(r"[^\w.-]+", "-", name, flags=re.ASCII).strip("-.")[:100] or "gpus"
    runtime = {"name": "python", "options": {"virtualenv": ".venv"}}
    return {
        "Pulumi.yaml": dump_documents({"name": name, "runtime": runtime, "stackConfigDir": "stacks"}),
        "__main__.py": shipped.joinpath("program.txt").read_text("utf-8"),
        "stacks/Pulumi.dev.yaml": f"# yaml-language-server: $schema=../{SCHEMA}\n"
        + shipped.joinpath("Pulumi.dev.yaml").read_text("utf-8"),
        SCHEMA: json.dumps(stack_file_schema(), indent=2) + "\n",
        "requirements.txt": requirements_file(),
        "Makefile": shipped.joinpath("Makefile").read_text("utf-8"),
        ".gitignore": shipped.joinpath("gitignore").read_text("utf-8"),
        ".github/actions/setup/action.yml": shipped.joinpath("action.yml").read_text("utf-8"),
        **workflows,
    }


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
