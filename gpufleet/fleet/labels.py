"""The labels that kubelet and AWS give every node."""

from gpufleet.base.labels import HOSTNAME, INSTANCE_TYPE, ZONE
from gpufleet.fleet.catalogue.instances import InstanceType

# Old names that nodes still carry, each with today's.
OLD_NAMES = {
    "beta.kubernetes.io/instance-type": INSTANCE_TYPE,
    "failure-domain.beta.kubernetes.io/region": "topology.kubernetes.io/region",
    "failure-domain.beta.kubernetes.io/zone": ZONE,
    "beta.kubernetes.io/arch": "kubernetes.io/arch",
    "beta.kubernetes.io/os": "kubernetes.io/os",
}
# The autoscaler does not expect these two on a new node, so a pod that selects on one wakes no group.
UNFORESEEN = ("beta.kubernetes.io/arch", "beta.kubernetes.io/os")


def standard_labels(kind: InstanceType, zone: str) -> dict[str, str]:
    """The labels that kubelet and AWS give a node of this type in this zone."""
    labels = {
        "kubernetes.io/arch": "arm64" if kind.architecture == "arm64" else "amd64",
        "kubernetes.io/os": "linux",
        # No selector can hold this value.
        HOSTNAME: "(not known yet)",
        INSTANCE_TYPE: kind.name,
        "topology.kubernetes.io/region": zone[:-1],
        ZONE: zone,
        "topology.ebs.csi.aws.com/zone": zone,
    }
    return labels | {old: labels[new] for old, new in OLD_NAMES.items()}
