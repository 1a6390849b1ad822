"""The checks and look-ups of a run, in their order."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from urllib.parse import quote

import pulumi
import pulumi_aws as aws

from gpufleet.config import StackConfig
from gpufleet.kubeflow.chart import Chart, write_chart
from gpufleet.kubeflow.releases import kubeflow_releases
from gpufleet.live.cluster_api import ClusterApi
from gpufleet.live.cordon import follow_mode
from gpufleet.load import examine
from gpufleet.model.fleet import Fleet
from gpufleet.preflight import engine
from gpufleet.preflight.account import Account, survey
from gpufleet.preflight.earlier_installs import tidy_up
from gpufleet.preflight.guard import Before, guard
from gpufleet.preflight.identity import check_identity, with_login
from gpufleet.problems import Finding

# A chart's path is an input of its release, so it must be the same on every machine.
CHARTS = Path(".gpufleet/charts")


@dataclass(frozen=True)
class Preflight:
    """There is no `account` without AWS, and a `reach` only while applying to a cluster that has nodes."""

    fleet: Fleet
    before: Before
    account: Account | None
    charts: list[Chart]
    interrupted: dict[str, int]
    reach: Callable[[], ClusterApi] | None

    def cordon(self, suspended: Sequence[Sequence[str] | None]) -> None:
        """Cordons or uncordons the GPU nodes, given each Auto Scaling group's suspended processes."""
        is_awake = self.fleet.stack.mode == "awake"
        # With `--target`, the groups may have been left in the earlier mode.
        follows_mode = all(("Launch" in (processes or ())) != is_awake for processes in suspended)
        try:
            if self.reach and follows_mode:
                follow_mode(self.reach(), self.fleet)
        except OSError as error:
            pulumi.log.warn(f"gpufleet:mode: could not cordon or uncordon the GPU nodes: {error}")


def preflight(
    stack: StackConfig, base: Path, secret_keys: frozenset[str], name: str, parent: pulumi.Resource
) -> Preflight:
    fleet, findings = examine(stack, base, f"{pulumi.get_project()}/{pulumi.get_stack()}")
    fleet = with_login(fleet, parent)
    if stack.cluster.kubeconfig and not Path(fleet.kubeconfig_path).is_file():
        findings.append(
            Finding(
                "gpufleet:cluster.kubeconfig", f"there is no file {fleet.kubeconfig_path}. Correct the path."
            )
        )
    engine.report(findings, secret_keys)
    with ThreadPoolExecutor() as background:
        # The look-ups mostly wait, so Kubeflow is built meanwhile.
        building = background.submit(_write_charts, fleet, _chart_folder(name))
        before, findings = guard(fleet, name, parent)
        engine.report(findings, frozenset())
        engine.report(check_identity(fleet, before.deployed, parent), frozenset())
        account, findings = (None, []) if stack.cluster.kubeconfig else survey(fleet, parent, before.deployed)
        engine.report(findings, secret_keys)
        charts, findings = building.result()
        engine.report(findings, secret_keys)
    reach = None if pulumi.runtime.is_dry_run() else _reach(fleet, account, parent)
    interrupted: dict[str, int] = {}
    # In someone else's cluster, a Kubeflow that this stack does not have is not ours to look after.
    if reach and (stack.cluster.is_ours or stack.kubeflow):
        interrupted, findings = tidy_up(stack, reach)
        engine.report(findings, frozenset())
    return Preflight(fleet, before, account, charts, interrupted, reach)


def _reach(fleet: Fleet, account: Account | None, parent: pulumi.Resource) -> Callable[[], ClusterApi] | None:
    if account is None:
        from gpufleet.live.reach import as_kubectl  # slow

        return partial(as_kubectl, fleet.kubeconfig_path, fleet.stack.cluster.context)
    is_up = account.system_sizes or account.existing_cluster
    return (
        partial(_through_provider, fleet.stack.cluster.name, pulumi.InvokeOptions(parent=parent))
        if is_up
        else None
    )


def _through_provider(name: str, opts: pulumi.InvokeOptions) -> ClusterApi:
    """Asks the AWS provider, so that its settings decide who calls. Raises `OSError`."""
    try:
        cluster = aws.eks.get_cluster(name=name, opts=opts)
        token = aws.eks.get_cluster_auth(name=name, opts=opts).token
    except Exception as error:  # a failed look-up raises nothing more exact
        raise OSError(str(error)) from None
    return ClusterApi.of_eks(cluster.endpoint, cluster.certificate_authorities[0].data, lambda: token)


def _chart_folder(name: str) -> Path:
    """Each fleet of a program has a folder of its own. The usual name, `fleet`, adds nothing to the path."""
    return CHARTS / (pulumi.get_stack() + ("" if name == "fleet" else f"@{quote(name, safe='')}"))


def _write_charts(fleet: Fleet, folder: Path) -> tuple[list[Chart], list[Finding]]:
    releases, warnings = kubeflow_releases(fleet)
    return [write_chart(release, folder / release.name) for release in releases], warnings
