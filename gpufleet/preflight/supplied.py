"""Asks AWS, before anything is made, about the user's own VPC, security groups and cluster."""

import re
from collections.abc import Iterator

import pulumi
import pulumi_aws as aws

from gpufleet.checks.supplied import check_dns, check_security_groups, security_group_ids
from gpufleet.live.state import Deployed
from gpufleet.model.addons import CNI
from gpufleet.model.fleet import Fleet
from gpufleet.problems import Finding


def dns(fleet: Fleet, opts: pulumi.InvokeOptions) -> Iterator[Finding]:
    vpc = aws.ec2.get_vpc(id=fleet.stack.network.vpc_id, opts=opts)
    yield from check_dns(fleet, vpc.enable_dns_support, vpc.enable_dns_hostnames)


def security_groups(fleet: Fleet, deployed: Deployed, opts: pulumi.InvokeOptions) -> Iterator[Finding]:
    vpc_id = fleet.stack.network.vpc_id or (deployed.outputs("Vpc") or {}).get("id")
    found: list[str] = []
    if vpc_id and (listed := security_group_ids(fleet)):
        wanted = {"vpc-id": [vpc_id], "group-id": listed}
        filters = [aws.ec2.GetSecurityGroupsFilterArgs(name=key, values=v) for key, v in wanted.items()]
        found += aws.ec2.get_security_groups(filters=filters, opts=opts).ids or ()
    yield from check_security_groups(fleet, found)


def cni_has_role(cluster: str, opts: pulumi.InvokeOptions) -> bool:
    """Whether EKS gives the cluster's CNI an IAM role. Of a CNI that is no EKS add-on, that is not known."""
    try:
        addon = aws.eks.get_addon(addon_name=CNI.name, cluster_name=cluster, opts=opts)
    except Exception as error:  # a failed look-up raises nothing more exact
        if re.search("ResourceNotFoundException|couldn't find resource", str(error)):
            return False
        raise
    return bool(addon.service_account_role_arn or addon.pod_identity_associations)
