"""Takes a stack from one mode to another."""

import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from pulumi.automation import StepEventMetadata

from gpufleet.clients.pulumi import Pulumi
from gpufleet.config.stack import Mode
from gpufleet.deploy.cluster_writes.cordon import cordon_for_mode
from gpufleet.deploy.state import DeployedState
from gpufleet.operate.connection import StackConnection
from gpufleet.operate.instances import is_unused, terminate
from gpufleet.operate.mode_steps import listed, upgrade_steps
from gpufleet.stackfile.mode import MODE_KEY, with_mode, write_whole

POLL_SECONDS = 5


@dataclass(frozen=True)
class ModeSwitch:
    """Changes the mode of a deployed stack, in its stack file and in AWS."""

    connection: StackConnection
    pulumi: Pulumi
    file: Path
    project: str | None

    def preview(self, mode: Mode) -> list[StepEventMetadata]:
        """The steps that lead to this mode. Raises `UserError` if something else would change too."""
        self.pulumi.say(f"Previewing {MODE_KEY}: {mode}")
        with tempfile.TemporaryDirectory() as scratch:
            Path(scratch, self.file.name).write_bytes(with_mode(self.file, mode, self.project))
            steps = self.pulumi.changes(Path(scratch, self.file.name))
        if upgrades := upgrade_steps(steps, DeployedState.of_export(self.pulumi.resources())):
            self.pulumi.say(f"This also applies what a newer gpufleet changes:{listed(upgrades)}")
        return steps

    def apply(self, mode: Mode) -> None:
        """Writes the mode and runs `pulumi up`, once a preview has shown that nothing else would change."""
        self._refresh_scheduled_groups()
        content, steps = with_mode(self.file, mode, self.project), self.preview(mode)
        if content != self.file.read_bytes():
            write_whole(self.file, content)
            self.pulumi.say(f"Wrote {MODE_KEY}: {mode} to {self.file}. Commit it.")
        if mode == "awake":
            self._cancel_stale_requests()
        if steps:
            self.pulumi.run(self.pulumi.stack.up)
        connection = self.connection.in_mode(mode)
        if (snapshot := connection.look()).cluster and snapshot.live():
            snapshot.attempt("cordons", lambda: cordon_for_mode(connection.cluster, connection.fleet))
            for what, why in snapshot.not_checked.items():
                self.pulumi.say(f"warning: {what}: {why}")

    def _refresh_scheduled_groups(self) -> None:
        """A Capacity Block's schedule changes its group's sizes behind Pulumi's back."""
        nodes = [node for node in self.connection.fleet.nodes if node.capacity.is_prepaid]
        endings = tuple(f"-{node.group}-{share.zone}" for node in nodes for share in node.shares)
        groups = (
            DeployedState.of_export(self.pulumi.resources()).urns("aws:autoscaling/group") if nodes else []
        )
        if scheduled := [urn for urn in groups if urn.endswith(endings)]:
            self.pulumi.run(self.pulumi.stack.refresh, target=scheduled)

    def _cancel_stale_requests(self) -> None:
        """While launches were suspended, the autoscaler may have asked for nodes that no pod wants now."""
        for group in self.connection.tagged.scaling_groups():
            is_suspended = any(each["ProcessName"] == "Launch" for each in group["SuspendedProcesses"])
            size = max(len(group["Instances"]), group["MinSize"])
            if is_suspended and group["DesiredCapacity"] > size:
                scaling = self.connection.aws.autoscaling
                scaling.set_desired_capacity(
                    AutoScalingGroupName=group["AutoScalingGroupName"], DesiredCapacity=size
                )

    def release(self, busy_too: bool, wait: bool) -> None:
        """Ends the nodes that have no work, without relying on the autoscaler. The stack must be asleep."""
        told, ended = None, set()
        while live := (snapshot := self.connection.look()).live():
            for instance in live:
                if instance.id not in ended and (busy_too or is_unused(instance, snapshot)):
                    self.pulumi.say(f"Terminating {instance.id} of {instance.group}.")
                    terminate(instance, snapshot)
                    ended.add(instance.id)
            if not (wait or busy_too):
                return
            if snapshot.cluster:
                snapshot.attempt(
                    "cordons",
                    lambda: cordon_for_mode(self.connection.cluster, self.connection.in_mode("asleep").fleet),
                )
            waiting = sorted(
                name for each in live if each.id not in ended for name in snapshot.work_on(each) or [each.id]
            )
            if waiting and waiting != told:
                self.pulumi.say(f"Waiting for {', '.join(waiting)}. Ctrl-C leaves the stack asleep.")
                told = waiting
            time.sleep(POLL_SECONDS if waiting else 1)
        self.pulumi.say("EC2 shows no instance of any group.")
