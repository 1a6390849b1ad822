"""cluster-autoscaler, with the right to resize this cluster's groups and no others."""

from asyncio import sleep
from dataclasses import dataclass

import pulumi
import pulumi_aws as aws

from gpufleet.live.state import Deployed
from gpufleet.manifests.autoscaler import NAMESPACE, SERVICE_ACCOUNT, autoscaler
from gpufleet.manifests.objects import annotate
from gpufleet.model.fleet import Fleet
from gpufleet.model.tags import discovery_tags, stack_tags
from gpufleet.preflight.account import Account

from . import _iam
from ._kubernetes import Target, make_objects
from ._network_and_cluster import Eks

READ = [
    "autoscaling:DescribeAutoScalingGroups",
    "autoscaling:DescribeAutoScalingInstances",
    "autoscaling:DescribeLaunchConfigurations",
    "autoscaling:DescribeScalingActivities",
    "ec2:DescribeImages",
    "ec2:DescribeInstanceTypes",
    "ec2:DescribeLaunchTemplateVersions",
    "ec2:GetInstanceTypesFromInstanceRequirements",
    "eks:DescribeNodegroup",
]
RESIZE = ["autoscaling:SetDesiredCapacity", "autoscaling:TerminateInstanceInAutoScalingGroup"]
# EKS takes some seconds to act on a new Pod Identity association, and has no call that tells when it has.
ASSOCIATION_SECONDS = 30


@dataclass(frozen=True)
class AutoscalerArgs:
    fleet: Fleet
    account: Account
    eks: Eks
    target: Target
    deployed: Deployed


class Autoscaler(pulumi.ComponentResource):
    def __init__(self, name: str, args: AutoscalerArgs, opts: pulumi.ResourceOptions | None = None) -> None:
        super().__init__("gpufleet:index:Autoscaler", name, None, opts)
        fleet, child = args.fleet, pulumi.ResourceOptions(parent=self)
        role = _iam.make_role(name, "autoscaler", _iam.PODS, fleet, args.account, self).role
        ours = {f"aws:ResourceTag/{key}": value for key, value in discovery_tags(fleet).items()}
        policy = aws.iam.RolePolicy(
            name,
            name="autoscaler",
            role=role.name,
            policy=_iam.policy_document(
                {"Action": READ, "Resource": "*"},
                {"Action": RESIZE, "Resource": "*", "Condition": {"StringEquals": ours}},
            ),
            opts=child,
        )
        identity = aws.eks.PodIdentityAssociation(
            name,
            cluster_name=args.eks.name,
            namespace=NAMESPACE,
            service_account=SERVICE_ACCOUNT,
            role_arn=role.arn,
            tags=stack_tags(fleet),
            opts=child,
        )
        *supporting, deployment = autoscaler(fleet)
        if fleet.stack.mode == "hibernated":
            # No pod can be ready. A refresh would record that as a failure, which each later run would retry.
            annotate(deployment, "pulumi.com/skipAwait", "true")
        # A pod gets its credentials when it is made, so the association must come first.
        make_objects(
            name, [*supporting, deployment], args.target, self, after=[policy, _in_force(identity, args)]
        )
        self.register_outputs({})


def _in_force(
    identity: aws.eks.PodIdentityAssociation, args: AutoscalerArgs
) -> pulumi.Input[pulumi.Resource]:
    """The association, once a new pod would get credentials from it.

    In a cluster of our own, the pod follows the system nodes and add-ons, which take minutes.
    """
    if args.fleet.stack.cluster.is_ours or pulumi.runtime.is_dry_run():
        return identity
    earlier = args.deployed.outputs("PodIdentityAssociation", "autoscaler") or {}
    has_run = args.deployed.outputs("Deployment", f"autoscaler-{NAMESPACE}/cluster-autoscaler") is not None

    async def settled(association: str) -> pulumi.Resource:
        if not (has_run and association == earlier.get("associationId")):
            await sleep(ASSOCIATION_SECONDS)
        return identity

    return identity.association_id.apply(settled)
