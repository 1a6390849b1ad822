"""The steps of `gpufleet destroy`."""

import time
from contextlib import suppress

from gpufleet.live.automation import Pulumi, Say
from gpufleet.live.aws import Aws, AwsError
from gpufleet.live.cluster_api import name_of
from gpufleet.live.snapshot import Snapshot
from gpufleet.live.state import FLEET
from gpufleet.model.fleet import Fleet
from gpufleet.problems import UserError

LOAD_BALANCER_SECONDS = 300
VOLUME_SECONDS = 300
# What a load balancer keeps AWS from deleting, with the providers and parents of those.
_NETWORK = (":Vpc", ":Subnet", ":InternetGateway", "providers:aws", ":Network", ":GpuFleet", ":Stack")


def refuse_if_protected(pulumi: Pulumi, fleet: Fleet) -> None:
    """Pulumi would refuse too, but only after the load balancers had been deleted."""
    resources = [r for r in (pulumi.state().deployment or {}).get("resources") or () if FLEET in r["urn"]]
    if any(fleet.stack.cluster.protect or each.get("protect") for each in resources):
        raise UserError(
            "gpufleet:cluster.protect: the stack is protected, so nothing was deleted. "
            "Set `protect: false`, run `pulumi up`, and run this again."
        )


def exposed(snapshot: Snapshot) -> dict[str, str]:
    """The path and name of each object that has a load balancer. On someone else's cluster none is ours."""
    if not snapshot.fleet.stack.cluster.is_ours:
        return {}
    services = snapshot.items("the Services", "/api/v1/services") or []
    ingresses = snapshot.items("the Ingresses", "/apis/networking.k8s.io/v1/ingresses") or []
    kinds = (
        ("Service", "/api/v1", "services", [s for s in services if s["spec"].get("type") == "LoadBalancer"]),
        ("Ingress", "/apis/networking.k8s.io/v1", "ingresses", ingresses),
    )
    return {
        f"{api}/namespaces/{name.replace('/', f'/{plural}/')}": f"{kind} {name}"
        for kind, api, plural, objects in kinds
        for name in map(name_of, objects)
    }


def remove_load_balancers(snapshot: Snapshot, say: Say) -> None:
    """Their controller deletes each one, and then lets its object go."""
    cluster, left = snapshot.cluster, exposed(snapshot)
    if cluster is None:
        return
    deadline = time.monotonic() + LOAD_BALANCER_SECONDS
    # What is still there afterwards is found in AWS.
    with suppress(OSError):
        for path, name in left.items():
            say(f"Deleting the {name}.")
            cluster.delete(path)
        while any(map(cluster.get, left)) and time.monotonic() < deadline:
            time.sleep(2)


def destroy_cluster(pulumi: Pulumi, aws: Aws, fleet: Fleet, say: Say) -> None:
    """Deletes a cluster that gpufleet made, and then what it has leaked, which would hold on to the VPC."""
    deployed, name = pulumi.deployed(), fleet.stack.cluster.name
    if clusters := deployed.urns("aws:eks/cluster:Cluster"):
        pulumi.run(pulumi.stack.destroy, target=clusters, target_dependents=True)
    if name in map(str, aws.all("eks", "list_clusters", "clusters")):
        return  # Another stack has a cluster of this name.
    if not clusters and (objects := deployed.urns("kubernetes:")):
        # A refresh has dropped the vanished cluster from the state, and has left its objects there.
        pulumi.stack.workspace.env_vars = {
            **pulumi.stack.workspace.env_vars,
            "PULUMI_K8S_DELETE_UNREACHABLE": "true",
        }
        pulumi.run(pulumi.stack.refresh, target=objects)
    if vpc := fleet.stack.network.vpc_id or (deployed.outputs("Vpc") or {}).get("id"):
        _delete_leaks(aws, name, vpc, say)


def _delete_leaks(aws: Aws, cluster: str, vpc: str, say: Say) -> None:
    """The CNI cleans up only from a live node, and EKS cannot delete a security group that is in use."""

    def where(filters: dict[str, str]) -> list[object]:
        return [{"Name": name, "Values": [value]} for name, value in {"vpc-id": vpc, **filters}.items()]

    leaked = where({"tag:cluster.k8s.amazonaws.com/name": cluster, "status": "available"})
    for each in aws.all("ec2", "describe_network_interfaces", "NetworkInterfaces", Filters=leaked):
        say(f"Deleting {each['NetworkInterfaceId']}, a network interface that the CNI left behind.")
        aws.call("ec2", "delete_network_interface", NetworkInterfaceId=each["NetworkInterfaceId"])
    of_eks = where({"tag:aws:eks:cluster-name": cluster})
    for each in aws.all("ec2", "describe_security_groups", "SecurityGroups", Filters=of_eks):
        say(f"Deleting {each['GroupId']}, the security group that EKS left behind.")
        try:
            aws.call("ec2", "delete_security_group", GroupId=each["GroupId"])
        except AwsError as error:
            # A rule of the user's own may name it. The list of what is left will show it.
            say(f"warning: {error}")


def destroy(pulumi: Pulumi, keep_network: bool) -> None:
    urns = list(pulumi.deployed().resources)
    targets = [urn for urn in urns if not urn.split("::")[2].endswith(_NETWORK)] if keep_network else urns
    if targets:
        pulumi.run(pulumi.stack.destroy, target=targets if keep_network else None)


def delete_volumes(aws: Aws, stack_id: str, say: Say) -> None:
    """Those with the stack's tag. One may still be coming off its instance."""
    deadline = time.monotonic() + VOLUME_SECONDS
    while time.monotonic() < deadline:
        volumes = aws.ours("volumes", "Volumes", stack_id)
        for volume in (each["VolumeId"] for each in volumes if each["State"] == "available"):
            say(f"Deleting {volume}.")
            aws.call("ec2", "delete_volume", VolumeId=volume)
        if not any(a["State"] == "detaching" for each in volumes for a in each["Attachments"]):
            return
        time.sleep(5)
