"""`gpufleet check --live`, for a network or a cluster that the user supplies."""

import re
from collections.abc import Iterator

from gpufleet.checks.supplied import (
    CLUSTER,
    SUBNETS,
    ClusterNode,
    Subnet,
    check_addons,
    check_dns,
    check_existing,
    check_security_groups,
    check_subnets,
    check_traffic,
    security_group_ids,
)
from gpufleet.live.aws import Aws, AwsError, Object, tags_of
from gpufleet.live.cluster_api import ClusterApi, name_of
from gpufleet.live.reach import as_kubectl, through_aws
from gpufleet.manifests.storage import DEFAULT_CLASS
from gpufleet.model.fleet import Fleet
from gpufleet.model.pod import PodSpec
from gpufleet.problems import Finding

# A node takes addresses for its pods a whole interface at a time, and keeps one to spare.
ADDRESSES_A_NODE = 30
# By its word in `provided`: where to look, and the names of its images.
_CONTROLLERS = {
    "autoscaler": ("deployments", r"/cluster-autoscaler[:@]"),
    "device-plugin": ("daemonsets", r"/(nvidia-)?k8s-device-plugin[:@]"),
    "cert-manager": ("deployments", r"/cert-manager-controller[:@]"),
}


def network(aws: Aws, fleet: Fleet) -> Iterator[Finding]:
    def described(things: str, items: str, field: str, values: list[str]) -> list[Object]:
        return aws.all("ec2", f"describe_{things}", items, Filters=[{"Name": field, "Values": values}])

    config = fleet.stack.network
    subnets = described("subnets", "Subnets", "subnet-id", list(config.subnet_ids))
    tables = described("route_tables", "RouteTables", "vpc-id", [str(config.vpc_id)])
    yield from check_subnets(
        fleet, [Subnet(s["SubnetId"], s["VpcId"], s["AvailabilityZone"]) for s in subnets]
    )
    # Every VPC has a route table, so with none the id is wrong, which is reported above.
    if tables:
        yield from check_dns(fleet, _is_on(aws, fleet, "DnsSupport"), _is_on(aws, fleet, "DnsHostnames"))
    if listed := security_group_ids(fleet):
        groups = described("security_groups", "SecurityGroups", "group-id", listed)
        yield from check_security_groups(fleet, [g["GroupId"] for g in groups if g["VpcId"] == config.vpc_id])
    for subnet in (each for each in subnets if each["AvailabilityZone"] in fleet.zones):
        name, zone, free = subnet["SubnetId"], subnet["AvailabilityZone"], subnet["AvailableIpAddressCount"]
        if not _has_way_out(subnet, tables):
            yield Finding(
                SUBNETS,
                f"{name} has no way out, so its nodes could pull no image. Route it through a NAT gateway.",
            )
        nodes = sum(share.max_size for node in fleet.nodes for share in node.shares if share.zone == zone)
        nodes += (
            fleet.system.max_size if fleet.stack.cluster.is_ours and zone == fleet.stack.cluster.zone else 0
        )
        if free < nodes * ADDRESSES_A_NODE:
            need = f"{nodes} nodes take about {nodes * ADDRESSES_A_NODE}"
            message = f"{name} has {free} free addresses, and {need}. Use a larger one."
            yield Finding(SUBNETS, message, "error" if free < ADDRESSES_A_NODE else "warning")


def _is_on(aws: Aws, fleet: Fleet, attribute: str) -> bool:
    vpc = fleet.stack.network.vpc_id
    found = aws.call("ec2", "describe_vpc_attribute", VpcId=vpc, Attribute=f"enable{attribute}")
    return bool(found[f"Enable{attribute}"]["Value"])


def _has_way_out(subnet: Object, tables: list[Object]) -> bool:
    """An internet gateway serves only a subnet that gives its nodes public addresses."""
    own = [t for t in tables if any(a.get("SubnetId") == subnet["SubnetId"] for a in t["Associations"])]
    main = [t for t in tables if any(a.get("Main") for a in t["Associations"])]
    return any(
        subnet.get("MapPublicIpOnLaunch") or not route.get("GatewayId", "").startswith("igw-")
        for table in own or main
        for route in table["Routes"]
        if route.get("DestinationCidrBlock") == "0.0.0.0/0" and route.get("State") != "blackhole"
    )


def existing_cluster(aws: Aws, fleet: Fleet) -> Iterator[Finding]:
    name = fleet.stack.cluster.name
    try:
        cluster = aws.call("eks", "describe_cluster", name=name)["cluster"]
    except AwsError as error:
        if error.code != "ResourceNotFoundException":
            raise
        yield Finding(f"{CLUSTER}.existing", f"there is no cluster {name} in {aws.region}. Correct the name.")
        return
    mode = cluster.get("accessConfig", {}).get("authenticationMode", "CONFIG_MAP")
    facts = {
        "version": cluster["version"],
        "vpcId": cluster["resourcesVpcConfig"]["vpcId"],
        "authenticationMode": mode,
        "ipFamily": cluster.get("kubernetesNetworkConfig", {}).get("ipFamily", "ipv4"),
    }
    yield from check_existing(fleet, facts)
    yield from check_addons(fleet, list(map(str, aws.all("eks", "list_addons", "addons", clusterName=name))))
    primary = cluster["resourcesVpcConfig"]["clusterSecurityGroupId"]
    yield from check_traffic(fleet, primary, list(_other_nodes(aws, fleet, facts["vpcId"])))


