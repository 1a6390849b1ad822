"""`gpufleet status`, and `gpufleet explain --pod`."""

import re
from pathlib import Path

import typer

from gpufleet.cli.deployed import site_of
from gpufleet.cli.output import JsonOption, print_json, print_lines
from gpufleet.cli.stack_file import FileOption, StackOption, stack_file
from gpufleet.config.scheduling import DNS_LABEL, DNS_SUBDOMAIN
from gpufleet.problems import UserError


def status(stack: StackOption = None, file: FileOption = None, as_json: JsonOption = False) -> None:
    """Each group's nodes, who holds their GPUs, what they cost, and what has failed."""
    from gpufleet.live import status as report
    from gpufleet.live.aws import AwsError
    from gpufleet.live.ownership import NotDeployed

    site = site_of(stack_file(stack, file))
    snapshot = site.look()
    found = report.status(snapshot) | {"account": site.aws.account, "region": site.aws.region}
    lines = [*report.status_lines(found), f"Asked AWS in {site.aws.place}."]
    try:
        site.require_deployed()
        found["deployed"] = True
    except NotDeployed as absence:
        found["deployed"] = False
        # Instances that have outlived their cluster are still billed, so they are still shown.
        if not snapshot.live():
            found["groups"], lines = [], [f"T{str(absence)[1:]}"]
    except AwsError:
        found["deployed"] = None
    if as_json:
        print_json(found)
    else:
        print_lines(lines)
    raise typer.Exit(1 if found["deployed"] is False else 0)


def explain_pod(name: str, file: Path, context: str | None, as_json: bool) -> None:
    from gpufleet.live.diagnosis import diagnose
    from gpufleet.live.pod_access import look_for_pod

    namespace, _, short = name.partition("/")
    if not (re.fullmatch(DNS_LABEL, namespace) and re.fullmatch(DNS_SUBDOMAIN, short)):
        raise UserError(f"--pod takes NAMESPACE/NAME, like default/train-0, and not {name!r}.")
    try:
        snapshot, cluster = look_for_pod(site_of(file), context)
        pod = cluster.get(f"/api/v1/namespaces/{namespace}/pods/{short}")
    except OSError as error:
        raise UserError(f"cannot read the pod {name}: {error}. Check your access to the cluster.") from None
    if pod is None:
        raise UserError(
            f"there is no pod {name}. If a Job or a Notebook should have made it, explain that file."
        )
    found = diagnose(pod, snapshot)
    if as_json:
        verdict = {
            "name": name,
            "runs": not found.causes,
            "groups": found.groups,
            "reasons": [f"{cause.name}: {cause.message}" for cause in found.causes],
            "causes": [{"cause": cause.name, "waitingHelps": cause.waiting_helps} for cause in found.causes],
        }
        print_json({"workloads": [verdict], "notChecked": snapshot.not_checked})
    else:
        hope = (
            "Waiting may help."
            if any(cause.waiting_helps for cause in found.causes)
            else "Waiting will not help."
        )
        state = (
            f"does not run. {hope}"
            if found.causes
            else f"{pod['status']['phase']} on {pod['spec']['nodeName']}"
        )
        causes = (f"  - {cause.name}: {cause.message}" for cause in found.causes)
        unseen = (f"Not checked: {what}: {why}" for what, why in snapshot.not_checked.items())
        print_lines([f"Pod {name}: {state}", *causes, *unseen])
    raise typer.Exit(1 if found.causes else 0)
