"""`gpufleet init`."""

from pathlib import Path
from typing import Annotated

import typer

from gpufleet.cli.output import print_lines
from gpufleet.offline.init.requirements import requirement
from gpufleet.offline.init.scaffold import write_project


def init(directory: Annotated[Path, typer.Argument(metavar="DIR", help="Where to write.")]) -> None:
    """Write a new project: the program, a dev stack, the workflows, and a schema for editors."""

    print_lines([f"Wrote to {directory}:", *(f"  {name}" for name in write_project(directory))])
    print("Put your IAM role in `admins` of stacks/Pulumi.dev.yaml. Then run `gpufleet check` there.")
    if "://" not in requirement() or "file://" in requirement():
        print(
            "Before the workflows run, point requirements.txt at a git URL of gpufleet that they can reach."
        )
