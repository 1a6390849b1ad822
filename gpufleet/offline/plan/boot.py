"""A group's user data, as text that a reviewer can read."""

import difflib
from collections.abc import Iterator

from gpufleet.fleet.boot.units import boot_files
from gpufleet.fleet.boot.user_data import ClusterDetails, node_config
from gpufleet.fleet.fleet import Fleet
from gpufleet.fleet.node import NodeModel


def boot_text(node: NodeModel) -> dict[str, str]:
    """Each file as the node gets it, where the user data itself may hold base64."""
    files = {file.path: file.content for file in boot_files(node)}
    return {"NodeConfig": node_config(node, ClusterDetails("CLUSTER")), **files}


def boot_diffs(old: Fleet, new: Fleet) -> dict[str, str]:
    """For each group whose user data changes, the difference as a unified diff."""
    before = {node.group: node for node in old.nodes}
    edited = (node for node in new.nodes if before.get(node.group, node) != node)
    diffs = {n.group: "\n".join(_diff(boot_text(before[n.group]), boot_text(n))) for n in edited}
    return {group: diff for group, diff in diffs.items() if diff}


def _diff(before: dict[str, str], after: dict[str, str]) -> Iterator[str]:
    for path in dict.fromkeys([*after, *before]):
        lines = (files.get(path, "").splitlines() for files in (before, after))
        yield from difflib.unified_diff(next(lines), next(lines), path, path, n=2, lineterm="")
