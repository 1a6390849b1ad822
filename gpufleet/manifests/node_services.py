"""The DaemonSets that only some stacks need. Each selects on a label that is set at boot."""

from collections.abc import Collection
from dataclasses import replace

from gpufleet import pins
from gpufleet.catalogue.registries import eks_registry
from gpufleet.config.scheduling import CAPACITY_LABEL, EFA_LABEL, GROUP_LABEL
from gpufleet.manifests.device_plugin import SHARED_PLUGIN, shared_device_plugin
from gpufleet.manifests.objects import Manifest, load, on_nodes_with
from gpufleet.model.fleet import Fleet

EFA_PLUGIN = "aws-efa-device-plugin"
EXPORTER = "dcgm-exporter"
# A live node still needs these once its group no longer does. With no such node they have no pod.
OUTLIVE_THEIR_KEY = (SHARED_PLUGIN, EFA_PLUGIN)


def node_services(fleet: Fleet, kept: Collection[str] = ()) -> list[Manifest]:
    groups = [node.config for node in fleet.nodes]
    objects = []
    if SHARED_PLUGIN in kept or any(group.sharing for group in groups):
        objects += shared_device_plugin()
    if EFA_PLUGIN in kept or any(group.efa for group in groups):
        image = f"{eks_registry(fleet.stack.region)}/{pins.EFA_PLUGIN.image}"
        objects += _shipped("efa_plugin.yaml", EFA_LABEL, replace(pins.EFA_PLUGIN, image=image))
    if any(group.is_spot for group in groups):
        objects += _shipped("termination_handler.yaml", CAPACITY_LABEL, pins.TERMINATION_HANDLER)
    if fleet.stack.metrics:
        objects += _shipped("dcgm_exporter.yaml", GROUP_LABEL, pins.DCGM_EXPORTER)
    return objects


def _shipped(file: str, label: str, daemon: pins.Daemon) -> list[Manifest]:
    *others, daemon_set = load(__package__, file)
    return [*others, on_nodes_with([{"key": label, "operator": "Exists"}], daemon_set, daemon)]
