"""The Kubernetes objects that gpufleet itself installs, as plain data."""

from gpufleet.manifests.autoscaler import autoscaler
from gpufleet.manifests.device_plugin import device_plugin
from gpufleet.manifests.node_services import node_services
from gpufleet.manifests.objects import Manifest, object_id
from gpufleet.manifests.storage import storage
from gpufleet.manifests.viewers import viewer_rights
from gpufleet.model.fleet import Fleet

__all__ = ["Manifest", "autoscaler", "device_plugin", "manifests", "node_agents", "object_id", "storage"]


def node_agents(fleet: Fleet) -> list[Manifest]:
    return [dict(o) for agent in fleet.agents for o in agent.objects]


def manifests(fleet: Fleet) -> dict[str, list[Manifest]]:
    return {
        "storage": storage(fleet),
        "viewers": viewer_rights(fleet.stack.cluster),
        "device-plugin": device_plugin(fleet.stack.cluster),
        "node-services": node_services(fleet),
        "autoscaler": autoscaler(fleet),
        "node-agents": node_agents(fleet),
    }
