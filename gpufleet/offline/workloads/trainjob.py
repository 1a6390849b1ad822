"""A TrainJob's pods: its runtime's templates, with the job's own settings laid over them."""

import re
from dataclasses import replace
from typing import Any

from gpufleet.base import pins
from gpufleet.base.document import Malformed, count_at, entries_at, find, list_at, map_at, merged, text_at
from gpufleet.base.errors import show
from gpufleet.base.labels import GPU_RESOURCE
from gpufleet.offline.workloads.trainjob_rules import INITIALIZERS, JOBS, NODE, POD, name_faults, refusals
from gpufleet.offline.workloads.workload import (
    SIDECAR_LABEL,
    Dialect,
    Neighbours,
    Role,
    Workload,
    refuses_sidecar,
)

LAUNCHER = "launcher"
# The unknown fields for which `refusals` has better advice than the schema.
_SAID_BY_REFUSALS = re.compile(
    r"spec\.podTemplateOverrides "
    r"|spec\.runtimePatches\S+(\.template\.spec){2}\.((initC|c)ontainers\[\d+\]\.)?\w+ .* Move it to "
)
DIALECT = Dialect("resourcesPerNode.limits", "resourcesPerNode.requests", "tolerations, in runtimePatches")
_MPI = {"mpi": {"runLauncherAsNode": True}}
# The mlPolicy of each stock runtime, by the first word of its name.
_POLICIES = {"deepspeed": _MPI, "mlx": _MPI, "torchtune": {"torch": {}}}


def read(bare: Workload, document: dict[str, Any], neighbours: Neighbours) -> Workload:
    """Reads a TrainJob, with its runtime, into a workload."""
    name = text_at(document, "spec.runtimeRef.name")
    if not name:
        raise Malformed("spec.runtimeRef.name is missing. Name a runtime, such as torch-distributed.")
    given = neighbours.get((text_at(document, "spec.runtimeRef.kind") or "ClusterTrainingRuntime", name))
    runtime = map_at(given, "spec") if given else _stock_runtime(name)
    counts = _pod_counts(document, runtime)
    roles = tuple(_role(job, count, document, runtime) for job, count in counts.items())

    is_known = bool(given) or name in pins.TRAINING_RUNTIMES
    faults = (
        *(fault for fault in bare.faults if not _SAID_BY_REFUSALS.match(fault)),
        *name_faults(document, counts),
        *refusals(document, runtime if is_known else None),
    )
    unknowns = []
    if not is_known:
        unknowns.append(
            f"its runtime {show(name)} is none of Kubeflow's ({', '.join(pins.TRAINING_RUNTIMES)}), so its "
            "pod is not known. Install the runtime, and give gpufleet its file too."
        )
    return replace(bare, roles=roles, dialect=DIALECT, faults=faults, unknowns=tuple(unknowns))


def _pod_counts(document: dict[str, Any], runtime: dict[str, Any]) -> dict[str, int]:
    """By job, the number of pods that train."""
    nodes = count_at(document, "spec.trainer.numNodes", count_at(runtime, "mlPolicy.numNodes"))
    if find(runtime, "mlPolicy.mpi.runLauncherAsNode"):
        # The Trainer makes a worker even for one node.
        return {LAUNCHER: 1, NODE: max(nodes - 1, 1)}
    return {NODE: nodes}


def _role(job: str, count: int, document: dict[str, Any], runtime: dict[str, Any]) -> Role:
    patches = (map_at(patch, "trainingRuntimeSpec") for patch in list_at(document, "spec.runtimePatches"))
    pod: dict[str, Any] = {}
    for layer in (runtime, *patches):
        pod = merged(pod, map_at(dict(entries_at(layer, JOBS)).get(job), POD))
    own: dict[str, Any] = {"name": NODE}
    if image := text_at(document, "spec.trainer.image"):
        own["image"] = image
    own |= {key: given for key in ("command", "args") if (given := list_at(document, f"spec.trainer.{key}"))}
    if resources := map_at(document, "spec.trainer.resourcesPerNode"):
        # They replace the runtime's resources whole.
        own["resources"] = resources
        pod = merged(pod, {"spec": {"containers": [{"name": NODE, "resources": None}]}})
    pod = merged(pod, {"spec": {"containers": [own]}})
    return Role(pod["spec"], job, count, refuses_sidecar=refuses_sidecar(pod))


def _stock_runtime(name: str) -> dict[str, Any]:
    """The `spec` of one of Kubeflow's runtimes, as far as it places pods."""
    image, gpus = pins.TRAINING_RUNTIMES.get(name, ("unknown", 0))
    family = name.partition("-")[0]
    policy = _POLICIES.get(family, {family: {}})
    trainer = {"name": NODE, "image": image, "resources": {"limits": {GPU_RESOURCE: gpus} if gpus else {}}}
    containers = dict.fromkeys((LAUNCHER, NODE) if policy == _MPI else (NODE,), trainer)
    if family == "torchtune":
        containers |= {job: {"name": job} for job in INITIALIZERS.values()}
    metadata = {"labels": {SIDECAR_LABEL: "false"}}
    jobs = [
        {
            "name": job,
            "template": {"spec": {"template": {"metadata": metadata, "spec": {"containers": [each]}}}},
        }
        for job, each in containers.items()
    ]
    return {"mlPolicy": policy, "template": {"spec": {"replicatedJobs": jobs}}}
