"""`gpufleet init`, `import` and `schema`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from gpufleet.cli.output import print_json, print_lines
from gpufleet.yamlfile import dump_documents


def init(directory: Annotated[Path, typer.Argument(metavar="DIR", help="Where to write.")]) -> None:
    """Write a new project: the program, a dev stack, the workflows, and a schema for editors."""
    from gpufleet.project.requirements import requirement
    from gpufleet.project.scaffold import write_project

    print_lines([f"Wrote to {directory}:", *(f"  {name}" for name in write_project(directory))])
    print("Put your IAM role in `admins` of stacks/Pulumi.dev.yaml. Then run `gpufleet check -s dev` there.")
    if "://" not in requirement() or "file://" in requirement():
        print(
            "Before the workflows run, point requirements.txt at a git URL of gpufleet that they can reach."
        )


def import_files(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="The files of one cluster.")],
    name: Annotated[str | None, typer.Option(help="The cluster's name.")] = None,
    region: Annotated[str | None, typer.Option(help="Its AWS region.")] = None,
) -> None:
    """Print a stack file made from kops or eksctl files. What is not carried is named on standard error."""
    from gpufleet.importing.stack import import_stack

    notes: list[str] = []
    try:
        print(dump_documents({"config": import_stack(files, name, region, notes)}), end="")
    finally:
        if notes:
            print_lines((f"note: {note}" for note in dict.fromkeys(notes)), sys.stderr)


def schema() -> None:
    """Print the stack file's JSON Schema."""
    from gpufleet.config.schema import stack_file_schema

    print_json(stack_file_schema())
