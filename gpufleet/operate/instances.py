"""Ends single instances of the groups, for `sleep` and `roll`."""

from gpufleet.clients.aws import AwsError
from gpufleet.operate.snapshot import Instance, NodeSnapshot


def is_unused(instance: Instance, snapshot: NodeSnapshot) -> bool:
    """Whether a node is cordoned and has no work, or is still booting and would join open to pending pods."""
    if snapshot.nodes is None or snapshot.pods is None:
        return False
    node = snapshot.node_of(instance)
    return node is None or (bool(node["spec"].get("unschedulable")) and not snapshot.work_on(instance))


def terminate(instance: Instance, snapshot: NodeSnapshot) -> None:
    """Terminates an instance. AWS replaces it only if its group is at its minimum."""
    scaling = snapshot.aws.autoscaling

    def group_if_in_service() -> dict[str, int] | None:
        for group in scaling.describe_auto_scaling_groups(AutoScalingGroupNames=[instance.scaling_group])[
            "AutoScalingGroups"
        ]:
            states = {each["InstanceId"]: each["LifecycleState"] for each in group["Instances"]}
            if not states.get(instance.id, "Terminated").startswith("Terminat"):
                return {"least": group["MinSize"], "desired": group["DesiredCapacity"]}
        return None

    if group := group_if_in_service():
        try:
            scaling.terminate_instance_in_auto_scaling_group(
                InstanceId=instance.id, ShouldDecrementDesiredCapacity=group["desired"] > group["least"]
            )
        except AwsError:
            if group_if_in_service():  # otherwise the autoscaler was quicker
                raise