def _other_nodes(aws: Aws, fleet: Fleet, vpc_id: str) -> Iterator[ClusterNode]:
    """The running nodes of the cluster that are not this stack's."""
    in_vpc = {"Name": "vpc-id", "Values": [vpc_id]}
    groups = aws.all("ec2", "describe_security_groups", "SecurityGroups", Filters=[in_vpc])
    admitted = {each["GroupId"]: _dns_clients(each) for each in groups}
    filters = [
        {"Name": "tag-key", "Values": [f"kubernetes.io/cluster/{fleet.stack.cluster.name}"]},
        {"Name": "instance-state-name", "Values": ["running"]},
    ]
    for each in aws.all("ec2", "describe_instances", "Reservations[].Instances[]", Filters=filters):
        if each.get("VpcId") == vpc_id and tags_of(each).get("gpufleet/stack") != fleet.id:
            own = tuple(sorted(group["GroupId"] for group in each["SecurityGroups"]))
            admits = frozenset(client for group in own for client in admitted.get(group, ()))
            yield ClusterNode(each["InstanceId"], own, admits)


def _dns_clients(group: Object) -> list[str]:
    """The security groups from which this one admits UDP port 53."""
    return [
        pair["GroupId"]
        for rule in group["IpPermissions"]
        if rule["IpProtocol"] == "-1"
        or (rule["IpProtocol"] == "udp" and rule["FromPort"] <= 53 <= rule["ToPort"])
        for pair in rule["UserIdGroupPairs"]
    ]


def controllers(aws: Aws, fleet: Fleet) -> Iterator[Finding]:
    """What gpufleet would install a second time, and what `provided` promises in vain."""
    config, path = fleet.stack.cluster, f"{CLUSTER}.provided"
    if config.kubeconfig:
        cluster = as_kubectl(fleet.kubeconfig_path, config.context)
    else:
        cluster = through_aws(aws, config.name)
    is_needed = {
        "autoscaler": not config.kubeconfig,
        "device-plugin": True,
        "cert-manager": fleet.stack.kubeflow,
        "storage-class": fleet.stack.kubeflow or not config.kubeconfig,
    }
    for word in filter(is_needed.get, is_needed):
        theirs = [each for each in _installed(cluster, word) if not _is_ours(each, fleet)]
        if theirs and word not in config.provided:
            found = f"the cluster has its own {word}, {name_of(theirs[0])}"
            yield Finding(path, f"{found}, and must not get a second. List {word} here.")
        elif word in config.provided and not theirs:
            message = f"lists {word}, and none was found in the cluster. Install one, or remove it here."
            yield Finding(path, message, "warning")
        elif theirs and word == "device-plugin":
            yield from _lock_outs(fleet, theirs)


def _installed(cluster: ClusterApi, word: str) -> list[Object]:
    if word == "storage-class":
        classes = cluster.items("/apis/storage.k8s.io/v1/storageclasses")
        return [each for each in classes if _annotations(each).get(DEFAULT_CLASS) == "true"]
    kind, image = _CONTROLLERS[word]
    return [
        each
        for each in cluster.items(f"/apis/apps/v1/{kind}")
        if any(re.search(image, c["image"]) for c in each["spec"]["template"]["spec"]["containers"])
    ]


def _lock_outs(fleet: Fleet, plugins: list[Object]) -> Iterator[Finding]:
    pods = [PodSpec.model_validate(each["spec"]["template"]["spec"]) for each in plugins]
    for node in fleet.nodes:
        barring = [taint for taint in node.taints if taint.effect != "PreferNoSchedule"]
        if not any(
            all(any(t.tolerates(taint) for t in pod.tolerations) for taint in barring) for pod in pods
        ):
            problem = f"lock out {name_of(plugins[0])}, so its nodes would advertise no GPU"
            fix = "Give that DaemonSet the toleration {operator: Exists}."
            yield Finding(f"gpufleet:groups.{node.group}.taints", f"{problem}. {fix}")


def _annotations(manifest: Object) -> Object:
    return dict(manifest["metadata"].get("annotations", {}))


def _is_ours(manifest: Object, fleet: Fleet) -> bool:
    notes = _annotations(manifest)
    return bool(
        notes.get("gpufleet/stack") == fleet.id
        or notes.get("meta.helm.sh/release-name") == "kubeflow-cert-manager"
    )
