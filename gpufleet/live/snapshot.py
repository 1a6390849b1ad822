"""One look at a fleet's GPU nodes, in EC2 and in the cluster. What cannot be seen is None."""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from typing import TypeVar

from gpufleet.boot.console import failed_step
from gpufleet.catalogue.instances import CATALOGUE, InstanceType
from gpufleet.config.scheduling import GPU_RESOURCE, GROUP_LABEL
from gpufleet.live.aws import Aws, AwsError, Object, tagged, tags_of
from gpufleet.live.cluster_api import ClusterApi, name_of
from gpufleet.model.fleet import Fleet
from gpufleet.model.hooks import BASE_BOOT_SECONDS
from gpufleet.model.pod import PodSpec

T = TypeVar("T")


@dataclass(frozen=True)
class Instance:
    id: str
    group: str
    scaling_group: str
    kind: InstanceType
    template_version: str
    is_live: bool
    launched: datetime
    ended: datetime | None

    @property
    def seconds(self) -> float:
        return max(((self.ended or now()) - self.launched).total_seconds(), 0)

    @property
    def cost(self) -> float:
        """EC2 bills at least a minute."""
        return max(self.seconds, 60) / 3600 * self.kind.price


@dataclass(frozen=True)
class FailedBoot:
    instance: Instance
    reason: str
    log: list[str]


@dataclass(frozen=True)
class FailedLaunch:
    time: datetime
    message: str
    is_latest: bool


