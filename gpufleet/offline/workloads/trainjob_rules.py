"""What the Trainer's schema, its webhook and JobSet's webhook refuse in a TrainJob."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from gpufleet.base.document import entries_at, list_at, map_at, text_at
from gpufleet.base.errors import show
from gpufleet.base.labels import DNS_SUBDOMAIN

NODE = "node"
POD = "template.spec.template"
JOBS = "template.spec.replicatedJobs"
INITIALIZERS = {"dataset": "dataset-initializer", "model": "model-initializer"}
_LISTS = ("initContainers", "containers")
_POD_FIELDS = (
    *_LISTS,
    *("affinity", "imagePullSecrets", "nodeSelector", "schedulingGates", "securityContext"),
    *("serviceAccountName", "tolerations", "volumes"),
)
_CONTAINER_FIELDS = ("name", "env", "securityContext", "volumeMounts")
# By mlPolicy, the variables that the Trainer sets itself.
_RESERVED = {
    "torch": ("PET_NNODES", "PET_NPROC_PER_NODE", "PET_NODE_RANK", "PET_MASTER_ADDR", "PET_MASTER_PORT"),
    "xgboost": ("DMLC_TRACKER_URI", "DMLC_TRACKER_PORT", "DMLC_TASK_ID", "DMLC_NUM_WORKER"),
}


def name_faults(document: dict[str, Any], counts: Mapping[str, int]) -> Iterator[str]:
    """Checks that a TrainJob's name leaves room for the names of its pods.

    `counts` has the number of pods of each job.
    """
    name = text_at(document, "metadata.name")
    if "." in name or name[:1].isdigit():
        yield f"a TrainJob cannot be named {show(name)}. Start with a letter, and use no dots."
    most = 63 - max(len(f"-{job}-0-{count - 1}-abcde") for job, count in counts.items())
    if len(name) > most:
        yield f"its name is too long for its pods' names. Shorten it to {most} characters."


def refusals(document: dict[str, Any], runtime: dict[str, Any] | None) -> Iterator[str]:
    """Yields the reasons for which the Trainer would refuse a TrainJob.

    `runtime` is the `spec` of its runtime, if that is known.
    """
    if "podTemplateOverrides" in map_at(document, "spec"):
        yield "this Trainer no longer has podTemplateOverrides. Move them to runtimePatches."
    jobs = dict(entries_at(runtime, JOBS))
    for patch in list_at(document, "spec.runtimePatches"):
        if not re.fullmatch(rf"{DNS_SUBDOMAIN}/.+", text_at(patch, "manager")):
            yield "each of runtimePatches needs a manager with a domain. Write manager: example.org/you."
        for name, job in entries_at(patch, f"trainingRuntimeSpec.{JOBS}"):
            if runtime and name not in jobs:
                yield f"it patches the job {show(name)}, which its runtime lacks. Name {' or '.join(jobs)}."
            else:
                yield from _patch_faults(map_at(job, f"{POD}.spec"), map_at(jobs.get(name), f"{POD}.spec"))
    reserved = [name for policy in map_at(runtime, "mlPolicy") for name in _RESERVED.get(policy, ())]
    for name, _ in entries_at(document, "spec.trainer.env"):
        if name in reserved:
            yield f"the Trainer sets {name} itself. Remove it from trainer.env."
    for key, job in INITIALIZERS.items():
        if runtime and key in map_at(document, "spec.initializer") and job not in jobs:
            yield f"its runtime has no job {job}. Remove initializer.{key}, or name another runtime."


def _patch_faults(patch: dict[str, Any], pod: dict[str, Any]) -> Iterator[str]:
    for key in (key for key in patch if key not in _POD_FIELDS):
        yield f"runtimePatches cannot set a pod's {key}. Remove it, or set it in a runtime of your own."
    known = [name for key in _LISTS for name, _ in entries_at(pod, key)]
    for name, container in (entry for key in _LISTS for entry in entries_at(patch, key)):
        if known and name not in known:
            fix = f"Name {' or '.join(known)}"
            yield f"it patches the container {show(name)}, which its runtime lacks. {fix}."
        for key in (key for key in map_at(container, "") if key not in _CONTAINER_FIELDS):
            yield f"runtimePatches cannot set a container's {key}. Use spec.trainer, or your own runtime."
        if list_at(container, "env") and name in (NODE, *INITIALIZERS.values()):
            place = "trainer.env" if name == NODE else "the initializer's env"
            yield f"runtimePatches cannot set variables of the container {name}. Move them to {place}."
