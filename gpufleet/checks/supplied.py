"""Rules for a network or a cluster that the user supplies."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from gpufleet.config import StackConfig
from gpufleet.model.fleet import Fleet
from gpufleet.model.identities import identities
from gpufleet.problems import Finding

CLUSTER, SUBNETS = "gpufleet:cluster", "gpufleet:network.subnetIds"


@dataclass(frozen=True)
class Subnet:
    id: str
    vpc_id: str
    zone: str


def check_supplied(stack: StackConfig) -> Iterator[Finding]:
    cluster, kubeflow = stack.cluster, stack.kubeflow
    if cluster.is_ours:
        return
    if kubeflow and kubeflow.access:
        message = (
            "would change who reaches a cluster that is not this stack's. Remove it, and grant that yourself."
        )
        yield Finding("gpufleet:kubeflow.access", message)
    if "device-plugin" in cluster.provided:
        for name in (name for name, group in stack.groups.items() if group.sharing):
            yield Finding(
                f"gpufleet:groups.{name}.sharing",
                "needs gpufleet's own device plugin, and yours is in `provided`. Remove one.",
            )
    if cluster.kubeconfig:
        yield from _without_aws(stack)
        return
    if not stack.network.vpc_id:
        message = "is required with an existing cluster. Write {vpcId, subnetIds}, with a subnet a zone."
        yield Finding("gpufleet:network", message, reads=("gpufleet:network.vpcId",))
    if stack.mode == "hibernated":
        yield Finding(
            "gpufleet:mode", "an existing cluster is never altered, so it cannot hibernate. Use asleep."
        )


def _without_aws(stack: StackConfig) -> Iterator[Finding]:
    users = stack.kubeflow.users if stack.kubeflow else ()
    given = {
        "groups": stack.groups,
        "network": stack.network.model_fields_set,
        "podIdentities": stack.pod_identities,
        "metrics": stack.metrics,
        "instanceSpecs": stack.instance_specs,
        "mode": stack.mode != "awake",
        "budget": stack.budget,
        "allow": stack.allow,
        "kubeflow.users": any(user.iam_policies for user in users),
    }
    for key in (key for key, value in given.items() if value):
        part = "iamPolicies " if key == "kubeflow.users" else ""
        yield Finding(
            f"gpufleet:{key}", f"{part}has no meaning for a cluster given by kubeconfig. Remove it."
        )
    if stack.kubeflow and "storage-class" not in stack.cluster.provided:
        message = "Kubeflow needs a default StorageClass here. List storage-class once the cluster has one."
        yield Finding(f"{CLUSTER}.provided", message, "warning")


def check_subnets(fleet: Fleet, subnets: list[Subnet]) -> Iterator[Finding]:
    """`subnets` is what AWS has of those listed."""
    network = fleet.stack.network
    for name in sorted(
        set(network.subnet_ids) - {each.id for each in subnets if each.vpc_id == network.vpc_id}
    ):
        yield Finding(SUBNETS, f"{name} is not in {network.vpc_id} of {fleet.stack.region}. Correct the id.")
    counts = Counter(each.zone for each in subnets)
    for zone in sorted(zone for zone, count in counts.items() if count > 1):
        yield Finding(SUBNETS, f"lists {counts[zone]} subnets in {zone}. Keep the one that nodes should use.")
    for zone in (zone for zone in fleet.zones if zone not in counts):
        yield Finding(
            SUBNETS, f"has no subnet in {zone}, where nodes would start. Add one, or use another zone."
        )


def check_dns(fleet: Fleet, resolves: bool, has_hostnames: bool) -> Iterator[Finding]:
    """Only a warning for an existing cluster, whose owner may have solved this in another way."""
    vpc = fleet.stack.network.vpc_id
    for setting, is_on in {"support": resolves, "hostnames": has_hostnames}.items():
        if not is_on:
            fix = f"Run `aws ec2 modify-vpc-attribute --vpc-id {vpc} --enable-dns-{setting}`."
            message = f"{vpc} has DNS {setting} off, and EKS needs that on for nodes to register. {fix}"
            yield Finding(
                "gpufleet:network.vpcId", message, "error" if fleet.stack.cluster.is_ours else "warning"
            )


def security_group_ids(fleet: Fleet) -> list[str]:
    """Those that any GPU group lists."""
    return sorted({name for node in fleet.nodes for name in node.config.security_group_ids})


def check_security_groups(fleet: Fleet, in_vpc: Collection[str]) -> Iterator[Finding]:
    """`in_vpc` holds those of the listed security groups that AWS has in the stack's VPC."""
    vpc = fleet.stack.network.vpc_id or "the VPC that this stack makes"
    for node in fleet.nodes:
        for name in (name for name in node.config.security_group_ids if name not in in_vpc):
            path = f"gpufleet:groups.{node.group}.securityGroupIds"
            yield Finding(path, f"{name} is not in {vpc}, so no node could start. Correct the id.")


