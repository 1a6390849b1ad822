"""What the commands that reach a deployed stack share."""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gpufleet.cli.output import columns
from gpufleet.cli.stack_file import stack_name, stacks_folder
from gpufleet.config.settings import find_project, read_stack_file
from gpufleet.load import read
from gpufleet.model.cost import Cost, per_month
from gpufleet.model.fleet import Fleet
from gpufleet.problems import UserError, raise_errors

if TYPE_CHECKING:
    from gpufleet.live.automation import Pulumi
    from gpufleet.live.inventory import Inventory
    from gpufleet.live.site import Site
    from gpufleet.live.snapshot import Snapshot

YesOption = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")]


def site_of(file: Path) -> "Site":
    """A stack over its budget can still be looked at, or destroyed."""
    from gpufleet.live.site import Site

    reading = read(read_stack_file(file), stack_name(file))
    raise_errors(reading.mistakes)
    if reading.fleet.stack.cluster.kubeconfig:
        raise UserError(
            "this command is for a stack in AWS. For a cluster given by kubeconfig, use kubectl and pulumi."
        )
    warn_of_unread_login(reading.fleet)
    return Site(reading.fleet)


def warn_of_unread_login(fleet: Fleet) -> None:
    if fleet.login.unread and not fleet.stack.cluster.kubeconfig:
        reason = " and ".join(fleet.login.unread)
        print(
            f"warning: this command may use other AWS credentials than Pulumi, since {reason}.",
            file=sys.stderr,
        )


def pulumi_of(file: Path, site: "Site", say: Callable[[str], None]) -> "Pulumi":
    from gpufleet.live.automation import Pulumi
    from gpufleet.live.ownership import accounts_in, other_account, other_recorded_login
    from gpufleet.preflight.guard import ONLY_MODE, replacements

    name, project = stack_name(file), find_project(file.parent)
    if project is None or file.resolve() != (stacks_folder(project.parent) / f"Pulumi.{name}.yaml").resolve():
        raise UserError(
            f"{file} is not a project's own stack file, so Pulumi would not read it. Use -s STACK."
        )
    pulumi = Pulumi(project.parent, name, say, {ONLY_MODE: "true"})
    deployed = pulumi.deployed()
    raise_errors(replacements(site.fleet.stack, deployed))
    if accounts_in(deployed):
        raise_errors(other_account(deployed, site.aws.caller))
        resources = (pulumi.state().deployment or {})["resources"]
        raise_errors(other_recorded_login(deployed, resources, site.aws))
    else:
        site.require_known_account()
    return pulumi


def confirm(question: str, yes: bool, is_harmless: bool = False) -> None:
    """With nobody at the terminal, only what is harmless goes ahead unasked."""
    if not yes and (sys.stdin.isatty() or not is_harmless):
        typer.confirm(question, abort=True, err=True)


def holder_lines(snapshot: "Snapshot") -> Iterator[str]:
    for instance in snapshot.live():
        work = ", ".join(f"{pod} ({gpus} GPU)" for pod, gpus in snapshot.work_on(instance).items())
        nothing = "not checked" if snapshot.pods is None else "unused"
        yield f"  {instance.id} of {instance.group}: {work or nothing}"


def bill_lines(inventory: "Inventory", site: "Site") -> Iterator[str]:
    by_kind = defaultdict(list)
    for held in (each for each in inventory.held if each.hourly):
        by_kind[held.kind].append(held.hourly)
    rows = [(kind, len(prices), per_month(sum(prices))) for kind, prices in by_kind.items()]
    yield from columns([("Still billed", "Count", "Cost"), *rows, ("total", "", per_month(inventory.hourly))])
    yield f"These are {Cost.of(site.fleet).basis}."
    yield from (f"Not checked: {what}: {why}" for what, why in inventory.not_checked.items())
