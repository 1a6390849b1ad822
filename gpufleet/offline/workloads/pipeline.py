"""The steps of a compiled Kubeflow pipeline, as its driver makes their pods."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from gpufleet.base.document import Unknowable, find, list_at, map_at, text_at
from gpufleet.base.labels import GPU_RESOURCE
from gpufleet.fleet.pod import node_affinity
from gpufleet.offline.workloads.fields import field_faults
from gpufleet.offline.workloads.workload import Dialect, Role, Workload

DIALECT = Dialect(
    limit="set_accelerator_type() and set_accelerator_limit()",
    tolerations="kubernetes.add_toleration(), or use `gpufleet export kfp`",
    names={
        (side, resource): f"set_{resource}_{side}()"
        for side in ("limit", "request")
        for resource in ("cpu", "memory")
    },
)
EXECUTORS = "deploymentSpec.executors"


def is_pipeline(document: dict[str, Any]) -> bool:
    """Whether a document is a compiled Kubeflow pipeline."""
    return "pipelineInfo" in document and "root" in document


def steps(pipeline: dict[str, Any], platform: dict[str, Any]) -> Iterator[Workload]:
    """Yields a workload for each step of a pipeline.

    `platform` is the second document that the compiler writes, or nothing.
    """
    settings = map_at(platform, f"platforms.kubernetes.{EXECUTORS}")
    for label, executor in map_at(pipeline, EXECUTORS).items():
        container = map_at(executor, "container")
        # Making a volume is done by the driver, under an image name that is never pulled.
        if not container or text_at(container, "image").startswith("argostub/"):
            continue
        name = f"{text_at(pipeline, 'pipelineInfo.name')}/{label.removeprefix('exec-')}"
        step = Workload("pipeline step", name, needs="pipelines", dialect=DIALECT)
        unknown = (
            *field_faults(executor, "pipeline executor", label),
            *field_faults(settings.get(label), "pipeline platform", label),
        )
        step = replace(step, faults=unknown)
        try:
            yield _step(step, container, settings.get(label))
        except Unknowable as error:
            yield replace(step, unknowns=(str(error),))


def _step(step: Workload, container: dict[str, Any], settings: Any) -> Workload:
    given = map_at(container, "resources")
    resources = {f"{side.lower()}s": dict(_amounts(given, side)) for side in ("Limit", "Request")}
    kind = text_at(given, "accelerator.resourceType") or text_at(given, "accelerator.type")
    count = find(given, "accelerator.resourceCount") or find(given, "accelerator.count")
    if kind.startswith("{{"):
        raise Unknowable("its accelerator's type is a parameter. Compile a copy with the value filled in.")
    if kind and count:
        resources["limits"][kind] = count
    elif kind or count:
        lacking = "set_accelerator_limit(1)" if kind else f'set_accelerator_type("{GPU_RESOURCE}")'
        has = "a type without a count" if kind else "a count without a type"
        fault = f"its accelerator has {has}, so the step would run with no GPU. Add {lacking}."
        step = replace(step, faults=(*step.faults, fault))
    main = {"name": "main", "image": container.get("image"), "resources": resources}
    return replace(step, roles=(Role({"containers": [main], **_placement(settings)}, refuses_sidecar=True),))


def _amounts(given: dict[str, Any], side: str) -> Iterator[tuple[str, Any]]:
    """Older compilers write a number alone, with memory in GB."""
    for resource, unit in (("cpu", ""), ("memory", "G")):
        if amount := given.get(f"resource{resource.title()}{side}"):
            yield resource, amount
        elif amount := given.get(f"{resource}{side}"):
            yield resource, f"{amount}{unit}"


def _placement(settings: Any) -> dict[str, Any]:
    tolerations, terms = list_at(settings, "tolerations"), list_at(settings, "nodeAffinity")
    parts = (map_at(part, "") for part in (find(settings, "nodeSelector"), *tolerations, *terms))
    if any(key.endswith("Json") for part in parts for key in part):
        raise Unknowable("its placement is a parameter. Compile a copy with the value filled in.")
    claims = [*list_at(settings, "pvcMount"), *list_at(settings, "genericEphemeralVolume")]
    return {
        "nodeSelector": find(settings, "nodeSelector.labels"),
        # The compiler writes 64-bit numbers as text.
        "tolerations": [map_at(each, "") | {"tolerationSeconds": None} for each in tolerations],
        "affinity": node_affinity([term for term in terms if not find(term, "weight")]),
        "volumes": [{"persistentVolumeClaim": {"claimName": find(c, "constant")}} for c in claims],
    }