@dataclass(frozen=True)
class ClusterNode:
    """A node of an existing cluster. `admits` holds the security groups that may send it DNS queries."""

    id: str
    security_groups: tuple[str, ...]
    admits: frozenset[str]


def check_traffic(fleet: Fleet, primary: str, others: list[ClusterNode]) -> Iterator[Finding]:
    """Whether pods on the GPU nodes can reach those on the other nodes. `primary` is the cluster's group."""
    for node in fleet.nodes:
        ours = {primary, *node.config.security_group_ids}
        if closed := [each for each in others if not ours & {*each.security_groups, *each.admits}]:
            theirs = ", ".join(closed[0].security_groups)
            message = (
                f"{len(closed)} of the cluster's nodes, such as {closed[0].id}, are not in its security "
                f"group {primary}, and no rule of theirs admits that group. Pods here may reach neither "
                f"CoreDNS nor other pods there. List the security group that those nodes share: {theirs}."
            )
            yield Finding(f"gpufleet:groups.{node.group}.securityGroupIds", message, "warning")


def check_existing(fleet: Fleet, described: Mapping[str, str]) -> Iterator[Finding]:
    """`described` has the cluster's version, vpcId, authenticationMode and ipFamily."""
    cluster = fleet.stack.cluster
    if described["version"] != cluster.version:
        yield Finding(
            f"{CLUSTER}.version", f"{cluster.name} runs Kubernetes {described['version']}. Write that."
        )
    if described["vpcId"] != fleet.stack.network.vpc_id:
        yield Finding("gpufleet:network.vpcId", f"{cluster.name} is in {described['vpcId']}. Write that.")
    if described["ipFamily"] == "ipv6":
        message = (
            f"{cluster.name} is an IPv6 cluster, which gpufleet's nodes cannot join. Use an IPv4 cluster."
        )
        yield Finding(f"{CLUSTER}.existing", message)
    if "API" not in described["authenticationMode"]:
        mode = "--access-config authenticationMode=API_AND_CONFIG_MAP"
        fix = f"Run `aws eks update-cluster-config --name {cluster.name} {mode}`."
        yield Finding(
            f"{CLUSTER}.existing", f"{cluster.name} takes no access entries, so no node could join. {fix}"
        )


def check_addons(fleet: Fleet, addons: list[str]) -> Iterator[Finding]:
    cluster = fleet.stack.cluster
    needs = {
        "eks-pod-identity-agent": "autoscaler" not in cluster.provided or identities(fleet.stack),
        "aws-ebs-csi-driver": "storage-class" not in cluster.provided,
    }
    for addon in (name for name, is_needed in needs.items() if is_needed and name not in addons):
        message = f"{cluster.name} lacks the add-on {addon}. Install it, unless it runs there in another way."
        yield Finding(f"{CLUSTER}.existing", message, "warning")
