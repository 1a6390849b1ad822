"""The termination handler: it drains a node whose instance is held by a lifecycle hook."""

from gpufleet.sandbox.kube import place
from gpufleet.sandbox.standins.world import World, instance_id

SETTING = {"name": "ENABLE_ASG_LIFECYCLE_DRAINING", "value": "true"}


def drain_ending_nodes(world: World) -> None:
    instances = (each for group in world.scaling_groups for each in group["Instances"])
    held = {each["InstanceId"] for each in instances if each["LifecycleState"] == "Terminating:Wait"}
    for node in (node for node in world.nodes if instance_id(node) in held):
        handlers = world.running("aws-node-termination-handler", node)
        if not any(SETTING in pod["spec"]["containers"][0]["env"] for pod in handlers):
            continue
        world.kube.patch("nodes", node, {"spec": {"unschedulable": True}})
        for pod in world.pods_on(node):
            if pod["metadata"].get("ownerReferences", [{}])[0].get("kind") != "DaemonSet":
                eviction = {
                    "apiVersion": "policy/v1",
                    "kind": "Eviction",
                    "metadata": {"name": place(pod)[1]},
                }
                world.kube.call("POST", "pods", *place(pod), "eviction", body=eviction)
