"""The verdict on one workload."""

from collections import Counter
from dataclasses import dataclass, field, replace
from decimal import Decimal
from pathlib import Path

from gpufleet.base import pins
from gpufleet.fleet.accelerators import gpus_in
from gpufleet.fleet.agents import TOLERATE_EVERYTHING
from gpufleet.fleet.cluster import EksCluster
from gpufleet.fleet.fleet import Fleet
from gpufleet.fleet.pod import PodSpec, total
from gpufleet.fleet.resources import Resources
from gpufleet.offline.explain import cautions
from gpufleet.offline.explain.admission import admit, automatic_tolerations
from gpufleet.offline.explain.obstacles import Pod, nearest_obstacles, selector_message, size_message
from gpufleet.offline.explain.packing import Demand, pack
from gpufleet.offline.explain.places import Place, places_of
from gpufleet.offline.explain.volumes import has_home_volume
from gpufleet.offline.workloads.workload import Neighbours, Role, Workload


@dataclass
class Verdict:
    """The answer for one workload. Each of `places` can take one of its pods. It starts the `nodes`."""

    workload: Workload
    faults: list[str]
    unknowns: list[str]
    warnings: list[str]
    is_refused: bool
    places: list[Place] = field(default_factory=list)
    nodes: Counter[Place] = field(default_factory=Counter)

    @property
    def runs(self) -> bool | None:
        """Whether the workload runs, or None if that cannot be known."""
        return False if self.faults else None if self.unknowns else True

    @property
    def groups(self) -> list[str]:
        """The names of the groups that can take one of its pods."""
        return [] if self.is_refused else list(dict.fromkeys(p.name for p in self.places if p.node))

    @property
    def hourly(self) -> float:
        """The price of the groups' nodes that the workload starts. System nodes are not counted."""
        return sum(count * place.node.hourly for place, count in self.nodes.items() if place.node)


