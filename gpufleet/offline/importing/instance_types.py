"""The instance types of a draft that can make one group."""

import re

from gpufleet.fleet.catalogue.instances import CATALOGUE, SUCCESSORS
from gpufleet.offline.importing.draft import GroupDraft

_TOO_OLD = {"cg1": "M2050", "g2": "K520", "g3": "M60", "g3s": "M60", "p2": "K80"}


def usable_types(draft: GroupDraft) -> list[str]:
    """Returns the types that can be carried, and writes a note on the others."""
    note, listed = draft.source.note, [name.lower() for name in draft.types if name]
    known = [CATALOGUE[name] for name in listed if name in CATALOGUE]
    # A list that mixes the two is carried as a GPU group.
    known = [kind for kind in known if kind.gpus] or known
    if not known:
        why = _why_not(listed[0]) if listed else "it names no instance type"
        note(f"left out, with its sizes, labels, taints and hooks: {why}.")
        return []
    types = [t.name for t in known if (t.gpus, t.architecture) == (known[0].gpus, known[0].architecture)]
    if others := [name for name in listed if name not in types]:
        note(
            f"left out {', '.join(others)}: a group's types are in the catalogue, "
            "and agree in GPUs and architecture."
        )
    for name in [name for name in types if name in SUCCESSORS]:
        note(f"AWS has retired {name}, so its successors follow it: {', '.join(SUCCESSORS[name])}.")
        types += SUCCESSORS[name]
    return list(dict.fromkeys(types))


def _why_not(name: str) -> str:
    family = name.partition(".")[0]
    if family in _TOO_OLD:
        return f"the {_TOO_OLD[family]} GPU of {name} is too old for any driver on EKS. Write g4dn.xlarge"
    if re.match(r"g4ad|inf|trn|dl|vt|f\d", family):
        return f"{name} has an accelerator that gpufleet does not support"
    return f"{name} is not in the catalogue. Add the group by hand, with gpufleet:instanceSpecs"
