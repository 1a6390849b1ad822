"""The API server's rules for the parts of a pod that place it."""

import copy
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from gpufleet.base.document import PLACEHOLDER
from gpufleet.base.errors import did_you_mean, show
from gpufleet.base.labels import DNS_LABEL, DNS_SUBDOMAIN, EFFECTS, is_label_key, is_label_value
from gpufleet.fleet.pod import Expression, PodSpec, Toleration, is_extended
from gpufleet.offline.explain.pod_security import context_faults
from gpufleet.offline.explain.resource_rules import resource_faults
from gpufleet.offline.workloads.workload import Dialect

_VALUE_COUNTS = {"In": None, "NotIn": None, "Exists": 0, "DoesNotExist": 0, "Gt": 1, "Lt": 1}
_SHAPE_FIXES = {
    "string_type": "is not text. Put it in quotes.",
    "list_type": "is not a list. Start each item with a dash.",
    "missing": "is missing. Check the indentation.",
    "too_short": "is empty. Add a container.",
}


@dataclass(frozen=True)
class Admission:
    """What the API server would say about a pod.

    `pod` is what could be read of the spec, so that every fault is found in one run.
    """

    pod: PodSpec | None
    faults: list[str]
    unknowns: list[str]


def admit(spec: Any, dialect: Dialect, is_template: bool, known_faults: Sequence[str]) -> Admission:
    """Checks a pod's spec as the API server would. A field that `known_faults` names is not named again."""
    errors: list[ErrorDetails] = []
    try:
        pod = PodSpec.model_validate(spec)
    except ValidationError as failure:
        errors = failure.errors()
        pod = _without_bad_amounts(spec, errors)
    unfilled = [e for e in errors if isinstance(e["input"], str) and PLACEHOLDER.search(e["input"])]
    faults = [
        _shape_fault(error)
        for error in errors
        if error not in unfilled and not any(f".{_path(error)} is not " in each for each in known_faults)
    ]
    if pod:
        faults += [
            *_names(pod),
            *_volumes(pod),
            *context_faults(pod),
            *resource_faults(pod, dialect),
            *_placement(pod, is_template),
        ]
    unknowns = [f"{e['loc'][-1]} is the placeholder {show(e['input'])}. Fill it in." for e in unfilled]
    return Admission(pod, faults, unknowns)


def automatic_tolerations(spec: PodSpec) -> list[Toleration]:
    """The tolerations that EKS adds: one for each extended resource, even with an amount of 0."""
    names = (name for name in spec.container_requests if is_extended(name))
    return [Toleration(key=name, operator="Exists", effect="NoSchedule") for name in names]


def _without_bad_amounts(spec: Any, errors: list[ErrorDetails]) -> Any:
    if any(error["type"] != "value_error" for error in errors):
        return None
    spec = copy.deepcopy(spec)
    for error in errors:
        holder = spec
        for key in error["loc"][:-2]:
            holder = holder[key]
        for side in ("limits", "requests"):
            (holder.get(side) or {}).pop(error["loc"][-1], None)
    return PodSpec.model_validate(spec)


def _path(error: ErrorDetails) -> str:
    return "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in error["loc"]).lstrip(".")


def _shape_fault(error: ErrorDetails) -> str:
    path = _path(error)
    fix = _SHAPE_FIXES.get(error["type"], "is not a map. Check the indentation.")
    if error["type"] == "value_error":
        fix = str(error["ctx"]["error"])
    # A map or a list could hold a secret.
    value = "" if isinstance(error["input"], dict | list) or ".env" in path else f": {show(error['input'])}"
    return f"{path or 'the spec'}{value} {fix}"


def _names(pod: PodSpec) -> Iterator[str]:
    volumes = [volume.get("name") for volume in pod.volumes]
    for name, count in Counter(container.name for container in pod.all_containers).items():
        if count > 1 or len(name) > 63 or not re.fullmatch(DNS_LABEL, name):
            yield f"{show(name)} cannot name a container. Give each a name of its own, in lower case."
    for container in pod.all_containers:
        if not container.image:
            yield f"the container {container.name} has no image. Add one."
        for used in (mount.get("name") for mount in container.volume_mounts):
            if used not in volumes:
                yield f"the container {container.name} mounts {show(used)}, which is not in volumes. Add it."
    account = str(pod.other("serviceAccountName") or "default")
    if not re.fullmatch(DNS_SUBDOMAIN, account):
        fix = (
            "Fill in the placeholder" if PLACEHOLDER.search(account) else "Use lower-case letters and digits"
        )
        yield f"serviceAccountName {show(account)} is not a name. {fix}."


