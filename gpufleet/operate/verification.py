"""`gpufleet verify`: takes a group from zero to one node and back, with a CUDA pod."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime

from gpufleet.base.labels import GROUP_LABEL
from gpufleet.base.waiting import wait_until
from gpufleet.clients.aws import Object
from gpufleet.fleet.node import NodeModel
from gpufleet.fleet.placement import tolerations
from gpufleet.operate.connection import StackConnection
from gpufleet.operate.diagnosis import STARTING, UNKNOWN, diagnose
from gpufleet.operate.snapshot import NodeSnapshot, now

PODS = "/api/v1/namespaces/default/pods"
POLL_SECONDS = 2
# For the pod to pull and run, and for the autoscaler to notice an idle node.
SLACK_SECONDS = 600


class Failed(Exception):
    """The verification failed. The message says at which step."""


def longest_seconds(node: NodeModel) -> int:
    """How long a verification runs if every step times out."""
    return node.boot_seconds + node.idle_seconds + 2 * SLACK_SECONDS


@dataclass
class Verification:
    """One run of `verify` on a group.

    `phases` has the seconds that each took, and `output` what the pod printed.
    """

    connection: StackConnection
    node: NodeModel
    on_phase: Callable[[str, float], None]
    phases: dict[str, float] = field(default_factory=dict)
    output: str = ""
    started: datetime = field(default_factory=now)

    def run(self, from_zero: bool) -> None:
        """Runs the test pod. Raises `Failed` if the pod does not succeed, or its node does not go."""
        group, cluster = self.node.group, self.connection.cluster
        self._path = f"{PODS}/{cluster.create(PODS, self._pod())['metadata']['name']}"
        try:
            if from_zero:
                self._await("an instance launches", SLACK_SECONDS, lambda seen, _: seen.live(group))
                self._await(
                    "it joins",
                    self.node.boot_seconds,
                    lambda seen, _: any(map(seen.node_of, seen.live(group))),
                )
            self._await(
                f"the pod gets a {'GPU' if self.node.gpus else 'node'}",
                self.node.boot_seconds,
                lambda _, pod: pod["spec"].get("nodeName"),
            )
            self._await(
                "the pod runs",
                SLACK_SECONDS,
                lambda _, pod: pod["status"]["phase"] in ("Succeeded", "Failed"),
            )
            self.output = cluster.text(f"{self._path}/log")
            if (cluster.get(self._path) or {}).get("status", {}).get("phase") != "Succeeded":
                raise Failed(f"the pod failed. It printed:\n{self.output}")
        finally:
            cluster.delete(self._path)
        if from_zero:
            self._path = ""
            self._await(
                "the node goes", self.node.idle_seconds + SLACK_SECONDS, lambda seen, _: not seen.live(group)
            )

    def _await(self, phase: str, seconds: int, is_done: Callable[[NodeSnapshot, Object], object]) -> None:
        began, told = time.monotonic(), ""

        def has_come() -> bool:
            nonlocal told
            snapshot, pod = (
                self.connection.look(),
                self.connection.cluster.get(self._path) if self._path else {},
            )
            if pod is None:
                raise Failed("someone deleted the pod.")
            if is_done(snapshot, pod):
                return True
            causes = diagnose(pod, snapshot, self.started).causes if pod else []
            told = "".join(f"\n  {cause.name}: {cause.message}" for cause in causes)
            if any(not cause.waiting_helps and cause.name not in (STARTING, UNKNOWN) for cause in causes):
                raise Failed(f"it stopped before {phase}:{told}")
            return False

        if not wait_until(has_come, seconds, every=POLL_SECONDS):
            raise Failed(f"it timed out after {seconds // 60} minutes of waiting until {phase}.{told}")
        self.phases[phase] = round(time.monotonic() - began, 1)
        self.on_phase(phase, self.phases[phase])

    def _pod(self) -> Object:
        trial, resource = self.node.accelerator.trial_pod, self.node.accelerator.resource
        resources = {"limits": {resource: 1}} if resource else {"requests": {"cpu": "100m"}}
        container = {"name": trial.name, "image": trial.image, "resources": resources}
        spec = {
            "restartPolicy": "Never",
            "activeDeadlineSeconds": SLACK_SECONDS,
            "nodeSelector": {GROUP_LABEL: self.node.group},
            "tolerations": tolerations(self.node.taints),
            "containers": [container],
        }
        return {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"generateName": "gpufleet-verify-"},
            "spec": spec,
        }
