"""A whole environment: network, cluster, GPU groups, what runs on them, and Kubeflow."""

from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path

import pulumi

from gpufleet.config import StackConfig
from gpufleet.kubeflow.credentials import DATABASE_CREDENTIALS
from gpufleet.load import load
from gpufleet.manifests.node_services import OUTLIVE_THEIR_KEY, node_services
from gpufleet.model.fingerprint import fingerprint
from gpufleet.model.fleet import Fleet
from gpufleet.model.node import NodeModel
from gpufleet.preflight import engine
from gpufleet.preflight.run import Preflight, preflight

from ._on_aws import Foundation, on_aws
from .device_plugin import DevicePlugin, DevicePluginArgs
from .kubeflow import Kubeflow, KubeflowArgs
from .node_agents import NodeAgents, NodeAgentsArgs
from .node_services import NodeServices, NodeServicesArgs
from .passwords import Passwords, PasswordsArgs
from .protection import Protection, ProtectionArgs
from .supplied_cluster import SuppliedCluster, SuppliedClusterArgs, portable_kubeconfig_path


@dataclass(frozen=True)
class GpuFleetArgs:
    """Paths in `config` are relative to `base`.

    `secret_keys` names the stack keys that hold a secret, such as `gpufleet:groups`.
    """

    config: StackConfig
    base: Path = field(default_factory=Path.cwd)
    secret_keys: frozenset[str] = frozenset()

    @classmethod
    def from_stack_config(cls) -> "GpuFleetArgs":
        settings = engine.settings()
        with engine.plain_errors():
            fleet, _ = load(settings, pulumi.get_stack())
        return cls(fleet.stack, settings.base, settings.secret_keys)


class GpuFleet(pulumi.ComponentResource):
    cluster_name: pulumi.Output[str]
    kubeconfig: pulumi.Output[str]
    groups: pulumi.Output[dict[str, object]]
    kubeflow_passwords: pulumi.Output[dict[str, str]]

    def __init__(self, name: str, args: GpuFleetArgs, opts: pulumi.ResourceOptions | None = None) -> None:
        super().__init__("gpufleet:index:GpuFleet", name, None, opts)
        self._secret_keys = args.secret_keys
        self._parts: list[pulumi.Resource] = []
        # Whatever can stop the run comes before the first resource.
        with engine.plain_errors():
            found = preflight(args.config, args.base, args.secret_keys, name, self)
        fleet = found.fleet
        if found.account:
            foundation = on_aws(name, fleet, found.account, found.before, self._child)
        else:
            local = SuppliedCluster(
                name, SuppliedClusterArgs(fleet, portable_kubeconfig_path(fleet)), self._child()
            )
            foundation = Foundation(
                fleet.stack.cluster.context or fleet.stack.cluster.name, local, [local], []
            )
        if foundation.scaling_groups and found.reach:
            # Once launches have stopped, so that a cordon cannot make the autoscaler buy a node.
            pulumi.Output.all(*(g.suspended_processes for g in foundation.scaling_groups)).apply(found.cordon)

        target = foundation.cluster.target
        DevicePlugin(name, DevicePluginArgs(fleet.stack.cluster, target), self._child())
        kept = [
            n for n in OUTLIVE_THEIR_KEY if found.before.deployed.outputs("DaemonSet", f"kube-system/{n}")
        ]
        if services := node_services(fleet, kept):
            NodeServices(name, NodeServicesArgs(services, target), self._child())
        NodeAgents(name, NodeAgentsArgs(fleet, target), self._child())
        passwords = self._kubeflow(name, found, foundation)
        # Pulumi refuses to delete a protected resource, so turning `protect` off leaves this one unprotected.
        if fleet.stack.cluster.protect or found.before.deployed.outputs("Protection") is not None:
            protection = ProtectionArgs(fleet.stack.cluster.protect, self._parts)
            Protection(name, protection, pulumi.ResourceOptions(parent=self))

        groups = {node.group: _describe(fleet, node) for node in fleet.nodes}
        wrap = pulumi.Output.secret if "gpufleet:groups" in args.secret_keys else pulumi.Output.from_input
        self.cluster_name = pulumi.Output.from_input(foundation.name)
        self.kubeconfig = foundation.cluster.kubeconfig
        self.groups = wrap(groups)
        self.kubeflow_passwords = pulumi.Output.secret(pulumi.Output.all(**passwords) if passwords else {})
        # The guard takes a stack with no output for a new one, whatever the program around this exports.
        pulumi.export("gpufleetMode", fleet.stack.mode)
        # A digest of a short secret could be guessed.
        applied = pulumi.Output.secret(fingerprint(fleet)) if args.secret_keys else fingerprint(fleet)
        # While no pod can start, part of an upgrade of gpufleet waits for the stack to wake.
        is_hibernated = fleet.stack.mode == "hibernated"
        self.register_outputs(
            {
                "clusterName": self.cluster_name,
                "fingerprint": applied,
                "identity": fleet.stack.identity,
                "version": found.before.deployed.version if is_hibernated else version("gpufleet"),
            }
        )

    def _child(self, *keys: str) -> pulumi.ResourceOptions:
        """Options for a part that is made from these stack keys."""
        is_secret = self._secret_keys.intersection(f"gpufleet:{key}" for key in keys)
        concealing = [engine.conceal_inputs] if is_secret else []
        return pulumi.ResourceOptions(parent=self, transformations=[self._note_part, *concealing])

    def _note_part(self, args: pulumi.ResourceTransformationArgs) -> None:
        """Pulumi calls this for every resource below a part, which is how `Protection` learns of them all."""
        if isinstance(args.resource, pulumi.CustomResource):
            self._parts.append(args.resource)

    def _kubeflow(self, name: str, found: Preflight, foundation: Foundation) -> dict[str, pulumi.Output[str]]:
        """Returns the users' passwords."""
        # Made with or without Kubeflow, since its volumes outlive it.
        names = [credential.name for credential in DATABASE_CREDENTIALS]
        databases = Passwords(f"{name}-databases", PasswordsArgs(names), self._child())
        if not (config := found.fleet.stack.kubeflow):
            return {}
        emails = [user.email for user in config.users]
        args = KubeflowArgs(
            found.charts,
            emails,
            databases,
            found.interrupted,
            foundation.cluster.target,
            foundation.ready,
            is_hibernated=found.fleet.stack.mode == "hibernated",
        )
        return Kubeflow(f"{name}-kubeflow", args, self._child()).passwords


def _describe(fleet: Fleet, node: NodeModel) -> object:
    return {
        "autoScalingGroups": [share.name for share in node.shares],
        "instanceTypes": [t.name for t in node.types],
        "gpus": node.advertised_gpus,
        "labels": dict(node.labels),
        "taints": [str(taint) for taint in node.taints],
        "largestPod": fleet.largest_pod(node).quantities(),
    }
