"""The pods of a KServe InferenceService, with the runtimes and the defaults of the KServe
that Kubeflow has.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from gpufleet.base import pins
from gpufleet.base.document import Malformed, Unknowable, count_at, find, list_at, map_at, merged, text_at
from gpufleet.base.errors import did_you_mean, show
from gpufleet.offline.workloads.fields import fields_of
from gpufleet.offline.workloads.workload import Neighbours, Role, Workload, role_of

COMPONENTS = ("predictor", "transformer", "explainer")
_RUNTIME_KINDS = ("ServingRuntime", "ClusterServingRuntime")
# Before `model`, each format had a field of its own.
_OLDER_FIELDS = (
    *("huggingface", "lightgbm", "onnx", "paddle", "pmml", "pytorch", "sklearn", "tensorflow", "triton"),
    *("xgboost", "art"),
)
# Fields of a pod that Knative never takes, or only with a feature that the `serving` app leaves off.
_NOT_ON_KNATIVE = {
    *("activeDeadlineSeconds", "dnsConfig", "dnsPolicy", "hostAliases", "hostIPC", "hostNetwork", "hostPID"),
    *("hostname", "nodeName", "restartPolicy", "runtimeClassName", "schedulerName", "shareProcessNamespace"),
    *("subdomain", "terminationGracePeriodSeconds"),
}
_QUEUE_PROXY = {"name": "queue-proxy", "image": "knative", "resources": {"requests": {"cpu": "25m"}}}


def read(bare: Workload, document: dict[str, Any], neighbours: Neighbours) -> Workload:
    """Reads an InferenceService into a workload. A model that scales to zero counts as one pod."""
    if not find(document, "spec.predictor"):
        raise Malformed("spec.predictor is missing, so it makes no pod. Add it.")
    if find(document, "spec.predictor.workerSpec"):
        raise Unknowable(
            "it spreads one model over several nodes. Give gpufleet a Pod for each of its parts."
        )
    roles = (_role(name, document, neighbours) for name in COMPONENTS if find(document, f"spec.{name}"))
    return replace(bare, roles=tuple(roles), faults=(*bare.faults, *_refused_by_knative(document)))


def is_on_knative(document: Any) -> bool:
    """Whether Knative makes the service's pods, which is the default."""
    mode = map_at(document, "metadata.annotations").get("serving.kserve.io/deploymentMode")
    return mode in (None, "Serverless", "Knative")


def _refused_by_knative(document: dict[str, Any]) -> Iterator[str]:
    for name in COMPONENTS if is_on_knative(document) else ():
        for key in sorted(map_at(document, f"spec.{name}").keys() & _NOT_ON_KNATIVE):
            yield (
                f"Knative refuses spec.{name}.{key}. Remove it, or set the annotation "
                "serving.kserve.io/deploymentMode: Standard, which does not scale to zero."
            )


def _role(name: str, document: dict[str, Any], neighbours: Neighbours) -> Role:
    component = map_at(document, f"spec.{name}")
    pod = {key: component[key] for key in fields_of("v1 PodSpec") if key in component}
    containers = [map_at(each, "") for each in list_at(component, "containers")]
    if field := next((key for key in ("model", *_OLDER_FIELDS) if key in component), None):
        model = map_at(component, field)
        runtime = _runtime(model, field, neighbours) if name == "predictor" else {}
        own = {key: model[key] for key in fields_of("v1 Container") if key in model}
        stock = next(iter(list_at(runtime, "containers")), {"image": "kserve"})
        containers.insert(0, merged(stock, own | {"name": "kserve-container", "resources": _defaulted(own)}))
        inherited = {key: runtime[key] for key in ("nodeSelector", "affinity", "volumes") if key in runtime}
        pod = merged(inherited, pod)
        pod["tolerations"] = [*list_at(runtime, "tolerations"), *list_at(component, "tolerations")]
    elif containers:
        containers[0] = (
            {"name": "kserve-container"} | containers[0] | {"resources": _defaulted(containers[0])}
        )
    pod["containers"] = [*containers, *([_QUEUE_PROXY] if containers and is_on_knative(document) else [])]
    metadata = {
        key: map_at(document, f"metadata.{key}") | map_at(component, key) for key in ("labels", "annotations")
    }
    least = count_at(component, "minReplicas")
    return role_of({"metadata": metadata, "spec": pod}, name, max(least, 1), least)


def _defaulted(container: dict[str, Any]) -> dict[str, Any]:
    """KServe fills in each missing request and limit by itself, even below one that the user has set."""
    given = map_at(container, "resources")
    return given | {side: pins.SERVING_RESOURCES | map_at(given, side) for side in ("requests", "limits")}


def _runtime(model: dict[str, Any], field: str, neighbours: Neighbours) -> dict[str, Any]:
    """The `spec` of the model's runtime if that is in the files. Those of KServe add nothing that places a
    pod.
    """
    name, form = text_at(model, "runtime"), text_at(model, "modelFormat.name") if field == "model" else field
    given = {key[1]: map_at(each, "spec") for key, each in neighbours.items() if key[0] in _RUNTIME_KINDS}
    if name in given:
        return given[name]
    for runtime in () if name else given.values():
        if any(
            find(f, "name") == form and find(f, "autoSelect")
            for f in list_at(runtime, "supportedModelFormats")
        ):
            return runtime
    if name and name not in pins.SERVING_RUNTIMES:
        raise Unknowable(
            f"its runtime {show(name)} is none of KServe's.{did_you_mean(name, pins.SERVING_RUNTIMES)} "
            "Install the runtime, and give gpufleet its file too."
        )
    served = pins.SERVING_RUNTIMES.get(name) or sorted(
        {f for each in pins.SERVING_RUNTIMES.values() for f in each}
    )
    if form not in served:
        raise Malformed(
            f"{name or 'KServe'} serves no model of the format {show(form)}.{did_you_mean(form, served)} "
            f"Use one of {', '.join(served)}, or give gpufleet the file of your own runtime."
        )
    return {}
