"""IAM roles, made the same way everywhere."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

import pulumi
import pulumi_aws as aws

from gpufleet.manifests.objects import digest
from gpufleet.model.fleet import Fleet
from gpufleet.model.tags import stack_tags
from gpufleet.preflight.account import Account

NODES = "ec2.amazonaws.com"
PODS = "pods.eks.amazonaws.com"
CONTROL_PLANE = "eks.amazonaws.com"
# In our own cluster the CNI has a role of its own, so no node carries the right to change network interfaces.
NODE_POLICIES = ("AmazonEKSWorkerNodePolicy", "AmazonEC2ContainerRegistryPullOnly")


@dataclass(frozen=True)
class Role:
    """What uses the role depends on `attachments`, so that it is made after them and deleted before."""

    role: aws.iam.Role
    attachments: list[pulumi.Resource]


def policy_document(*statements: dict[str, object]) -> str:
    return json.dumps({"Version": "2012-10-17", "Statement": [{"Effect": "Allow", **s} for s in statements]})


def arn_name(arn: str) -> str:
    """Part of a resource's name. The digest keeps like-named ones apart, and the account private."""
    return f"{arn.rpartition('/')[2]}-{digest(arn)[:6]}"


def name_prefix(fleet: Fleet, purpose: str) -> str:
    """IAM names are global, so AWS completes them. It takes a prefix of 38 characters."""
    return f"{fleet.stack.cluster.name}-{purpose}"[:37] + "-"


def make_role(
    name: str,
    purpose: str,
    trusted: str,
    fleet: Fleet,
    account: Account,
    parent: pulumi.Resource,
    policies: Sequence[str] = (),
) -> Role:
    """`policies` holds ARNs, or the names of AWS's own policies."""
    opts = pulumi.ResourceOptions(parent=parent)
    actions = ["sts:AssumeRole"] if trusted == NODES else ["sts:AssumeRole", "sts:TagSession"]
    role = aws.iam.Role(
        name,
        name_prefix=name_prefix(fleet, purpose),
        assume_role_policy=policy_document({"Principal": {"Service": trusted}, "Action": actions}),
        permissions_boundary=fleet.stack.cluster.permissions_boundary,
        tags=stack_tags(fleet),
        opts=opts,
    )
    arns = {p if p.startswith("arn:") else f"arn:{account.partition}:iam::aws:policy/{p}" for p in policies}
    return Role(
        role,
        [
            aws.iam.RolePolicyAttachment(f"{name}-{arn_name(arn)}", role=role.name, policy_arn=arn, opts=opts)
            for arn in sorted(arns)
        ],
    )
