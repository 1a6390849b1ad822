"""The user's own DaemonSets, on every node."""

from dataclasses import dataclass

import pulumi

from gpufleet.manifests import node_agents
from gpufleet.model.fleet import Fleet

from ._kubernetes import Target, make_objects


@dataclass(frozen=True)
class NodeAgentsArgs:
    fleet: Fleet
    target: Target


class NodeAgents(pulumi.ComponentResource):
    def __init__(self, name: str, args: NodeAgentsArgs, opts: pulumi.ResourceOptions | None = None) -> None:
        super().__init__("gpufleet:index:NodeAgents", name, None, opts)
        make_objects(name, node_agents(args.fleet), args.target, self)
        self.register_outputs({})
