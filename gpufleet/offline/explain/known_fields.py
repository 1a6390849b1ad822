"""The fields that a pod's parts may have. kubectl refuses any other."""

from collections.abc import Iterator
from functools import cache

from gpufleet.base.errors import did_you_mean, show
from gpufleet.fleet import pod as parts
from gpufleet.fleet.pod import Part, PodSpec

# Beside those that the models read.
_UNREAD: dict[type[Part], str] = {
    parts.PodSpec: """
        activeDeadlineSeconds automountServiceAccountToken dnsConfig dnsPolicy enableServiceLinks
        ephemeralContainers hostAliases hostIPC hostNetwork hostPID hostUsers hostname hostnameOverride
        imagePullSecrets nodeName os overhead preemptionPolicy priority priorityClassName readinessGates
        resourceClaims restartPolicy runtimeClassName schedulerName schedulingGates schedulingGroup
        securityContext serviceAccount serviceAccountName setHostnameAsFQDN shareProcessNamespace subdomain
        terminationGracePeriodSeconds topologySpreadConstraints workloadRef""",
    parts.Container: """
        envFrom imagePullPolicy lifecycle livenessProbe ports readinessProbe resizePolicy restartPolicyRules
        securityContext startupProbe stdin stdinOnce terminationMessagePath terminationMessagePolicy tty
        volumeDevices workingDir""",
    parts.Requirements: "claims",
    parts.Toleration: "tolerationSeconds",
    parts.NodeAffinity: "preferredDuringSchedulingIgnoredDuringExecution",
}
_HOMES: dict[type[Part], str] = {
    parts.PodSpec: "the pod's spec",
    parts.Container: "a container",
    parts.Requirements: "resources",
}


@cache
def fields_of(model: type[Part]) -> set[str]:
    """The names of all the fields that Kubernetes accepts in this part of a pod."""
    return {*_UNREAD.get(model, "").split(), *(str(field.alias) for field in model.model_fields.values())}


def unknown_fields(pod: PodSpec) -> Iterator[str]:
    """Yields a message for each field that kubectl would refuse."""
    affinity = pod.affinity.node_affinity
    places: list[tuple[str, Part]] = [
        ("the pod's spec", pod),
        *(("a container", container) for container in pod.all_containers),
        ("resources", pod.resources),
        *(("resources", container.resources) for container in pod.all_containers),
        *(("a toleration", toleration) for toleration in pod.tolerations),
        *(("the affinity", part) for part in (pod.affinity, affinity, affinity.required, *pod.terms) if part),
        *(("the affinity", each) for term in pod.terms for each in term.match_expressions),
    ]
    for where, part in places:
        for name in sorted(set(part.model_extra or ()) - fields_of(type(part))):
            yield f"{show(name)} is not a field of {where}.{_hint(name, type(part))}"


def _hint(name: str, model: type[Part]) -> str:
    if home := next((where for other, where in _HOMES.items() if name in fields_of(other)), None):
        return f" Move it to {home}."
    if model is parts.Requirements and ("/" in name or name in ("cpu", "memory")):
        return " Move it under limits."
    return did_you_mean(name, fields_of(model)) or " Remove it."
