"""The rights of `cluster.viewers` inside the cluster."""

from gpufleet.config import ClusterConfig
from gpufleet.manifests.objects import Manifest, load


def viewer_rights(cluster: ClusterConfig) -> list[Manifest]:
    return load(__package__, "viewers.yaml") if cluster.viewers else []
