"""A TrainJob's pods: its runtime's template, with the job's own settings laid over it."""

from dataclasses import replace
from typing import Any

from gpufleet import pins
from gpufleet.config.messages import show
from gpufleet.config.scheduling import GPU_RESOURCE
from gpufleet.document import Malformed, count_at, entries_at, list_at, map_at, merged, text_at
from gpufleet.workloads.workload import SIDECAR_LABEL, Dialect, Neighbours, Role, Workload, refuses_sidecar

NODE = "node"
POD = "template.spec.template"
JOBS = "template.spec.replicatedJobs"
DIALECT = Dialect("resourcesPerNode.limits", "resourcesPerNode.requests", "tolerations, in runtimePatches")


def read(bare: Workload, document: dict[str, Any], neighbours: Neighbours) -> Workload:
    name = text_at(document, "spec.runtimeRef.name")
    if not name:
        raise Malformed("spec.runtimeRef.name is missing. Name a runtime, such as torch-distributed.")
    given = neighbours.get((text_at(document, "spec.runtimeRef.kind") or "ClusterTrainingRuntime", name))
    pod = _node_pod(map_at(given, "spec")) if given else _stock_pod(name)
    for patch in list_at(document, "spec.runtimePatches"):
        pod = merged(pod, _node_pod(map_at(patch, "trainingRuntimeSpec")))
    own = {
        "name": NODE,
        "image": text_at(document, "spec.trainer.image"),
        "resources": map_at(document, "spec.trainer.resourcesPerNode"),
    }
    pod = merged(pod, {"spec": {"containers": [{key: value for key, value in own.items() if value}]}})
    count = count_at(document, "spec.trainer.numNodes", count_at(given, "spec.mlPolicy.numNodes"))

    faults, unknowns = list(bare.faults), []
    if "podTemplateOverrides" in map_at(document, "spec"):
        faults.append("this Trainer no longer has podTemplateOverrides. Move them to runtimePatches.")
    if not given and name not in pins.TRAINING_RUNTIMES:
        unknowns.append(
            f"its runtime {show(name)} is none of Kubeflow's ({', '.join(pins.TRAINING_RUNTIMES)}), so its "
            "pod is not known. Install the runtime, and give gpufleet its file too."
        )
    role = Role(pod["spec"], count=count, refuses_sidecar=refuses_sidecar(pod))
    return replace(bare, roles=(role,), dialect=DIALECT, faults=tuple(faults), unknowns=tuple(unknowns))


def _node_pod(runtime: dict[str, Any]) -> dict[str, Any]:
    return map_at(dict(entries_at(runtime, JOBS)).get(NODE), POD)


def _stock_pod(runtime: str) -> dict[str, Any]:
    image, gpus = pins.TRAINING_RUNTIMES.get(runtime, ("unknown", 0))
    limits = {GPU_RESOURCE: gpus} if gpus else {}
    return {
        "metadata": {"labels": {SIDECAR_LABEL: "false"}},
        "spec": {"containers": [{"name": NODE, "image": image, "resources": {"limits": limits}}]},
    }
