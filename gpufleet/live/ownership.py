"""Checks that an AWS account, or an EKS cluster, is the one that a stack is deployed in."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from gpufleet.config.login import PROFILE, ROLES, AwsLogin, read_login
from gpufleet.config.settings import SECURE, Settings
from gpufleet.live.aws import Aws, AwsError, Object
from gpufleet.live.credentials import LoginError
from gpufleet.live.state import FLEET, Deployed
from gpufleet.model.fleet import Fleet
from gpufleet.problems import Finding

# The key that marks a value in Pulumi's state as a secret.
_SECRET = "4dabf18193072939515e22adb298388d"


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
    arns = (str(outputs.get("arn")) for urn, outputs in deployed.resources.items() if _is_part(urn, deployed))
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


def other_recorded_login(deployed: Deployed, resources: Sequence[Object], aws: Aws) -> Iterator[Finding]:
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
            if account in accounts_in(deployed):
                continue
            problem = f"lead to account {account}, and not to the stack's"
        yield Finding(
            "AWS credentials",
            f"Pulumi would use the provider's settings of the last `pulumi up`, which {problem}. "
            "Run `pulumi up` first, so that it records the right ones.",
        )


def _recorded_logins(deployed: Deployed, resources: Sequence[Object]) -> Iterator[AwsLogin]:
    used = {each.get("provider") for each in resources if _is_part(each["urn"], deployed)}
    for each in resources:
        if each["type"] == "pulumi:providers:aws" and f"{each['urn']}::{each.get('id')}" in used:
            values = {
                f"aws:{key}": SECURE if isinstance(value, dict) and _SECRET in value else value
                for key, value in each.get("inputs", {}).items()
            }
            yield read_login(Settings(values, Path()))[0]


def _is_part(urn: str, deployed: Deployed) -> bool:
    return f"{FLEET}$" in urn and f"{urn.split('::')[3]}-".startswith(f"{deployed.name}-")
