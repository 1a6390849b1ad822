"""Takes a stack from one mode to another."""

import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from pulumi.automation import StepEventMetadata

from gpufleet.config.mode import KEY, Mode, with_mode, write_whole
from gpufleet.live.automation import Pulumi
from gpufleet.live.cordon import follow_mode
from gpufleet.live.mode_steps import listed, upgrade_steps
from gpufleet.live.site import Site
from gpufleet.live.snapshot import Instance, Snapshot

POLL_SECONDS = 5


@dataclass(frozen=True)
class Switch:
    site: Site
    pulumi: Pulumi
    file: Path
    project: str | None

    def preview(self, mode: Mode) -> list[StepEventMetadata]:
        """The steps that lead to this mode. Raises `UserError` if something else would change too."""
        self.pulumi.say(f"Previewing {KEY}: {mode}")
        with tempfile.TemporaryDirectory() as scratch:
            Path(scratch, self.file.name).write_bytes(with_mode(self.file, mode, self.project))
            steps = self.pulumi.changes(Path(scratch, self.file.name))
        if upgrades := upgrade_steps(steps, self.pulumi.deployed()):
            self.pulumi.say(f"This also applies what a newer gpufleet changes:{listed(upgrades)}")
        return steps

    def apply(self, mode: Mode) -> None:
        """The file is edited only once a preview has shown that nothing else would change."""
        content, steps = with_mode(self.file, mode, self.project), self.preview(mode)
        if content != self.file.read_bytes():
            write_whole(self.file, content)
            self.pulumi.say(f"Wrote {KEY}: {mode} to {self.file}. Commit it.")
        if mode == "awake":
            self._forget_old_wishes()
        if steps:
            self.pulumi.run(self.pulumi.stack.up)
        site = self.site.in_mode(mode)
        if (snapshot := site.look()).cluster and snapshot.live():
            snapshot.attempt("cordons", lambda: follow_mode(site.cluster, site.fleet))
            for what, why in snapshot.not_checked.items():
                self.pulumi.say(f"warning: {what}: {why}")

    def _forget_old_wishes(self) -> None:
        """While launches were suspended, the autoscaler may have asked for nodes that no pod wants now."""
        for group in self.site.aws.scaling_groups(self.site.fleet.id):
            is_suspended = any(each["ProcessName"] == "Launch" for each in group["SuspendedProcesses"])
            size = max(len(group["Instances"]), group["MinSize"])
            if is_suspended and group["DesiredCapacity"] > size:
                named = {"AutoScalingGroupName": group["AutoScalingGroupName"]}
                self.site.aws.call("autoscaling", "set_desired_capacity", DesiredCapacity=size, **named)

    def release(self, busy_too: bool, wait: bool) -> None:
        """Ends the nodes that have no work, without relying on the autoscaler. The stack must be asleep."""
        told, ended = None, set()
        while live := (snapshot := self.site.look()).live():
            for instance in live:
                if instance.id not in ended and (busy_too or _is_unused(instance, snapshot)):
                    self.pulumi.say(f"Terminating {instance.id} of {instance.group}.")
                    self.site.aws.terminate(instance.id)
                    ended.add(instance.id)
            if not (wait or busy_too):
                return
            if snapshot.cluster:
                snapshot.attempt(
                    "cordons", lambda: follow_mode(self.site.cluster, self.site.in_mode("asleep").fleet)
                )
            waiting = sorted(
                name for each in live if each.id not in ended for name in snapshot.work_on(each) or [each.id]
            )
            if waiting and waiting != told:
                self.pulumi.say(f"Waiting for {', '.join(waiting)}. Ctrl-C leaves the stack asleep.")
                told = waiting
            time.sleep(POLL_SECONDS if waiting else 1)
        self.pulumi.say("EC2 shows no GPU instance.")


def _is_unused(instance: Instance, snapshot: Snapshot) -> bool:
    """Also one that is still booting, since it would join open to pending pods."""
    if snapshot.nodes is None or snapshot.pods is None:
        return False
    node = snapshot.node_of(instance)
    return node is None or (bool(node["spec"].get("unschedulable")) and not snapshot.work_on(instance))
