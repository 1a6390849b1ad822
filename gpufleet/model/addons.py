"""EKS's add-ons."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from gpufleet import pins
from gpufleet.config import ClusterConfig


@dataclass(frozen=True)
class Addon:
    """`identity` is its service account and the policy that this needs."""

    name: str
    identity: tuple[str, str] | None = None
    settings: Mapping[str, object] = field(default_factory=dict)
    csi_driver: str = ""

    @property
    def daemon_requests(self) -> tuple[int, int] | None:
        return pins.ADDON_REQUESTS.get(self.name)


IDENTITY_AGENT = Addon("eks-pod-identity-agent")
PROXY = Addon("kube-proxy")
CNI_POLICY = "AmazonEKS_CNI_Policy"
# Kubeflow relies on NetworkPolicy, which the CNI otherwise ignores.
CNI = Addon("vpc-cni", ("aws-node", CNI_POLICY), {"enableNetworkPolicy": "true"})
EBS = Addon(
    "aws-ebs-csi-driver",
    ("ebs-csi-controller-sa", "service-role/AmazonEBSCSIDriverPolicy"),
    csi_driver="ebs.csi.aws.com",
)
_SERVICES = (Addon("coredns"), EBS)
_OPTIONAL = {
    "efs": Addon(
        "aws-efs-csi-driver",
        ("efs-csi-controller-sa", "service-role/AmazonEFSCSIDriverPolicy"),
        csi_driver="efs.csi.aws.com",
    ),
    # It has no role: each volume is mounted with the identity of its pod.
    "s3": Addon("aws-mountpoint-s3-csi-driver", csi_driver="s3.csi.aws.com"),
    "metrics-server": Addon("metrics-server"),
    # Its half for GPUs tolerates no taint by itself.
    "node-monitoring": Addon(
        "eks-node-monitoring-agent", settings={"dcgmAgent": {"tolerations": [{"operator": "Exists"}]}}
    ),
}


def services(cluster: ClusterConfig) -> list[Addon]:
    """Those that are not active without a node."""
    return [*_SERVICES, *(_OPTIONAL[key] for key in sorted(cluster.addons))]


def all_addons(cluster: ClusterConfig) -> list[Addon]:
    return [IDENTITY_AGENT, PROXY, CNI, *services(cluster)]


def csi_drivers(cluster: ClusterConfig) -> list[str]:
    return [addon.csi_driver for addon in services(cluster) if addon.csi_driver]
