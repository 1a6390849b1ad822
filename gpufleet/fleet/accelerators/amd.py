"""AMD's GPUs, in a cluster that is given by kubeconfig. AWS offers none that ROCm supports."""

from collections.abc import Iterator, Sequence

from gpufleet.base.errors import Finding
from gpufleet.base.manifests import Manifest, load_manifests
from gpufleet.config import GroupConfig
from gpufleet.fleet.accelerators.base import Accelerator
from gpufleet.fleet.catalogue.instances import InstanceType
from gpufleet.fleet.cluster import ClusterKind
from gpufleet.fleet.image import Image
from gpufleet.fleet.node import NodeModel
from gpufleet.fleet.own_pods import on_nodes_with

FAMILY = "g4ad."
NOT_ON_AWS = (
    "has an AMD GPU, and AWS no longer offers one that ROCm supports or that EKS has an image for. "
    "Use a g4dn or g6 type. For AMD GPUs elsewhere, see gpufleet:cluster.accelerators."
)


class Amd(Accelerator):
    """AMD's GPUs. A group of such a type is resolved only so that it can be refused with the reason."""

    hardware = "AMD GPUs"
    resource = "amd.com/gpu"
    vendor = "AMD"
    scale_down_options = {}  # noqa: RUF012 (never changed)

    def is_in(self, kind: InstanceType) -> bool:
        return kind.name.startswith(FAMILY)

    def image(self, group: GroupConfig, types: Sequence[InstanceType], kubernetes: str) -> Image:
        return Image("latest", kubernetes, types[0].architecture, "standard")

    def describe(self, node: NodeModel, with_memory: bool = False) -> str:
        return self.hardware

    def rules(self, node: NodeModel, path: str) -> Iterator[Finding]:
        yield Finding(f"{path}.instanceTypes", f'"{node.types[0].name}" {NOT_ON_AWS}')

    def device_plugin(self, cluster: ClusterKind) -> list[Manifest]:
        """No label says which nodes have a GPU, so the plugin runs on every node that its
        image is built for.
        """
        wanted = {"kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64"}
        expressions = [{"key": key, "operator": "In", "values": [value]} for key, value in wanted.items()]
        return on_nodes_with(expressions, load_manifests(__package__, "amd_device_plugin.yaml"))
