"""The `-s` and `-f` options that name a stack."""

from pathlib import Path
from typing import Annotated

import typer

from gpufleet.config.settings import find_project, read_mapping, read_stack_file
from gpufleet.load import load
from gpufleet.model.fleet import Fleet
from gpufleet.problems import Finding, UserError, did_you_mean

StackOption = Annotated[
    str | None, typer.Option("--stack", "-s", help="A stack of the project in this folder.")
]
FileOption = Annotated[Path | None, typer.Option("--file", "-f", help="A stack file.")]


def project_folder() -> Path:
    project = find_project(Path.cwd())
    if project is None:
        raise UserError("there is no Pulumi.yaml here or above. Run this in the project's folder.")
    return project.parent


def stacks_folder(project: Path) -> Path:
    return project / str(read_mapping(project / "Pulumi.yaml").get("stackConfigDir") or "")


def stack_file(stack: str | None, file: Path | None) -> Path:
    if file and not stack:
        return file
    if file or not stack:
        raise UserError("name the stack with -s STACK or with -f STACK_FILE, one of the two.")
    folder = stacks_folder(project_folder())
    known = {stack_name(path): path for path in sorted(folder.glob("Pulumi.*.yaml"))}
    if stack not in known:
        listed = ", ".join(known) or "none"
        raise UserError(
            f"there is no Pulumi.{stack}.yaml in {folder}.{did_you_mean(stack, known)} Stacks: {listed}."
        )
    return known[stack]


def stack_name(file: Path) -> str:
    return file.stem.removeprefix("Pulumi.")


def read_fleet(file: Path) -> tuple[Fleet, tuple[Finding, ...]]:
    return load(read_stack_file(file), stack_name(file))
