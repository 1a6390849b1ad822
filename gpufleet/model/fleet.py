"""A stack, resolved against the catalogue and the user's files."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from gpufleet import pins
from gpufleet.catalogue.instances import CATALOGUE, InstanceType
from gpufleet.config import GroupConfig, StackConfig
from gpufleet.config.login import AwsLogin
from gpufleet.config.settings import SECURE
from gpufleet.model.addons import all_addons
from gpufleet.model.agents import Agent
from gpufleet.model.hooks import Hook
from gpufleet.model.node import NodeModel, ZoneShare
from gpufleet.model.resources import Resources
from gpufleet.model.system import SystemNodes
from gpufleet.problems import Finding, UserError, did_you_mean

# On a node that does not exist yet, the autoscaler counts a kube-proxy of its own beside the DaemonSet's.
IMAGINED_PROXY_REQUESTS = Resources(cpu_milli=100)


@dataclass(frozen=True)
class Fleet:
    """`id` is project/stack/cluster, the value of the `gpufleet/stack` tag."""

    id: str
    stack: StackConfig
    base: Path
    system: SystemNodes
    nodes: tuple[NodeModel, ...]
    agents: tuple[Agent, ...]
    login: AwsLogin = field(default_factory=AwsLogin)

    @property
    def zones(self) -> list[str]:
        """Those where the stack has nodes."""
        home = [self.stack.cluster.zone] if self.stack.cluster.is_ours else []
        return sorted({*home, *(share.zone for node in self.nodes for share in node.shares)})

    @property
    def kubeconfig_path(self) -> str:
        return str(self.base / Path(self.stack.cluster.kubeconfig or "").expanduser())

    def sizes(self, share: ZoneShare) -> tuple[int, int]:
        """An Auto Scaling group's minimum and maximum in the stack's mode."""
        mode = self.stack.mode
        return share.min_size if mode == "awake" else 0, 0 if mode == "hibernated" else share.max_size

    def largest_pod(self, node: NodeModel) -> Resources:
        """The most that a pod can ask for and still wake the group: a node, less every DaemonSet."""
        return node.allocatable - sum(self.daemons(node), Resources())

    def daemons(self, node: NodeModel | None) -> list[Resources]:
        """What each pod requests that a new node has before any other. `None` is a system node."""
        pinned = list(filter(None, (addon.daemon_requests for addon in all_addons(self.stack.cluster))))
        pinned += [pins.ISTIO_CNI_REQUESTS] if self.stack.kubeflow else []
        if node:
            runs = {
                pins.DEVICE_PLUGIN: True,
                pins.EFA_PLUGIN: node.config.efa,
                pins.TERMINATION_HANDLER: node.config.is_spot,
                pins.DCGM_EXPORTER: self.stack.metrics,
            }
            ours = [IMAGINED_PROXY_REQUESTS, *(Resources(d.cpu_milli, d.memory_mib) for d in runs if runs[d])]
            choices = [node.labels_in(share.zone, kind) for share in node.shares for kind in node.types]
        else:
            ours, choices = [], [self.system.labels_in(self.stack.cluster.zone)]
        theirs = (pod for agent in self.agents for pod in agent.pods if not all(map(pod.unmet, choices)))
        return [*ours, *(Resources(*r) for r in pinned), *(Resources.covering(p.requests) for p in theirs)]


def resolve(stack: StackConfig, base: Path, owner: str) -> tuple[Fleet, list[Finding]]:
    """The fleet, less whatever could not be resolved, and a finding for each such part."""
    findings: list[Finding] = []
    types = dict(CATALOGUE) | dict(_described_types(stack, findings))
    nodes = []
    for name, group in sorted(stack.groups.items()):
        gpu_types = list(_gpu_types(name, group, types, findings))
        hooks = list(_hooks(name, group, base, findings))
        if gpu_types:
            nodes.append(NodeModel.of(name, group, stack.cluster, gpu_types, hooks))
    system = _system_nodes(stack, types, findings)
    agents = tuple(_agents(stack, base, findings))
    return Fleet(f"{owner}/{stack.cluster.name}", stack, base, system, tuple(nodes), agents), findings


def _described_types(stack: StackConfig, findings: list[Finding]) -> Iterator[tuple[str, InstanceType]]:
    for name, spec in stack.instance_specs.items():
        given = spec.model_dump(exclude_none=True)
        described = replace(CATALOGUE.get(name) or InstanceType(name, 0, 0, 0), **given)
        needed = [
            "vcpus",
            "memory_mib",
            "max_pods",
            *(["gpu_name", "gpu_memory_mib"] if described.gpus else []),
        ]
        if missing := [str(type(spec).model_fields[f].alias) for f in needed if not getattr(described, f)]:
            path = f"gpufleet:instanceSpecs.{name}"
            message = f"the catalogue does not have these for {name}, so add: {', '.join(missing)}."
            findings.append(Finding(path, message, reads=tuple(f"{path}.{key}" for key in missing)))
        else:
            yield name, described


def _unknown_type(path: str, name: str, known: list[str]) -> Finding:
    message = f'"{name}" is not in the catalogue.{did_you_mean(name, known)}'
    return Finding(
        path,
        f"{message} Describe a newer type under gpufleet:instanceSpecs.",
        reads=(f"gpufleet:instanceSpecs.{name}",),
    )


def _gpu_types(
    name: str, group: GroupConfig, types: Mapping[str, InstanceType], findings: list[Finding]
) -> Iterator[InstanceType]:
    path = f"gpufleet:groups.{name}.instanceTypes"
    for type_name in group.instance_types:
        if type_name not in types:
            findings.append(_unknown_type(path, type_name, [n for n, t in types.items() if t.gpus]))
        elif not types[type_name].gpus:
            message = (
                f'"{type_name}" has no NVIDIA GPU. Use a GPU type such as g6.xlarge or p3dn.24xlarge; '
                "CPU nodes are set under gpufleet:cluster.system."
            )
            findings.append(Finding(path, message, reads=(f"gpufleet:instanceSpecs.{type_name}.gpus",)))
        else:
            yield types[type_name]


def _hooks(name: str, group: GroupConfig, base: Path, findings: list[Finding]) -> Iterator[Hook]:
    for hook in group.hooks:
        try:
            yield Hook.of(hook, base)
        except UserError as error:
            findings.append(Finding(f"gpufleet:groups.{name}.hooks", f"hook {hook.name}: {error}"))


def _agents(stack: StackConfig, base: Path, findings: list[Finding]) -> Iterator[Agent]:
    for file in sorted(set(stack.node_agents) - {SECURE}):
        try:
            yield Agent.read(file, base)
        except UserError as error:
            findings.append(Finding("gpufleet:nodeAgents", str(error)))


def _system_nodes(
    stack: StackConfig, types: Mapping[str, InstanceType], findings: list[Finding]
) -> SystemNodes:
    system = stack.cluster.system
    default_type, default_min = ("m6i.xlarge", 2) if stack.kubeflow else ("m6i.large", 1)
    name = system.instance_type or default_type
    if name not in types:
        known = [n for n, t in types.items() if not t.gpus]
        findings.append(_unknown_type("gpufleet:cluster.system.instanceType", name, known))
    min_size = system.min_size or min(default_min, system.max_size or default_min)
    return SystemNodes(types.get(name, types[default_type]), min_size, system.max_size or min_size + 2)
