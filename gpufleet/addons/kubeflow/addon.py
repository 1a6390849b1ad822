"""Kubeflow as an add-on: when it is wanted, its rules, and the impact of changing it."""

from collections.abc import Iterator
from dataclasses import replace

from gpufleet.addons.kubeflow.apps import APPS
from gpufleet.addons.kubeflow.room import check_notebook_room
from gpufleet.base import pins
from gpufleet.base.errors import Finding
from gpufleet.config import KubeflowConfig, UserConfig
from gpufleet.config.fields import seconds
from gpufleet.fleet.addon import Addon, Providable
from gpufleet.fleet.change import Change, Rules, compare
from gpufleet.fleet.cluster import AnyCluster, ClusterKind, NewEks
from gpufleet.fleet.fleet import Fleet
from gpufleet.fleet.own_pods import requesting
from gpufleet.fleet.pod import PodSpec
from gpufleet.fleet.rules.cluster import needs_aws
from gpufleet.fleet.system import SystemNodes

PATH = "gpufleet:kubeflow"
# Notebooks and pipelines request 1.6 CPUs and 6.3 GiB in 33 pods, and many of those request nothing.
KUBEFLOW_VCPUS, KUBEFLOW_GIB, KUBEFLOW_PODS = 4, 16, 58
_IMPACTS: Rules[KubeflowConfig] = {
    "version": ("restarts-pods", lambda config: config.version),
    "users": ("restarts-pods", lambda config: {user.email for user in config.users}),
    "apps": ("restarts-pods", lambda config: set(config.apps)),
    "idleNotebookTimeout": ("restarts-pods", lambda config: f"{seconds(config.idle_notebook_timeout)}s"),
    "registryMirror": ("restarts-pods", lambda config: config.registry_mirror),
    "access": ("none", lambda config: set(config.access)),
}
_RESTARTED = {
    "version": "all of Kubeflow's own pods",
    "users": "Dex and oauth2-proxy, and no notebook or job",
    "apps": "the dashboard, and stops the controllers of a removed app",
    "idleNotebookTimeout": "the notebook controller, and no notebook",
    "registryMirror": "all of Kubeflow's own pods",
}
_USER_IMPACTS: Rules[UserConfig] = {
    "namespace": ("none", lambda user: user.home),
    "gpus": ("none", lambda user: user.gpus),
    "iamPolicies": ("none", lambda user: set(user.iam_policies)),
}


class CertManager(Addon):
    """cert-manager, which Kubeflow's releases install unless the cluster has its own."""

    name = "cert-manager"
    providable = Providable.by_image(name, "deployments", r"/cert-manager-controller[:@]")

    def is_wanted(self, fleet: Fleet) -> bool:
        return bool(fleet.stack.kubeflow)


class KubeflowAddon(Addon):
    """Kubeflow is installed as the Helm releases of `kubeflow_releases`, and has no objects beside those."""

    name = "kubeflow"
    follows = ("storage", "autoscaler")

    def is_wanted(self, fleet: Fleet) -> bool:
        return bool(fleet.stack.kubeflow)

    def daemon_pods(self, fleet: Fleet) -> list[PodSpec]:
        """Istio's CNI. Its requests are pinned, so that no offline command needs Kubeflow's source."""
        return [requesting(*pins.ISTIO_CNI_REQUESTS)]

    def rules(self, fleet: Fleet) -> Iterator[Finding]:
        if config := fleet.stack.kubeflow:
            yield from _check_cluster(config, fleet.cluster)
            yield from _check_users(config)
            yield from check_notebook_room(fleet, config)
            yield from (finding for app in APPS for finding in app.rules(config))

    def changes(self, old: Fleet, new: Fleet) -> Iterator[Change]:
        return _changes(old.stack.kubeflow, new.stack.kubeflow)


def _check_cluster(config: KubeflowConfig, cluster: ClusterKind) -> Iterator[Finding]:
    if isinstance(cluster, NewEks):
        yield from _check_system_nodes(cluster.system)
    elif config.access:
        message = (
            "would change who reaches a cluster that is not this stack's. Remove it, and grant that yourself."
        )
        yield Finding(f"{PATH}.access", message)
    if isinstance(cluster, AnyCluster):
        if any(user.iam_policies for user in config.users):
            yield needs_aws(f"{PATH}.users", "iamPolicies")
    elif cluster.version not in pins.KUBEFLOW_KUBERNETES:
        supported = ", ".join(pins.KUBEFLOW_KUBERNETES)
        message = (
            f'"{cluster.version}" is not supported by Kubeflow {config.version}. Use one of: {supported}.'
        )
        yield Finding("gpufleet:cluster.version", message)


def _check_system_nodes(system: SystemNodes) -> Iterator[Finding]:
    path, kind = "gpufleet:cluster.system", system.instance_type
    if kind.architecture != "x86_64":
        message = f'"{kind.name}" is arm64, which some Kubeflow images lack. Use a type like m6i.xlarge.'
        yield Finding(f"{path}.instanceType", message)
    needed = max(
        KUBEFLOW_VCPUS / kind.vcpus, KUBEFLOW_GIB * 1024 / kind.memory_mib, KUBEFLOW_PODS / kind.max_pods
    )
    if system.max_size < needed:
        message = (
            f"{system.max_size} x {kind.name} cannot hold Kubeflow, which needs {KUBEFLOW_VCPUS} vCPUs, "
            f"{KUBEFLOW_GIB} GiB and room for {KUBEFLOW_PODS} pods. Raise maxSize, or use a larger type."
        )
        yield Finding(path, message, reads=(f"{path}.instanceType", f"{path}.maxSize", f"{path}.minSize"))


def _check_users(kubeflow: KubeflowConfig) -> Iterator[Finding]:
    path = f"{PATH}.users"
    if not kubeflow.users:
        message = "is empty, so nobody can log in. List email addresses."
        yield Finding(path, message, "warning", reads=(f"{path}[0]", f"{path}[0].email"))
    for index, user in enumerate(kubeflow.users):
        for other in kubeflow.users[:index]:
            if user.email == other.email:
                yield Finding(path, f'"{user.email}" is listed twice. Keep one.')
            elif user.home == other.home:
                message = f'"{user.email}" and "{other.email}" would share the namespace {user.home}.'
                yield Finding(path, f"{message} Give one a `namespace` of their own.")


def _changes(old: KubeflowConfig | None, new: KubeflowConfig | None) -> Iterator[Change]:
    if new and not old:
        yield Change("kubeflow", "none", f"is installed, with {', '.join(new.apps) or 'no app'}")
    elif old and not new:
        yield Change("kubeflow", "restarts-pods", "is removed. Its volumes and users' namespaces are kept")
    elif old and new:
        for change in compare("kubeflow", _IMPACTS, old, new):
            pods = _RESTARTED.get(change.detail.partition(":")[0])
            yield replace(change, detail=f"{change.detail}. This restarts {pods}") if pods else change
        # A mirror's address may hold a login, so it is not shown.
        if old.source != new.source:
            yield Change("kubeflow", "none", "source: changes")
        before = {user.email: user for user in old.users}
        for user in (user for user in new.users if user.email in before):
            yield from compare(f"user/{user.email}", _USER_IMPACTS, before[user.email], user)
