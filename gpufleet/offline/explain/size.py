"""Whether all of a workload's pods fit at once: in the groups, on one fabric, and on their shared claims."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from gpufleet.base.labels import EFA_RESOURCE, GROUP_LABEL
from gpufleet.offline.explain.notes import Notes
from gpufleet.offline.explain.packing import Demand, pack
from gpufleet.offline.explain.places import Place
from gpufleet.offline.explain.volumes import SHARED_STORAGE
from gpufleet.offline.workloads.workload import Workload


def judge_size(workload: Workload, demands: Sequence[Demand], notes: Notes) -> Counter[Place]:
    """Returns the nodes that the workload starts, and adds a note on whatever keeps some pods waiting."""
    nodes, left_over = pack(demands)
    count, least = sum(each.count for each in demands), sum(each.least for each in demands)
    is_whole_or_nothing = workload.together or count == 1
    if left_over:
        full = " and ".join(dict.fromkeys(place.name for place, n in nodes.items() if n == place.max_nodes))
        is_stuck = is_whole_or_nothing and pack([replace(each, count=each.least) for each in demands])[1]
        need = (
            f", and it needs {'them all' if least == count else least} at once"
            if is_stuck and count > 1
            else ""
        )
        other = (
            ", or lower parallelism if the pods are independent" if need and workload.kind == "Job" else ""
        )
        (notes.faults if is_stuck else notes.warnings).append(
            f"only {count - left_over} of its {count} pods fit{need}. Raise the maxSize of {full}{other}."
        )
    elif workload.together:
        nodes = _in_one_place(demands, nodes, notes)
    _shared_claims(demands, notes.faults if is_whole_or_nothing else notes.warnings, notes)
    return nodes


def _in_one_place(demands: Sequence[Demand], nodes: Counter[Place], notes: Notes) -> Counter[Place]:
    """EFA crosses neither zones nor groups, since each group has a security group of its own for it."""
    on_fabric = [each for each in demands if each.count and each.requests.get(EFA_RESOURCE)]
    if sum(each.count for each in on_fabric) < 2:
        if (
            len(spread := [place for place in nodes if place.has_gpus]) > 1
            and len({p.zone for p in spread}) > 1
        ):
            notes.warnings.append(
                f"its pods span {_listed(spread)}. Traffic between zones is slower, and is billed."
            )
        return nodes
    candidates = [place for place in on_fabric[0].places if all(place in each.places for each in on_fabric)]
    for place in candidates:
        pinned = [replace(d, places=[place]) if d.requests.get(EFA_RESOURCE) else d for d in demands]
        together, left_over = pack(pinned)
        if not left_over:
            if candidates[1:]:
                notes.warnings.append(
                    f"its pods could be split among {_listed(candidates)}, and EFA crosses neither "
                    "groups nor "
                    f"zones. Select one with {GROUP_LABEL}: {place.name}."
                )
            return together
    notes.faults.append(
        f"its pods would span {_listed([place for place in nodes if place.has_gpus])}, and EFA "
        "crosses neither "
        "groups nor zones. Raise the maxSize of one group, so that it holds them all."
    )
    return nodes


def _shared_claims(demands: Sequence[Demand], problems: list[str], notes: Notes) -> None:
    for claim, limit in {c: limit for each in demands for c, limit in each.ties.exclusive.items()}.items():
        users = [each for each in demands if claim in each.ties.exclusive]
        if limit == "pod" and (pods := sum(each.count for each in users)) > 1:
            problems.append(
                f"{pods} pods mount the claim {claim}, which is ReadWriteOncePod. Use {SHARED_STORAGE}."
            )
        elif (nodes := pack(users)[0].total()) > 1:
            problems.append(
                f"its pods need {nodes} nodes at once, and the ReadWriteOnce claim {claim} attaches to one. "
                f"Use {SHARED_STORAGE}."
            )
    for claim in dict.fromkeys(claim for each in demands for claim in each.ties.unseen):
        if pack([each for each in demands if claim in each.ties.unseen])[0].total() > 1:
            notes.unchecked.append(f"that several nodes can mount the claim {claim}")


def _listed(places: Sequence[Place]) -> str:
    return " and ".join(f"{place.name} in {place.zone}" for place in places)
