"""Whether a pod's volumes tie it to the cluster's home zone."""

from typing import Any

from gpufleet.addons.storage import STORAGE_CLASS
from gpufleet.base.document import Malformed, find
from gpufleet.fleet.pod import PodSpec
from gpufleet.offline.workloads.workload import Neighbours


def has_home_volume(spec: PodSpec, neighbours: Neighbours) -> bool:
    """Whether the pod has a volume in the home zone. An unseen claim is taken to be of the default class."""
    try:
        return any(_is_of_default_class(volume, neighbours) for volume in spec.volumes)
    except Malformed:
        return True


def _is_of_default_class(volume: dict[str, Any], neighbours: Neighbours) -> bool:
    if volume.get("persistentVolumeClaim"):
        name = find(volume, "persistentVolumeClaim.claimName")
        claim = neighbours.get(("PersistentVolumeClaim", str(name)))
    elif not (claim := find(volume, "ephemeral.volumeClaimTemplate")):
        return False
    return find(claim, "spec.storageClassName") in (None, STORAGE_CLASS)
