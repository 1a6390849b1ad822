"""`gpufleet plan`."""

from typing import Annotated

import typer

from gpufleet.base.errors import UserError, raise_errors
from gpufleet.cli.output import JsonOption, print_json, print_lines
from gpufleet.cli.stack_file import FileOption, StackOption, stack_file, stack_name
from gpufleet.offline.plan import comment, report
from gpufleet.offline.plan.earlier import read_earlier
from gpufleet.offline.plan.plan import Plan
from gpufleet.stackfile.load import read
from gpufleet.stackfile.settings import read_stack_file


def plan(
    old: Annotated[str, typer.Option("--from", metavar="OLD", help="A stack file, or a git revision.")],
    stack: StackOption = None,
    file: FileOption = None,
    as_json: JsonOption = False,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print a pull request's comment.")] = False,
) -> None:
    """Show what applying the stack over OLD does to running work, cost and access. Needs no credentials."""

    if as_json and markdown:
        raise UserError("give --json or --markdown, not both.")
    try:
        path = stack_file(stack, file, only_reads=True)
        new = read(read_stack_file(path), stack_name(path))
        raise_errors(new.mistakes)
        result = Plan.of(read_earlier(old, path, new.settings, stack_name(path)), new)
    except UserError as error:
        if markdown:
            print_lines([comment.failure(stack or str(file or "stack"), str(error))])
        raise
    if as_json:
        print_json(report.as_json(result))
    else:
        print_lines([comment.comment(stack_name(path), result)] if markdown else report.as_lines(result))
    raise typer.Exit(1 if result.refusals else 0)
