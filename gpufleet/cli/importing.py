"""`gpufleet import`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from gpufleet.base.yamlfile import dump_documents
from gpufleet.cli.output import print_lines
from gpufleet.offline.importing.stack import import_stack


def import_files(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="The files of one cluster.")],
    name: Annotated[str | None, typer.Option(help="The cluster's name.")] = None,
    region: Annotated[str | None, typer.Option(help="Its AWS region.")] = None,
) -> None:
    """Print a stack file made from kops or eksctl files. What is not carried is named on standard error."""

    notes: list[str] = []
    try:
        print(dump_documents({"config": import_stack(files, name, region, notes)}), end="")
    finally:
        if notes:
            print_lines((f"note: {note}" for note in dict.fromkeys(notes)), sys.stderr)
