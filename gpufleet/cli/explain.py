"""`gpufleet explain`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from gpufleet.base.errors import UserError
from gpufleet.cli.output import JsonOption, print_json, print_lines
from gpufleet.cli.stack_file import FileOption, StackOption, read_fleet, stack_file
from gpufleet.fleet.cost import Cost
from gpufleet.offline.explain import report
from gpufleet.offline.explain.deadlock import warn_of_deadlocks
from gpufleet.offline.explain.verdict import Judge
from gpufleet.offline.workloads.files import read_workloads
from gpufleet.stackfile.settings import find_project


def explain(
    files: Annotated[
        list[Path] | None, typer.Argument(metavar="FILE", help="Workloads. - is standard input.")
    ] = None,
    pod: Annotated[
        str | None,
        typer.Option(metavar="NAMESPACE/NAME", help="A live pod or a queued job, in place of files."),
    ] = None,
    context: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="With --pod: the kubectl context of the stack's cluster."),
    ] = None,
    stack: StackOption = None,
    file: FileOption = None,
    as_json: JsonOption = False,
) -> None:
    """Say whether these workloads will run, where and at what price, or else what to change."""
    if context and not pod:
        raise UserError("--context is for a live pod. Add --pod NAMESPACE/NAME, or remove --context.")
    if pod and not files:
        from gpufleet.cli.explain_pod import explain_pod  # slow, since it loads the AWS SDK

        has_stack = stack or file or find_project(Path.cwd())
        explain_pod(pod, stack_file(stack, file, only_reads=True) if has_stack else None, context, as_json)
    elif files and not pod:
        _explain_files(files, stack_file(stack, file, only_reads=True), as_json)
    else:
        raise UserError("give either workload files or --pod NAMESPACE/NAME.")


def _explain_files(files: list[Path], stack: Path, as_json: bool) -> None:

    fleet, _ = read_fleet(stack)
    workloads, neighbours = read_workloads(
        [Path("/dev/stdin") if str(path) == "-" else path for path in files]
    )
    judge = Judge(fleet, neighbours)
    verdicts = [(path, judge.verdict(workload, path)) for path, workload in workloads]
    warn_of_deadlocks([verdict for _, verdict in verdicts])

    def lines() -> Iterator[str]:
        heading = None
        for path, verdict in verdicts:
            if len(files) > 1 and path != heading:
                yield f"{'' if heading is None else chr(10)}{path}"
                heading = path
            yield from report.as_lines(verdict)
        if any(verdict.runs and verdict.hourly for _, verdict in verdicts):
            yield f"\nPrices are those of whole nodes: {Cost.of(fleet).basis}."
        if any(verdict.runs for _, verdict in verdicts):
            yield (
                "Not checked: whether the images exist and work, other work in the cluster, and AWS's stock."
            )

    if as_json:
        print_json({"workloads": [report.as_json(path, verdict) for path, verdict in verdicts]})
    else:
        print_lines(lines())
    raise typer.Exit(0 if all(verdict.runs for _, verdict in verdicts) else 1)