class Judge:
    """Judges workloads against one fleet. `neighbours` holds the other objects in the user's files."""

    def __init__(self, fleet: Fleet, neighbours: Neighbours) -> None:
        self.fleet = fleet
        self.places = places_of(fleet)
        agents = {(o["kind"], o["metadata"]["name"]): o for agent in fleet.agents for o in agent.objects}
        self.agent_files = {(fleet.base / agent.file).resolve() for agent in fleet.agents}
        drivers: Neighbours = {("CSIDriver", name): {} for name in fleet.csi_drivers}
        self.neighbours = {**drivers, **agents, **neighbours}
        self.users = {user.home: user for user in fleet.stack.kubeflow.users} if fleet.stack.kubeflow else {}

    def verdict(self, workload: Workload, file: Path | None = None) -> Verdict:
        """Judges one workload, which came from `file`."""
        if workload.kind == "DaemonSet" and file and file.resolve() in self.agent_files:
            as_deployed = (
                replace(r, spec=r.spec | {"tolerations": TOLERATE_EVERYTHING}) for r in workload.roles
            )
            workload = replace(workload, roles=tuple(as_deployed))
        warnings = list(cautions.missing_operator(workload.needs, self.fleet))
        # A file that names no namespace is most likely applied in its author's.
        if workload.namespace in self.users or (self.users and not workload.namespace):
            warnings += cautions.sidecars_between_peers(workload)
        if (mode := self.fleet.stack.mode) != "awake":
            warnings.append(f"the stack is {mode}, so no node starts until `gpufleet wake`.")
        verdict = Verdict(workload, [*workload.faults], [*workload.unknowns], warnings, bool(workload.faults))
        demands = [demand for role in workload.roles if (demand := self._judge_role(role, verdict))]
        if demands and not verdict.faults:
            self._judge_size(demands, verdict)
        for notes in (verdict.faults, verdict.unknowns, verdict.warnings):
            notes[:] = dict.fromkeys(notes)
        return verdict

    def _judge_role(self, role: Role, verdict: Verdict) -> Demand | None:
        workload = verdict.workload
        admission = admit(role.spec, workload.dialect, is_template=workload.kind != "Pod")
        faults, unknowns, demand = admission.faults, admission.unknowns, None
        warnings: list[str] = []
        verdict.is_refused |= bool(faults)
        if spec := admission.pod:
            pod = self._as_scheduled(spec, role, workload)
            if workload.kind == "DaemonSet":
                places = self._reached(pod, faults)
            else:
                places = [place for place in self.places if pod.fits(place)]
                faults += (
                    []
                    if places
                    else [each.message for each in nearest_obstacles(pod, self.places, self.fleet.nodes)]
                )
                warnings += cautions.cautions(pod, role, places)
                demand = Demand(pod.requests, max(role.count, 1), places, _keeps_apart(spec, role))
            unknowns += cautions.unknowns(spec)
            for is_sure, message in cautions.missing_objects(spec, self.neighbours):
                (faults if is_sure else warnings).append(message)
            verdict.places += places
        prefix = f"{role.name}: " if len(workload.roles) > 1 else ""
        for ours, all_ in (
            (faults, verdict.faults),
            (unknowns, verdict.unknowns),
            (warnings, verdict.warnings),
        ):
            all_ += [prefix + note for note in ours]
        return demand

    def _as_scheduled(self, spec: PodSpec, role: Role, workload: Workload) -> Pod:
        parts = [spec.requests, {"pods": Decimal(1)}]
        is_meshed = workload.namespace in self.users or (workload.kind == "Notebook" and bool(self.users))
        if is_meshed and not role.refuses_sidecar:
            parts.append(Resources(*pins.ISTIO_SIDECAR_REQUESTS).amounts())
        # The DaemonSet controller picks nodes by the template, before EKS adds anything.
        is_on_eks = isinstance(self.fleet.cluster, EksCluster)
        automatic = [] if workload.kind == "DaemonSet" or not is_on_eks else automatic_tolerations(spec)
        zone = self.fleet.eks.zone if is_on_eks and has_home_volume(spec, self.neighbours) else None
        return Pod(spec, total(parts), (*spec.tolerations, *automatic), zone, workload.dialect)

    def _reached(self, pod: Pod, faults: list[str]) -> list[Place]:
        """A DaemonSet must run on every node that it selects."""
        selected = [
            place
            for place in self.places
            if not (pod.spec.unmet(place.live_labels) if place.is_known else pod.unmet(place))
        ]
        if not selected:
            place = self.places[-1]
            faults += [
                selector_message(e, place, self.fleet.nodes) for e in pod.spec.unmet(place.live_labels)
            ]
        for place in selected:
            if taints := pod.untolerated(place):
                faults.append(
                    f"it is locked out of {place.name} by the taints {', '.join(map(str, taints))}. List its "
                    "file in gpufleet:nodeAgents, or give it the toleration {operator: Exists}."
                )
            faults += [f"on {place.name}, {size_message(name, pod, place)}" for name in pod.lacking(place)]
        return [place for place in selected if not pod.untolerated(place) and not pod.lacking(place)]

    def _judge_size(self, demands: list[Demand], verdict: Verdict) -> None:
        workload = verdict.workload
        verdict.nodes, left_over = pack(demands)
        count = sum(demand.count for demand in demands)
        notes = verdict.faults if workload.together or count == 1 else verdict.warnings
        if left_over:
            full = " and ".join(dict.fromkeys(p.name for p, n in verdict.nodes.items() if n == p.max_nodes))
            need = ", and it needs them all at once" if workload.together else ""
            notes.append(
                f"only {count - left_over} of its {count} pods fit{need}. Raise the maxSize of {full}."
            )
        user = self.users.get(workload.namespace)
        gpus = sum(demand.count * gpus_in(demand.requests) for demand in demands)
        if user and user.gpus is not None and gpus > user.gpus:
            notes.append(
                f"it needs {gpus:.0f} GPUs, and the quota of {user.home} is {user.gpus}. Raise its `gpus`."
            )


def _keeps_apart(spec: PodSpec, role: Role) -> bool:
    """Whether its pods refuse to share a node with each other."""
    return any(term.label_selector.selects(role.labels) for term in spec.affinity.pod_anti_affinity.required)
