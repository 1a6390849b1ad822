"""Cordons the groups' nodes while a stack sleeps, and uncordons them when it wakes."""

from typing import TYPE_CHECKING

from gpufleet.base.labels import GROUP_LABEL, ZONE
from gpufleet.fleet.fleet import Fleet

if TYPE_CHECKING:
    from gpufleet.clients.kubernetes import ClusterApi

# So that waking leaves closed a node that someone else has cordoned.
MARK = "gpufleet/cordoned"
ROLL_MARK, REPAIR_MARK = "gpufleet/roll", "gpufleet/repair"
# The annotation with which each part of gpufleet marks its cordons.
MARKS = {MARK: "sleep", ROLL_MARK: "roll", REPAIR_MARK: "repair"}


def cordon_for_mode(cluster: "ClusterApi", fleet: Fleet) -> None:
    """Cordons the groups' nodes unless the fleet is awake. If it is awake, undoes gpufleet's own cordons."""
    is_closed = fleet.stack.mode != "awake"
    # Another stack may have groups in the same cluster.
    groups = {(node.group, share.zone) for node in fleet.nodes for share in node.shares}
    for node in cluster.items(f"/api/v1/nodes?labelSelector={GROUP_LABEL}"):
        metadata = node["metadata"]
        is_due = (
            not node["spec"].get("unschedulable") if is_closed else MARK in metadata.get("annotations", {})
        )
        if is_due and (metadata["labels"][GROUP_LABEL], metadata["labels"].get(ZONE)) in groups:
            marked = {"annotations": {MARK: "true" if is_closed else None}}
            stays_closed = is_closed or bool(
                {ROLL_MARK, REPAIR_MARK} & metadata.get("annotations", {}).keys()
            )
            cluster.patch(
                f"/api/v1/nodes/{metadata['name']}",
                {"metadata": marked, "spec": {"unschedulable": stays_closed}},
            )
