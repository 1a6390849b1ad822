"""`gpufleet roll`: moves the groups' nodes to their current launch templates, without ending work."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from gpufleet.base.errors import UserError
from gpufleet.base.manifests import name_of
from gpufleet.clients.kubernetes import ApiRefusal
from gpufleet.deploy.cluster_writes.cordon import ROLL_MARK
from gpufleet.operate.connection import StackConnection
from gpufleet.operate.instances import is_unused, terminate
from gpufleet.operate.snapshot import Instance, NodeSnapshot

POLL_SECONDS = 3
# After the deadline, evicted pods have this long to end before their node is terminated under them.
EVICTION_SECONDS = 120


def look(connection: StackConnection) -> NodeSnapshot:
    """A snapshot in which every part that a roll relies on could be read. Raises `UserError`."""
    snapshot = connection.look()
    _ = snapshot.live(), snapshot.scaling_groups, snapshot.nodes, snapshot.pods
    for what, why in snapshot.not_checked.items():
        raise UserError(f"could not read {what}: {why}. Run this again once that works.")
    return snapshot


def old_instances(snapshot: NodeSnapshot, group: str | None, node: str | None) -> list[Instance]:
    """The instances on an older template, and those of an earlier roll. `node` names one, old or not."""
    found = []
    for instance in snapshot.live(group):
        metadata = (snapshot.node_of(instance) or {}).get("metadata", {})
        is_old = snapshot.is_outdated(instance) or ROLL_MARK in metadata.get("annotations", {})
        if node in (instance.id, metadata.get("name")) if node else is_old:
            found.append(instance)
    if node and not found:
        raise UserError(f"no group has a node or an instance named {node}. `gpufleet status` lists them.")
    return found


def lack_of_room(snapshot: NodeSnapshot, old: Sequence[Instance]) -> Iterator[str]:
    """Warns of each Auto Scaling group in which busy old nodes leave no room for a new one."""
    busy = Counter(each.scaling_group for each in old if snapshot.work_on(each))
    current = Counter(each.scaling_group for each in snapshot.live() if each not in old)
    for name in (name for name in busy if name in snapshot.scaling_groups):
        most, (_, group, zone) = snapshot.scaling_groups[name]["MaxSize"], name.split(".")
        if busy[name] + current[name] >= most:
            yield (
                f"maxSize leaves {group} no room for a new node in {zone}, where it has {most} of {most}. "
                "Work that needs one waits until an old node has gone. To avoid that, raise maxSize."
            )


@dataclass(frozen=True)
class Roll:
    """Replaces some instances. Its only state is a cordon with a mark, so it can be stopped and repeated."""

    connection: StackConnection
    ids: frozenset[str]
    say: Callable[[str], None]

    def run(self, wait: bool, deadline: float | None) -> list[Instance]:
        """Returns the instances that still have work. `deadline` is in seconds from now. Raises `OSError`."""
        began, ended, told = time.monotonic(), set[str](), None
        while True:
            self._cordon(look(self.connection))
            # Only a look after the cordons shows for sure that a node has no work.
            snapshot, overdue = (
                look(self.connection),
                -1 if deadline is None else time.monotonic() - began - deadline,
            )
            left = [each for each in snapshot.live() if each.id in self.ids - ended]
            for instance in list(left):
                if is_unused(instance, snapshot) or overdue > EVICTION_SECONDS:
                    self.say(f"Terminating {instance.id} of {instance.group}.")
                    terminate(instance, snapshot)
                    ended.add(instance.id)
                    left.remove(instance)
                elif overdue >= 0:
                    self._evict(instance, snapshot)
            if not (left and wait):
                return left
            if (waiting := sorted(pod for each in left for pod in snapshot.work_on(each))) != told:
                self.say(f"Waiting for {', '.join(waiting)}. Ctrl-C leaves the old nodes cordoned.")
                told = waiting
            time.sleep(POLL_SECONDS)

    def _cordon(self, snapshot: NodeSnapshot) -> None:
        for node in filter(None, (snapshot.node_of(each) for each in snapshot.live() if each.id in self.ids)):
            if not (
                node["spec"].get("unschedulable") and ROLL_MARK in node["metadata"].get("annotations", {})
            ):
                change = {"metadata": {"annotations": {ROLL_MARK: "true"}}, "spec": {"unschedulable": True}}
                self.connection.cluster.patch(f"/api/v1/nodes/{name_of(node)}", change)

    def _evict(self, instance: Instance, snapshot: NodeSnapshot) -> None:
        for namespace, name in (pod.split("/") for pod in snapshot.work_on(instance)):
            eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
            with suppress(ApiRefusal):  # the pod is gone, or a disruption budget holds it for now
                self.connection.cluster.create(
                    f"/api/v1/namespaces/{namespace}/pods/{name}/eviction", eviction
                )
