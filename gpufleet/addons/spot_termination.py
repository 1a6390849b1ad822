"""AWS's node termination handler, which drains a spot node when AWS announces that it will take the node
back.
"""

from gpufleet.addons.sections import NODE_SERVICES
from gpufleet.base.labels import CAPACITY_LABEL
from gpufleet.base.manifests import Manifest, load_manifests
from gpufleet.fleet.addon import Addon
from gpufleet.fleet.capacity.spot import Spot
from gpufleet.fleet.fleet import Fleet
from gpufleet.fleet.own_pods import has_label, on_nodes_with


class SpotTerminationHandler(Addon):
    """The termination handler, on the nodes of the spot groups."""

    name = "spot-termination-handler"
    section = NODE_SERVICES

    def is_wanted(self, fleet: Fleet) -> bool:
        return any(isinstance(node.capacity, Spot) for node in fleet.nodes)

    def objects(self, fleet: Fleet) -> list[Manifest]:
        return on_nodes_with(
            [has_label(CAPACITY_LABEL)], load_manifests(__package__, "spot_termination.yaml")
        )