def _volumes(pod: PodSpec) -> Iterator[str]:
    named = [volume for volume in pod.volumes if "name" in volume]
    for name, count in Counter(str(volume["name"]) for volume in named).items():
        if (count > 1 or len(name) > 63 or not re.fullmatch(DNS_LABEL, name)) and not PLACEHOLDER.search(
            name
        ):
            yield f"{show(name)} cannot name a volume. Give each a name of its own, in lower case."
    for volume in named:
        if len(sources := [key for key, value in volume.items() if key != "name" and value is not None]) > 1:
            yield f"the volume {volume['name']} has {' and '.join(sources)}. Keep one, and indent its fields."
    for container in pod.all_containers:
        paths = Counter(str(mount.get("mountPath") or "") for mount in container.volume_mounts)
        if "" in paths or max(paths.values(), default=0) > 1:
            yield f"each of the volumeMounts of the container {container.name} needs a mountPath of its own."


def _placement(pod: PodSpec, is_template: bool) -> Iterator[str]:
    # EKS's own toleration takes the place of its like before a pod is validated.
    replaced = [] if is_template else [(t.key, t.operator, t.effect, "") for t in automatic_tolerations(pod)]
    for toleration in pod.tolerations:
        is_kept = (toleration.key, toleration.operator, toleration.effect, toleration.value) not in replaced
        if is_kept and (fault := _toleration_fault(toleration)):
            yield f"the toleration of {show(toleration.key)} {fault}"
    for key, value in pod.node_selector.items():
        if not is_label_key(key) or not is_label_value(value):
            yield f"the selector {show(key)}: {show(value)} is not a label. Use letters, digits and -_."
    if pod.affinity.node_affinity.required and not pod.terms:
        yield "the required node affinity has no nodeSelectorTerms. Add one, or remove it."
    for expression in (each for term in pod.terms for each in term.match_expressions):
        if fault := _expression_fault(expression):
            yield f"the affinity for {show(expression.key)} {fault}"


def _toleration_fault(toleration: Toleration) -> str:
    if toleration.operator not in ("", "Equal", "Exists"):
        return f"has the operator {show(toleration.operator)}. Write Equal or Exists."
    if toleration.effect not in ("", *EFFECTS):
        hint = did_you_mean(toleration.effect.replace("_", ""), EFFECTS)
        return f"has the effect {show(toleration.effect)}. Use one of: {', '.join(EFFECTS)}.{hint}"
    if toleration.operator == "Exists" and toleration.value:
        return "has a value and the operator Exists. Remove one."
    if not toleration.key and toleration.operator != "Exists":
        return "has no key. Add one, or the operator Exists."
    if not is_label_key(toleration.key or "any") or not is_label_value(toleration.value):
        return "has an invalid key or value. Write key, value and effect as three fields."
    if toleration.other("tolerationSeconds") is not None and toleration.effect != "NoExecute":
        return "has tolerationSeconds, which only NoExecute takes. Remove it."
    return ""


def _expression_fault(expression: Expression) -> str:
    if expression.operator not in _VALUE_COUNTS:
        return f"has the operator {show(expression.operator)}. Use one of: {', '.join(_VALUE_COUNTS)}."
    wanted = _VALUE_COUNTS[expression.operator]
    if not expression.values if wanted is None else len(expression.values) != wanted:
        takes = {None: "at least one", 0: "none", 1: "exactly one"}[wanted]
        return f"has {len(expression.values)} values. With {expression.operator}, give {takes}."
    if not is_label_key(expression.key) or not all(map(is_label_value, expression.values)):
        return "has an invalid key or value. Use letters, digits and -_."
    return ""