@dataclass
class Snapshot:
    fleet: Fleet
    aws: Aws
    cluster: ClusterApi | None
    not_checked: dict[str, str] = field(default_factory=dict)

    def leave_out_aws(self, reason: str) -> None:
        """Another account would show no instance, which must not be taken for the stack's answer."""
        self.not_checked["AWS"] = reason
        self.instances, self.scaling_groups = None, {}

    def attempt(self, what: str, look: Callable[[], T]) -> T | None:
        try:
            return look()
        except (AwsError, OSError) as error:
            self.not_checked.setdefault(what, str(error))
            return None

    def items(self, what: str, path: str) -> list[Object] | None:
        cluster = self.cluster
        return self.attempt(what, lambda: cluster.items(path)) if cluster else None

    @cached_property
    def instances(self) -> list[Instance] | None:
        """With those that have ended, which EC2 shows for about an hour."""
        filters = [*tagged(self.fleet.id), {"Name": "tag-key", "Values": [GROUP_LABEL]}]
        found = self.attempt(
            "AWS",
            lambda: self.aws.all("ec2", "describe_instances", "Reservations[].Instances[]", Filters=filters),
        )
        return None if found is None else sorted(map(self._instance, found), key=lambda i: (i.launched, i.id))

    def live(self, group: str | None = None) -> list[Instance]:
        """Raises if EC2 does not answer, since "none" must be true."""
        if self.instances is None:
            raise AwsError(f"cannot ask EC2 for the GPU instances: {self.not_checked['AWS']}")
        return [each for each in self.instances if each.is_live and group in (None, each.group)]

    @cached_property
    def scaling_groups(self) -> dict[str, Object]:
        found = self.attempt("AWS", lambda: self.aws.scaling_groups(self.fleet.id))
        return {group["AutoScalingGroupName"]: group for group in found or ()}

    @cached_property
    def nodes(self) -> dict[str, Object] | None:
        """By instance id."""
        found = self.items("the nodes", "/api/v1/nodes")
        return (
            None if found is None else {n["spec"].get("providerID", "").rpartition("/")[2]: n for n in found}
        )

    @cached_property
    def pods(self) -> dict[str, list[Object]] | None:
        """Those that have not ended, by their node's name."""
        found = self.items(
            "the pods", "/api/v1/pods?fieldSelector=status.phase!=Succeeded,status.phase!=Failed"
        )
        by_node = defaultdict(list)
        for pod in found or ():
            by_node[pod["spec"].get("nodeName", "")].append(pod)
        return None if found is None else by_node

    def node_of(self, instance: Instance) -> Object | None:
        return (self.nodes or {}).get(instance.id)

    def work_on(self, instance: Instance) -> dict[str, int]:
        """The GPUs of each pod that is no DaemonSet's."""
        node = self.node_of(instance)
        return {
            name_of(pod): int(PodSpec.model_validate(pod["spec"]).requests.get(GPU_RESOURCE, 0))
            for pod in (self.pods.get(name_of(node), ()) if node and self.pods else ())
            if all(owner["kind"] != "DaemonSet" for owner in pod["metadata"].get("ownerReferences", ()))
        }

    def is_outdated(self, instance: Instance) -> bool:
        group = self.scaling_groups.get(instance.scaling_group, {})
        mixed = group.get("MixedInstancesPolicy", {}).get("LaunchTemplate", {})
        version = (mixed.get("LaunchTemplateSpecification") or group.get("LaunchTemplate", {})).get("Version")
        return bool(version and instance.template_version and version != instance.template_version)

    def failed_launch(self, scaling_group: str) -> FailedLaunch | None:
        def activities() -> list[Object]:
            call = {"AutoScalingGroupName": scaling_group, "MaxRecords": 50}
            return list(self.aws.call("autoscaling", "describe_scaling_activities", **call)["Activities"])

        found = self.attempt("failed launches", activities) if scaling_group in self.scaling_groups else None
        launches = [each for each in found or () if each.get("Description", "").startswith("Launching")]
        failed = next((each for each in launches if each["StatusCode"] == "Failed"), None)
        return (
            FailedLaunch(failed["StartTime"], failed.get("StatusMessage", ""), failed is launches[0])
            if failed
            else None
        )

    def failed_boots(self, group: str) -> list[FailedBoot]:
        """The instances that never joined: a step failed, or they have had all their time."""
        model = next((node for node in self.fleet.nodes if node.group == group), None)
        patience = model.boot_seconds if model else BASE_BOOT_SECONDS
        found = []
        for instance in (i for i in self.instances or () if i.group == group and not self.node_of(i)):
            log = self.attempt("boot logs", lambda id=instance.id: self._console(id)) or []  # type: ignore[misc]
            if step := failed_step(log, model.hooks if model else ()):
                found.append(FailedBoot(instance, step, log))
            elif instance.is_live and self.nodes is not None and instance.seconds > patience:
                found.append(FailedBoot(instance, f"it has not joined in {patience // 60} minutes", log))
        return found

    def _console(self, instance: str) -> list[str]:
        try:
            output = self.aws.call("ec2", "get_console_output", InstanceId=instance, Latest=True)
        except AwsError:  # only a running Nitro instance has a latest output
            output = self.aws.call("ec2", "get_console_output", InstanceId=instance)
        return str(output.get("Output") or "").splitlines()

    def _instance(self, described: Object) -> Instance:
        tags, name = tags_of(described), described["InstanceType"]
        ours = (kind for node in self.fleet.nodes for kind in node.types if kind.name == name)
        is_live = described["State"]["Name"] in ("pending", "running")
        # Such as "User initiated (2026-12-25 17:00:00 GMT)".
        end = (
            None
            if is_live
            else re.search(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d", described.get("StateTransitionReason", ""))
        )
        return Instance(
            id=described["InstanceId"],
            group=tags[GROUP_LABEL],
            scaling_group=tags.get("aws:autoscaling:groupName", ""),
            kind=next(ours, CATALOGUE.get(name) or InstanceType(name, 0, 0, 0)),
            template_version=tags.get("aws:ec2launchtemplate:version", ""),
            is_live=is_live,
            launched=described["LaunchTime"],
            ended=datetime.fromisoformat(f"{end[0]}Z") if end else None,
        )


def now() -> datetime:
    return datetime.now(UTC)
