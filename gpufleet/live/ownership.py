"""Checks that an AWS account, or an EKS cluster, is the one that a stack is deployed in."""

import re
from collections.abc import Iterator

from gpufleet.config.login import PROFILE, ROLES
from gpufleet.live.aws import Aws, AwsError, Object
from gpufleet.live.state import FLEET, Deployed
from gpufleet.model.fleet import Fleet
from gpufleet.problems import Finding


class NotDeployed(AwsError):
    """AWS answered, and the account that was asked does not have the stack's cluster."""


class OtherCluster(NotDeployed):
    """A cluster has the name of the stack's, and is another one."""


def find_cluster(aws: Aws, fleet: Fleet) -> Object:
    """The stack's cluster, as EKS describes it. Raises `AwsError`."""
    name, vpc = fleet.stack.cluster.name, fleet.stack.network.vpc_id
    try:
        cluster: Object = aws.call("eks", "describe_cluster", name=name)["cluster"]
    except AwsError as error:
        if error.code != "ResourceNotFoundException":
            raise
        raise NotDeployed(not_deployed(aws, f"there is no cluster {name}")) from None
    if fleet.stack.cluster.is_ours:
        if (owner := cluster.get("tags", {}).get("gpufleet/stack")) != fleet.id:
            tag = f"the gpufleet/stack tag {owner}" if owner else "no gpufleet/stack tag"
            raise OtherCluster(
                not_deployed(aws, f"the cluster {name} has {tag}, and this stack is {fleet.id}")
            )
    # gpufleet never tags an existing cluster, so its VPC identifies it.
    elif vpc not in (None, found := cluster["resourcesVpcConfig"]["vpcId"]):
        raise OtherCluster(not_deployed(aws, f"the cluster {name} is in {found}, and the stack names {vpc}"))
    return cluster


def not_deployed(aws: Aws, reason: str) -> str:
    return (
        f"the stack is not deployed in {aws.place}: {reason}. "
        "Run `pulumi up`, or log in to the account that has the stack."
    )


def accounts_in(deployed: Deployed) -> set[str]:
    """The accounts in the ARNs of the fleet's resources. There is none before the first is made."""
    arns = (
        str(outputs.get("arn"))
        for urn, outputs in deployed.resources.items()
        if f"{FLEET}$" in urn and f"{urn.split('::')[3]}-".startswith(f"{deployed.name}-")
    )
    return {found[1] for arn in arns if (found := re.match(r"arn:[^:]+:[^:]+:[^:]*:(\d{12}):", arn))}


def other_account(deployed: Deployed, caller: str) -> Iterator[Finding]:
    """An error if the caller, given by its ARN, is not in the account that Pulumi's state records."""
    recorded, account = accounts_in(deployed), caller.split(":")[4]
    if recorded and account not in recorded:
        yield Finding(
            "AWS credentials",
            f"the stack is deployed in account {' and '.join(sorted(recorded))}, but {caller} is in account "
            f"{account}. Log in to the stack's account, or correct {PROFILE} or {ROLES}. "
            "Another account needs a new stack.",
        )
