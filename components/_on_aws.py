"""The parts of a fleet that are in AWS."""

import json
from collections.abc import Callable
from dataclasses import dataclass

import pulumi
import pulumi_aws as aws

from gpufleet.manifests.kubeconfig import kubeconfig
from gpufleet.model.fleet import Fleet
from gpufleet.model.identities import identities
from gpufleet.preflight.account import Account
from gpufleet.preflight.guard import Before

from ._network_and_cluster import Eks, Subnets
from .autoscaler import Autoscaler, AutoscalerArgs
from .cluster import Cluster, ClusterArgs
from .gpu_group import GpuGroup, GpuGroupArgs
from .network import Network, NetworkArgs
from .pod_identity import PodIdentity, PodIdentityArgs
from .supplied_cluster import SuppliedCluster, SuppliedClusterArgs

# Options for a part that is made from the given stack keys.
Child = Callable[..., pulumi.ResourceOptions]


@dataclass(frozen=True)
class Foundation:
    """The cluster and its groups, on which all else is installed.

    `ready` is what Kubeflow's pods wait for: storage, and an autoscaler to make room for them.
    """

    name: pulumi.Input[str]
    cluster: Cluster | SuppliedCluster
    ready: list[pulumi.Resource]
    scaling_groups: list[aws.autoscaling.Group]


def on_aws(name: str, fleet: Fleet, account: Account, before: Before, child: Child) -> Foundation:
    subnets = _subnets(name, fleet, account, child)
    cluster: Cluster | SuppliedCluster
    if found := account.existing_cluster:
        eks = Eks(
            fleet.stack.cluster.name,
            found.endpoint,
            found.certificate_authority,
            found.service_cidr,
            found.security_group_id,
        )
        login = json.dumps(kubeconfig(fleet.stack, found.endpoint, found.certificate_authority, fleet.login))
        cluster = SuppliedCluster(name, SuppliedClusterArgs(fleet, login), child())
    else:
        cluster = Cluster(
            name, ClusterArgs(fleet, account, subnets, before.deployed), child("cluster", "kubeflow")
        )
        eks = cluster.eks
    groups = [
        GpuGroup(
            f"{name}-{node.group}",
            GpuGroupArgs(fleet, account, node, subnets, eks, before),
            child("cluster", "groups"),
        )
        for node in fleet.nodes
    ]
    for identity in identities(fleet.stack):
        args = PodIdentityArgs(fleet, account, identity, eks)
        PodIdentity(f"{name}-{identity.name}", args, child("cluster", "podIdentities", "kubeflow"))
    ready: list[pulumi.Resource] = [cluster]
    if "autoscaler" not in fleet.stack.cluster.provided:
        scaler = AutoscalerArgs(fleet, account, eks, cluster.target, before.deployed)
        ready.append(Autoscaler(f"{name}-autoscaler", scaler, child("cluster")))
    return Foundation(eks.name, cluster, ready, [each for group in groups for each in group.scaling_groups])


def _subnets(name: str, fleet: Fleet, account: Account, child: Child) -> Subnets:
    if vpc_id := fleet.stack.network.vpc_id:
        usable = [
            subnet
            for zone, subnet in sorted(account.supplied_subnets.items())
            if zone in account.control_plane_zones
        ]
        return Subnets(vpc_id, account.supplied_subnets, usable)
    return Network(name, NetworkArgs(fleet, account), child()).subnets
