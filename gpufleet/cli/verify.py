"""`gpufleet verify`."""

import math
import signal
import sys
from typing import Annotated

import typer

from gpufleet.base.errors import UserError, did_you_mean
from gpufleet.cli.deployed import YesOption, confirm, connect_to
from gpufleet.cli.output import JsonOption, print_json, print_lines
from gpufleet.cli.stack_file import FileOption, StackOption, stack_file
from gpufleet.fleet.cost import per_hour
from gpufleet.fleet.node import NodeModel
from gpufleet.fleet.placement import offered_groups
from gpufleet.operate.status import duration
from gpufleet.operate.verification import Failed, Verification, longest_seconds
from gpufleet.sandbox.standins import NO_CONTAINER_RAN

USUAL_START_SECONDS = 300


def verify(
    stack: StackOption = None,
    file: FileOption = None,
    group: Annotated[
        str | None, typer.Option(help="The group to wake. By default, the cheapest GPU group.")
    ] = None,
    yes: YesOption = False,
    as_json: JsonOption = False,
) -> None:
    """Wake a group with a test pod, check its output, and see the node go again. This costs money."""

    def say(line: str) -> None:
        print_lines([line], sys.stderr if as_json else sys.stdout)

    connection = connect_to(stack_file(stack, file))
    node = _chosen(sorted(offered_groups(connection.fleet), key=lambda node: not node.gpus), group)
    trial = node.accelerator.trial_pod
    if connection.fleet.stack.mode != "awake":
        raise UserError(
            f"the stack is {connection.fleet.stack.mode}, so no node can start. Run `gpufleet wake`."
        )
    connection.require_deployed()
    from_zero = not connection.look().live(node.group) and not node.config.min_size
    usual, most = (
        node.hourly * s / 3600 for s in (USUAL_START_SECONDS + node.idle_seconds, longest_seconds(node))
    )
    cost = (
        "an unknown amount"
        if most == math.inf
        else f"about ${usual:.2f}, and ${most:.2f} if every step times out"
    )
    say(
        f"This runs {trial.description} on {node.group} ({per_hour(node.hourly)}). "
        f"A node for it costs {cost}."
    )
    if not from_zero:
        say("The group is not at zero, so its waking and its return to zero are not tested.")
    confirm("Go on?", yes)

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the pod is still deleted
    run = Verification(
        connection, node, lambda phase, seconds: say(f"  {duration(seconds):>6}  until {phase}")
    )
    try:
        run.run(from_zero)
        if run.output.strip() == NO_CONTAINER_RAN:
            is_passed, outcome = (
                True,
                "The group scaled. This is the sandbox, so no kernel ran and no GPU was tested.",
            )
        elif trial.success in run.output:
            is_passed, outcome = True, f"Passed: {trial.description} ran on {node.group}."
        else:
            raise Failed(f'the pod did not print "{trial.success}". It printed:\n{run.output}')
    except (Failed, OSError) as failure:
        is_passed, outcome = False, f"Failed: {failure}"
    say(outcome)
    if as_json:
        print_json(
            {
                "group": node.group,
                "passed": is_passed,
                "kernelRan": bool(node.gpus) and trial.success in run.output,
                "phases": run.phases,
                "outcome": outcome,
            }
        )
    raise typer.Exit(0 if is_passed else 1)


def _chosen(nodes: list[NodeModel], group: str | None) -> NodeModel:
    found = next((node for node in nodes if group in (None, node.group)), None)
    if found is None:
        names = [node.group for node in nodes]
        hint = did_you_mean(group or "", names)
        raise UserError(
            f"there is no such group that can have a node.{hint} Groups: {', '.join(names) or 'none'}."
        )
    return found
