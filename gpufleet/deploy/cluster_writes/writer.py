"""Runs the steps that write to the cluster, with a connection that is opened only when a step needs it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import pulumi
import pulumi_aws as aws

from gpufleet.deploy import engine
from gpufleet.deploy.account import Account
from gpufleet.deploy.cluster_writes.cordon import cordon_for_mode
from gpufleet.deploy.cluster_writes.helm_releases import resume_kubeflow
from gpufleet.fleet.cluster import AnyCluster, NewEks
from gpufleet.fleet.fleet import Fleet

if TYPE_CHECKING:
    from gpufleet.clients.kubernetes import ClusterApi


class ClusterWriter:
    """Writes to the cluster outside any resource. It does nothing in a preview, or before a cluster has
    nodes.
    """

    def __init__(self, fleet: Fleet, account: Account | None, parent: pulumi.Resource) -> None:
        self._fleet, self._opts = fleet, pulumi.InvokeOptions(parent=parent)
        self._can_write = _can_write(account)

    def resume_helm_releases(self) -> dict[str, int]:
        """Reopens Kubeflow's interrupted releases, and returns the revision at which each one stood."""
        # In someone else's cluster, a Kubeflow that this stack does not have is left alone.
        stack = self._fleet.stack
        has_releases = (
            isinstance(self._fleet.cluster, NewEks) or stack.kubeflow or stack.teams or stack.storage
        )
        if not (self._can_write and has_releases):
            return {}
        interrupted, findings = resume_kubeflow(self._fleet.stack, self._connect)
        engine.report(findings, frozenset())
        return interrupted

    def cordon_after(self, groups: Sequence[aws.autoscaling.Group]) -> None:
        """Cordons or uncordons the nodes once the Auto Scaling groups are in the stack's mode.

        Launches must stop first, since a cordon could otherwise make the autoscaler buy a node.
        """
        if self._can_write and groups:
            pulumi.Output.all(*(group.suspended_processes for group in groups)).apply(self._cordon)

    def _cordon(self, suspended: Sequence[Sequence[str] | None]) -> None:
        is_awake = self._fleet.stack.mode == "awake"
        # With `--target`, the groups may have been left in the earlier mode.
        if all(("Launch" in (processes or ())) != is_awake for processes in suspended):
            try:
                cordon_for_mode(self._connect(), self._fleet)
            except OSError as error:
                pulumi.log.warn(f"gpufleet:mode: could not cordon or uncordon the nodes: {error}")

    def _connect(self) -> "ClusterApi":
        """On EKS this asks the AWS provider, so that its settings decide who calls. Raises `OSError`."""
        from gpufleet.clients.kubernetes import ClusterApi  # slow to import, and no preview needs it

        cluster = self._fleet.cluster
        if isinstance(cluster, AnyCluster):
            return ClusterApi.of_kubeconfig(cluster.kubeconfig_path, cluster.context)
        try:
            found = aws.eks.get_cluster(name=cluster.name, opts=self._opts)
            token = aws.eks.get_cluster_auth(name=cluster.name, opts=self._opts).token
        except Exception as error:  # a failed look-up raises nothing more exact
            raise OSError(str(error)) from None
        return ClusterApi.of_eks(found.endpoint, found.certificate_authorities[0].data, lambda: token)


def _can_write(account: Account | None) -> bool:
    has_nodes = account is None or bool(account.system_sizes or account.existing_cluster)
    return has_nodes and not pulumi.runtime.is_dry_run()
