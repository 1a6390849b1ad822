"""`gpufleet:repair`: a small loop that replaces nodes with a failed GPU.

AWS's own repair leaves out self-managed groups. The loop is in files/repair.py.
"""

from collections.abc import Iterator
from importlib.resources import files

from gpufleet.base.errors import Finding
from gpufleet.base.manifests import Manifest, annotate, digest, load_manifests
from gpufleet.fleet.addon import Addon, ServiceRole
from gpufleet.fleet.change import Change, difference
from gpufleet.fleet.cluster import EksCluster
from gpufleet.fleet.fleet import Fleet
from gpufleet.fleet.pod import PodSpec
from gpufleet.fleet.rules.cluster import needs_aws
from gpufleet.fleet.tags import stack_tags

PATH = "gpufleet:repair"


class Repair(Addon):
    """The repair loop, on the system nodes."""

    name = "repair"

    def is_wanted(self, fleet: Fleet) -> bool:
        return fleet.stack.repair and isinstance(fleet.cluster, EksCluster)

    def daemon_pods(self, fleet: Fleet) -> list[PodSpec]:
        return []

    def role(self, fleet: Fleet) -> ServiceRole:
        """The loop may terminate the instances of this stack's groups, and do nothing else in AWS."""
        ours = {f"aws:ResourceTag/{key}": value for key, value in stack_tags(fleet).items()}
        action = "autoscaling:TerminateInstanceInAutoScalingGroup"
        return ServiceRole(
            "node-repair",
            statements=[{"Action": action, "Resource": "*", "Condition": {"StringEquals": ours}}],
        )

    def objects(self, fleet: Fleet) -> list[Manifest]:
        *others, script, deployment = load_manifests(__package__, "repair.yaml")
        script["data"] = {"repair.py": files(__package__).joinpath("files/repair.py").read_text("utf-8")}
        template = deployment["spec"]["template"]
        annotate(template, "gpufleet/script", digest(script["data"]))
        (container,) = template["spec"]["containers"]
        container["args"] = [f"--groups={','.join(node.group for node in fleet.nodes if node.gpus)}"]
        container["env"] = [{"name": "AWS_DEFAULT_REGION", "value": fleet.eks.region}]
        return [*others, script, deployment]

    def rules(self, fleet: Fleet) -> Iterator[Finding]:
        if fleet.stack.repair and not isinstance(fleet.cluster, EksCluster):
            yield needs_aws(PATH)
        for node in fleet.nodes if fleet.stack.repair else ():
            if node.gpus and node.image.architecture == "arm64":
                message = (
                    f"cannot see a fault in {node.group}, since AWS's agent does not watch the GPUs of "
                    "Arm nodes."
                )
                yield Finding(PATH, message, "warning")

    def changes(self, old: Fleet, new: Fleet) -> Iterator[Change]:
        if (before := old.stack.repair) != new.stack.repair:
            effect = (
                "A node that repair has cordoned stays so"
                if before
                else "A node with a failed GPU will be drained and replaced"
            )
            yield Change("stack", "none", f"{difference('repair', before, not before)}. {effect}")
