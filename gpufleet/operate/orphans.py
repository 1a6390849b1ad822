"""Finds the AWS resource that an interrupted run was making, from the inputs that it was given."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from botocore.exceptions import WaiterError

from gpufleet.base.errors import UserError
from gpufleet.base.labels import STACK_TAG
from gpufleet.clients.aws import Aws, AwsError, Object, search, tags_of
from gpufleet.operate.service_orphans import FINDERS
from gpufleet.operate.tagged import Tagged

if TYPE_CHECKING:
    from types_boto3_eks.type_defs import WaiterConfigTypeDef

# Found by their tags: how to list them, and the field of the id.
_IN_EC2 = {
    "Vpc": (Tagged.vpcs, "VpcId"),
    "Subnet": (Tagged.subnets, "SubnetId"),
    "InternetGateway": (Tagged.internet_gateways, "InternetGatewayId"),
    "RouteTable": (Tagged.route_tables, "RouteTableId"),
    "Eip": (Tagged.addresses, "AllocationId"),
    "NatGateway": (Tagged.nat_gateways, "NatGatewayId"),
    "PlacementGroup": (Tagged.placement_groups, "GroupName"),
    "SecurityGroup": (Tagged.security_groups, "GroupId"),
    "LaunchTemplate": (Tagged.launch_templates, "LaunchTemplateId"),
}
# Parts of what is ours, whose id follows from their inputs. A refresh drops one that does not exist.
_DERIVED = {
    "AccessEntry": "{clusterName}:{principalArn}",
    "AccessPolicyAssociation": "{clusterName}#{principalArn}#{policyArn}",
    "Addon": "{clusterName}:{addonName}",
    "LifecycleHook": "{name}",
    "Record": "{zoneId}_{name}_{type}",
    "Schedule": "{scheduledActionName}",
    "RolePolicy": "{role}:{name}",
    "RolePolicyAttachment": "{role}/{policyArn}",
    "Route": "{routeTableId}_{destinationCidrBlock}",
}
_ABSENT = ("ResourceNotFoundException", "NoSuchEntity", "LoadBalancerNotFound", "TargetGroupNotFound")
_PATIENCE: "WaiterConfigTypeDef" = {"Delay": 5, "MaxAttempts": 300}


class Orphans:
    """Finds resources that are not in the state, and carry the stack's tag or belong to one that does."""

    def __init__(self, aws: Aws, stack_id: str, known_ids: set[str]) -> None:
        self._aws, self._stack_id, self._known = aws, stack_id, known_ids
        self._tagged = Tagged(aws, stack_id)

    def find(self, token: str, inputs: Object) -> str | None:
        """The id of the resource that was being created with these inputs, if AWS has it."""
        kind, plain = token.rpartition(":")[2], _revealed(inputs)
        try:
            found = next((each for each in self._candidates(kind, plain) if each not in self._known), None)
        except AwsError as error:
            if error.code not in _ABSENT:
                raise
            return None
        if found:
            self._known.add(found)
            self._await(kind, found)
        return found

    def _candidates(self, kind: str, inputs: Object) -> Iterator[str]:
        aws, cluster = self._aws, inputs.get("clusterName", "")
        if kind in _DERIVED:
            yield _DERIVED[kind].format(**inputs)
        elif kind in FINDERS:
            yield from FINDERS[kind](self._tagged, inputs)
        elif kind in _IN_EC2:
            yield from self._in_ec2(kind, inputs)
        elif kind == "Role":
            yield from self._roles(inputs["namePrefix"])
        elif kind == "InstanceProfile":
            yield from self._instance_profiles(inputs["namePrefix"])
        elif kind == "RouteTableAssociation":
            (table,) = aws.ec2.describe_route_tables(RouteTableIds=[inputs["routeTableId"]])["RouteTables"]
            yield from (
                a["RouteTableAssociationId"]
                for a in table["Associations"]
                if a.get("SubnetId") == inputs["subnetId"]
            )
        elif kind == "Group":
            names = (group["AutoScalingGroupName"] for group in self._tagged.scaling_groups())
            yield from (name for name in names if name == inputs["name"])
        elif kind == "Cluster":
            tags = aws.eks.describe_cluster(name=inputs["name"])["cluster"]["tags"]
            yield from [inputs["name"]] if self._is_ours(tags) else []
        elif kind == "NodeGroup":
            pages = aws.eks.get_paginator("list_nodegroups").paginate(clusterName=cluster)
            for name in (name for page in pages for name in page["nodegroups"]):
                if self._is_ours(
                    aws.eks.describe_nodegroup(clusterName=cluster, nodegroupName=name)["nodegroup"]["tags"]
                ):
                    yield f"{inputs['clusterName']}:{name}"
        elif kind == "PodIdentityAssociation":
            paginator = aws.eks.get_paginator("list_pod_identity_associations")
            for each in search(paginator.paginate(clusterName=cluster), "associations"):
                if (each["namespace"], each["serviceAccount"]) == (
                    inputs["namespace"],
                    inputs["serviceAccount"],
                ):
                    yield each["associationId"]
        else:
            raise UserError(
                f"a {kind} was being made, and gpufleet cannot look for it. Run `pulumi refresh`."
            )

    def _in_ec2(self, kind: str, inputs: Object) -> Iterator[str]:
        listing, field = _IN_EC2[kind]
        for each in listing(self._tagged):
            is_named = tags_of(each).get("Name") == inputs["tags"].get("Name")
            if kind == "LaunchTemplate":
                is_named = _is_generated(each["LaunchTemplateName"], inputs["namePrefix"])
            if is_named and each.get("State") not in ("deleting", "deleted", "failed"):
                yield each[field]

    def _roles(self, prefix: str) -> Iterator[str]:
        iam = self._aws.iam
        for name in (
            each["RoleName"] for each in search(iam.get_paginator("list_roles").paginate(), "Roles")
        ):
            if _is_generated(name, prefix) and self._is_ours(tags_of(iam.get_role(RoleName=name)["Role"])):
                yield name

    def _instance_profiles(self, prefix: str) -> Iterator[str]:
        iam = self._aws.iam
        for each in search(iam.get_paginator("list_instance_profiles").paginate(), "InstanceProfiles"):
            if _is_generated(name := each["InstanceProfileName"], prefix):
                described = iam.get_instance_profile(InstanceProfileName=name)["InstanceProfile"]
                yield from [name] if self._is_ours(tags_of(described)) else []

    def _is_ours(self, tags: Object) -> bool:
        return bool(tags.get(STACK_TAG) == self._stack_id)

    def _await(self, kind: str, id: str) -> None:
        """AWS goes on making these for minutes. One that fails is still ours to replace or destroy."""
        cluster, _, part = id.partition(":")
        with suppress(AwsError, WaiterError):
            if kind == "Cluster":
                self._aws.eks.get_waiter("cluster_active").wait(name=id, WaiterConfig=_PATIENCE)
            elif kind == "NodeGroup":
                self._aws.eks.get_waiter("nodegroup_active").wait(
                    clusterName=cluster, nodegroupName=part, WaiterConfig=_PATIENCE
                )
            elif kind == "NatGateway":
                self._aws.ec2.get_waiter("nat_gateway_available").wait(
                    NatGatewayIds=[id], WaiterConfig=_PATIENCE
                )


def _is_generated(name: str, prefix: str) -> bool:
    return bool(re.fullmatch(re.escape(prefix) + "[0-9a-f]+", name))


def _revealed(value: Any) -> Any:
    """An exported state wraps each secret."""
    if isinstance(value, dict):
        return (
            _revealed(json.loads(value["plaintext"]))
            if "plaintext" in value
            else {k: _revealed(v) for k, v in value.items()}
        )
    return value
