"""Changes of everything but the GPU groups."""

from collections.abc import Iterator

from gpufleet.config import KubeflowConfig, StackConfig, UserConfig
from gpufleet.config.fields import seconds
from gpufleet.manifests import node_agents, object_id
from gpufleet.model.fleet import Fleet
from gpufleet.model.system import SystemNodes
from gpufleet.plan.change import Change, Impact, Rules, compare, difference

CLUSTER: Rules[StackConfig] = {
    "kubeconfig": ("none", lambda stack: stack.cluster.kubeconfig),
    "subnetIds": ("none", lambda stack: set(stack.network.subnet_ids)),
    "admins": ("none", lambda stack: set(stack.cluster.admins)),
    "viewers": ("none", lambda stack: set(stack.cluster.viewers)),
    "publicAccessCidrs": ("none", lambda stack: set(stack.cluster.public_access_cidrs)),
    "permissionsBoundary": ("none", lambda stack: stack.cluster.permissions_boundary),
    "protect": ("none", lambda stack: stack.cluster.protect),
}
STACK: Rules[StackConfig] = {
    "podIdentities": (
        "none",
        lambda stack: {
            f"{i.namespace}/{i.service_account} with {arn}"
            for i in stack.pod_identities
            for arn in i.iam_policies
        },
    ),
    "budget": ("none", lambda stack: stack.budget and f"{stack.budget.max_hourly:g}"),
    "allow": ("none", lambda stack: set(stack.allow)),
}
KUBEFLOW: Rules[KubeflowConfig] = {
    "version": ("restarts-pods", lambda config: config.version),
    # Dex restarts for a new list of logins, and the dashboard for a new menu.
    "users": ("restarts-pods", lambda config: {user.email for user in config.users}),
    "apps": ("restarts-pods", lambda config: set(config.apps)),
    "idleNotebookTimeout": ("restarts-pods", lambda config: f"{seconds(config.idle_notebook_timeout)}s"),
    "registryMirror": ("restarts-pods", lambda config: config.registry_mirror),
    "access": ("none", lambda config: set(config.access)),
}
USER: Rules[UserConfig] = {
    "namespace": ("none", lambda user: user.home),
    "gpus": ("none", lambda user: user.gpus),
    "iamPolicies": ("none", lambda user: set(user.iam_policies)),
}
SYSTEM_ROLL = "EKS replaces the system nodes one by one, which interrupts a pipeline's database"


def replacements(old: StackConfig, new: StackConfig) -> Iterator[Change]:
    for departure in new.departures_from(old.identity):
        yield Change("cluster", "replaces-cluster", difference(*departure))


def mode_changes(old: Fleet, new: Fleet) -> Iterator[Change]:
    if old.stack.mode == new.stack.mode:
        return
    detail = difference("mode", old.stack.mode, new.stack.mode)
    if new.stack.mode != "hibernated":
        yield Change("stack", "none", detail)
        return
    yield Change("stack", "restarts-pods", f"{detail}. Every pod stops until the stack wakes")
    for node in (node for node in old.nodes if node.config.max_size):
        yield Change(f"group/{node.group}", "terminates-nodes", "hibernating ends any of its nodes")


def cluster_changes(old: Fleet, new: Fleet) -> Iterator[Change]:
    versions = old.stack.cluster.version, new.stack.cluster.version
    if versions[0] != versions[1]:
        detail = difference("version", *versions)
        yield Change(
            "cluster", "restarts-pods", f"{detail}. {SYSTEM_ROLL}" if new.stack.cluster.is_ours else detail
        )
    yield from mode_changes(old, new)
    yield from compare("cluster", CLUSTER, old.stack, new.stack)
    yield from _extras(old.stack, new.stack)
    if new.stack.cluster.is_ours:
        yield from _system(old.system, new.system)
    yield from _agents(old, new)
    yield from _kubeflow(old.stack.kubeflow, new.stack.kubeflow)
    yield from compare("stack", STACK, old.stack, new.stack)
    before, after = old.stack.instance_specs, new.stack.instance_specs
    if names := [name for name in sorted({*before, *after}) if before.get(name) != after.get(name)]:
        yield Change("stack", "none", f"instanceSpecs: changes {', '.join(names)}")


def version_refusals(old: StackConfig, new: StackConfig) -> Iterator[str]:
    before, after = (int(stack.cluster.version.partition(".")[2]) for stack in (old, new))
    if not new.cluster.is_ours:
        return
    if after < before:
        yield f"Kubernetes cannot go back from 1.{before} to 1.{after}. Keep 1.{before}, or make a new stack."
    elif after > before + 1:
        yield f"Kubernetes cannot skip from 1.{before} to 1.{after}. Apply 1.{before + 1} first."


def _extras(old: StackConfig, new: StackConfig) -> Iterator[Change]:
    """Turning one off ends its pods."""
    if (theirs := set(new.cluster.provided)) != (earlier := set(old.cluster.provided)):
        yield Change(
            "cluster",
            "restarts-pods" if theirs - earlier else "none",
            difference("provided", earlier, theirs),
        )
    before, after = set(old.cluster.addons), set(new.cluster.addons)
    if before != after:
        yield Change(
            "cluster", "restarts-pods" if before - after else "none", difference("addons", before, after)
        )
    if old.metrics != new.metrics:
        yield Change(
            "stack",
            "restarts-pods" if old.metrics else "none",
            difference("metrics", old.metrics, new.metrics),
        )


def _system(old: SystemNodes, new: SystemNodes) -> Iterator[Change]:
    if (before := old.instance_type.name) != (after := new.instance_type.name):
        yield Change("system", "restarts-pods", f"{difference('instanceType', before, after)}. {SYSTEM_ROLL}")
    sizes: Rules[SystemNodes] = {
        "minSize": ("none", lambda system: system.min_size),
        "maxSize": ("restarts-pods" if new.max_size < old.max_size else "none", lambda s: s.max_size),
    }
    yield from compare("system", sizes, old, new)


def _agents(old: Fleet, new: Fleet) -> Iterator[Change]:
    before, after = ({object_id(o): o for o in node_agents(fleet)} for fleet in (old, new))
    for name in sorted(before.keys() | after.keys()):
        if before.get(name) != after.get(name):
            pods = [side.get(name, {}).get("spec", {}).get("template") for side in (before, after)]
            impact: Impact = "restarts-pods" if pods[0] not in (None, pods[1]) else "none"
            verb = "is added" if name not in before else "is edited" if name in after else "is removed"
            yield Change("nodeAgents", impact, f"{name} {verb}")


def _kubeflow(old: KubeflowConfig | None, new: KubeflowConfig | None) -> Iterator[Change]:
    if new and not old:
        yield Change("kubeflow", "none", f"is installed, with {', '.join(new.apps) or 'no app'}")
    elif old and not new:
        yield Change("kubeflow", "restarts-pods", "is removed. Its volumes and users' namespaces are kept")
    elif old and new:
        yield from compare("kubeflow", KUBEFLOW, old, new)
        # A mirror's address may hold a login, so it is not shown.
        if old.source != new.source:
            yield Change("kubeflow", "none", "source: changes")
        before = {user.email: user for user in old.users}
        for user in (user for user in new.users if user.email in before):
            yield from compare(f"user/{user.email}", USER, before[user.email], user)
