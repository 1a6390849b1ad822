"""Checks that an AWS account, or an EKS cluster, is the one that a stack is deployed in."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from gpufleet.base.errors import Finding
from gpufleet.base.labels import STACK_TAG
from gpufleet.base.login import AwsLogin
from gpufleet.clients.aws import Aws, AwsError, Object
from gpufleet.clients.aws_credentials import LoginError
from gpufleet.config.fields import SECURE
from gpufleet.deploy.state import DeployedState
from gpufleet.fleet.cluster import NewEks
from gpufleet.fleet.fleet import Fleet
from gpufleet.stackfile.login import read_login
from gpufleet.stackfile.settings import Settings

# The key that marks a value in Pulumi's state as a secret.
_SECRET = "4dabf18193072939515e22adb298388d"


class NotDeployed(AwsError):
    """AWS answered, and the account that was asked does not have the stack's cluster."""


class OtherCluster(NotDeployed):
    """A cluster has the name of the stack's, and is another one."""


def find_cluster(aws: Aws, fleet: Fleet) -> Object:
    """The stack's cluster, as EKS describes it. Raises `AwsError`."""
    name, vpc = fleet.stack.cluster.name, fleet.stack.network.vpc_id
    if (cluster := aws.describe_cluster(name)) is None:
        raise NotDeployed(not_deployed(aws, f"there is no cluster {name}"))
    if isinstance(fleet.cluster, NewEks):
        if (owner := cluster.get("tags", {}).get(STACK_TAG)) != fleet.id:
            tag = f"the gpufleet/stack tag {owner}" if owner else "no gpufleet/stack tag"
            raise OtherCluster(
                not_deployed(aws, f"the cluster {name} has {tag}, and this stack is {fleet.id}")
            )
    # gpufleet never tags an existing cluster, so its VPC identifies it.
    elif vpc not in (None, found := cluster["resourcesVpcConfig"]["vpcId"]):
        raise OtherCluster(not_deployed(aws, f"the cluster {name} is in {found}, and the stack names {vpc}"))
    return cluster


def not_deployed(aws: Aws, reason: str) -> str:
    """The message for a stack that the account does not have."""
    return (
        f"the stack is not deployed in {aws.place}: {reason}. "
        "Run `pulumi up`, or log in to the account that has the stack."
    )


def other_recorded_login(deployed: DeployedState, resources: Sequence[Object], aws: Aws) -> Iterator[Finding]:
    """An error if the AWS provider in the state, given as exported, leads away from the stack's account.

    Pulumi destroys and refreshes with those settings, and not with the stack file's. In another account it
    would find nothing, and forget resources that are still billed.
    """
    for login in _recorded_logins(deployed, resources):
        if login.unread or (login.profile, login.roles) == (aws.login.profile, aws.login.roles):
            continue
        try:
            account = Aws(aws.region, login).account
        except (AwsError, LoginError) as error:
            problem = f"do not work here ({error})"
        else:
            if account in deployed.accounts:
                continue
            problem = f"lead to account {account}, and not to the stack's"
        yield Finding(
            "AWS credentials",
            f"Pulumi would use the provider's settings of the last `pulumi up`, which {problem}. "
            "Run `pulumi up` first, so that it records the right ones.",
        )


def _recorded_logins(deployed: DeployedState, resources: Sequence[Object]) -> Iterator[AwsLogin]:
    used = {each.get("provider") for each in resources if deployed.owns(each["urn"])}
    for each in resources:
        if each["type"] == "pulumi:providers:aws" and f"{each['urn']}::{each.get('id')}" in used:
            values = {
                f"aws:{key}": SECURE if isinstance(value, dict) and _SECRET in value else value
                for key, value in each.get("inputs", {}).items()
            }
            yield read_login(Settings(values, Path()))[0]
