"""The steps of an Argo Workflow. Each is a pod of its own."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from gpufleet.base.document import PLACEHOLDER, Malformed, Unknowable, find, list_at, map_at, merged, text_at
from gpufleet.base.errors import UserError
from gpufleet.base.yamlfile import WORKLOAD_FILE, parse_documents
from gpufleet.offline.workloads.fields import field_faults
from gpufleet.offline.workloads.workload import Role, Workload

# A template's own value of these replaces the workflow's.
_INHERITED = (
    *("affinity", "nodeSelector", "tolerations", "securityContext", "schedulerName", "serviceAccountName"),
    *("priorityClassName", "hostNetwork"),
)


def steps(bare: Workload, document: dict[str, Any]) -> Iterator[Workload]:
    """Yields a workload for each template that makes a pod."""
    workflow = map_at(document, "spec.workflowSpec" if bare.kind == "CronWorkflow" else "spec")
    templates = [merged(map_at(workflow, "templateDefaults"), t) for t in list_at(workflow, "templates")]
    if not templates:
        raise Unknowable("its templates are in another object. Give gpufleet that WorkflowTemplate.")
    for template in templates:
        step = replace(bare, name=f"{bare.name.rstrip('-')}/{text_at(template, 'name')}")
        try:
            if pod := _pod(workflow, template):
                yield replace(step, roles=(Role(pod, refuses_sidecar=True),))
        except Unknowable as error:
            yield replace(step, unknowns=(str(error),))


def _pod(workflow: dict[str, Any], template: Any) -> dict[str, Any] | None:
    stages = [s if isinstance(s, list) else [s] for s in list_at(template, "steps")]
    calls = [*(call for stage in stages for call in stage), *list_at(template, "dag.tasks")]
    if any(find(call, "templateRef") or find(call, "inline") for call in calls):
        raise Unknowable("it calls a templateRef or an inline template. Give gpufleet those as templates.")
    if find(template, "resource"):
        raise Unknowable("it creates another object. Give gpufleet that object.")
    mains = [
        map_at(template, key) | {"name": "main"} for key in ("container", "script") if find(template, key)
    ]
    mains += list_at(template, "containerSet.containers")
    if not mains:
        return None
    pod: dict[str, Any] = {key: find(template, key) or workflow.get(key) for key in _INHERITED} | {
        "containers": [*map(_container, [*mains, *list_at(template, "sidecars")])],
        "initContainers": [*map(_container, list_at(template, "initContainers"))],
        "volumes": [*list_at(workflow, "volumes"), *list_at(template, "volumes")],
    }
    pod["priorityClassName"] = pod["priorityClassName"] or workflow.get("podPriorityClassName")
    for claim in list_at(workflow, "volumeClaimTemplates"):
        pod["volumes"].append(
            {"name": find(claim, "metadata.name"), "ephemeral": {"volumeClaimTemplate": claim}}
        )
    for holder in (workflow, template):
        patch = _patch(text_at(holder, "podSpecPatch"))
        if faults := field_faults(patch, "v1 PodSpec", "podSpecPatch"):
            raise Malformed(faults[0])
        pod = merged(pod, patch)
    return pod


def _container(container: Any) -> dict[str, Any]:
    """Argo adds fields of its own, which never reach the pod."""
    return {
        key: find(container, key)
        for key in ("name", "image", "resources", "securityContext", "command", "args")
    }


def _patch(text: str) -> dict[str, Any]:
    if PLACEHOLDER.search(text):
        raise Unknowable("its podSpecPatch holds a parameter. Give gpufleet a copy with the value filled in.")
    try:
        return map_at(next(iter(parse_documents(text, "podSpecPatch", WORKLOAD_FILE)), None), "")
    except UserError as error:
        raise Malformed(str(error)) from None
