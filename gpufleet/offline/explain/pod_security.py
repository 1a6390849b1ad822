"""Security contexts: the API server's validation, and the Pod Security Standards as of Kubernetes 1.34."""

from collections.abc import Iterator, Mapping
from typing import Any

from gpufleet.base.document import peek, peek_list
from gpufleet.fleet.pod import PodSpec

BASELINE_CAPABILITIES = (
    *("AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "MKNOD", "NET_BIND_SERVICE"),
    *("SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT"),
)
_SELINUX_TYPES = (None, "", "container_t", "container_init_t", "container_kvm_t", "container_engine_t")
_SYSCTLS = (
    *("kernel.shm_rmid_forced", "net.ipv4.ip_local_port_range", "net.ipv4.ip_local_reserved_ports"),
    *("net.ipv4.ip_unprivileged_port_start", "net.ipv4.ping_group_range", "net.ipv4.tcp_syncookies"),
    *(f"net.ipv4.tcp_{name}" for name in ("keepalive_time", "keepalive_intvl", "keepalive_probes")),
    *(f"net.ipv4.tcp_{name}" for name in ("fin_timeout", "rmem", "wmem")),
)
_RESTRICTED_VOLUMES = {
    *("name", "configMap", "csi", "downwardAPI", "emptyDir", "ephemeral", "image", "persistentVolumeClaim"),
    *("projected", "secret"),
}
_HANDLERS = ("livenessProbe", "readinessProbe", "startupProbe", "lifecycle.postStart", "lifecycle.preStop")
_CONFINED = ("RuntimeDefault", "Localhost")


def _contexts(pod: PodSpec) -> list[Any]:
    return [container.other("securityContext") for container in pod.all_containers]


def _ports(pod: PodSpec) -> list[Any]:
    return [port for container in pod.all_containers for port in peek_list(container.model_extra, "ports")]


def _in_effect(pod: PodSpec, path: str) -> list[Any]:
    """Each container's value of a setting that the pod's security context gives a default."""
    default = peek(pod.other("securityContext"), path)
    return [default if (own := peek(context, path)) is None else own for context in _contexts(pod)]


def uses_host_ports(pod: PodSpec) -> bool:
    """Whether the pod takes a port of its node, so that two such pods cannot share one."""
    return any(pod.other("hostNetwork") or peek(port, "hostPort") for port in _ports(pod))


def context_faults(pod: PodSpec) -> Iterator[str]:
    """Yields a message for each security setting that the API server refuses in any namespace."""
    for context in _contexts(pod):
        is_mighty = peek(context, "privileged") or "CAP_SYS_ADMIN" in peek_list(context, "capabilities.add")
        if is_mighty and peek(context, "allowPrivilegeEscalation") is False:
            yield "allowPrivilegeEscalation: false contradicts privileged or CAP_SYS_ADMIN. Remove one."
        if peek(context, "procMount") == "Unmasked" and pod.other("hostUsers") is not False:
            yield "procMount: Unmasked needs hostUsers: false. Remove procMount."
    for context in (pod.other("securityContext"), *_contexts(pod)):
        for key in ("runAsUser", "runAsGroup", "fsGroup"):
            if type(number := peek(context, key)) is int and not 0 <= number < 2**31:
                yield f"{key} is {number}. Write an id from 0 to 2147483647."
        for key in (key for key in ("seccompProfile", "appArmorProfile") if peek(context, key) is not None):
            kind, profile = peek(context, f"{key}.type"), peek(context, f"{key}.localhostProfile")
            if kind not in (*_CONFINED, "Unconfined") or (kind == "Localhost") != bool(profile):
                yield (
                    f"{key} needs the type RuntimeDefault or Unconfined, or Localhost with localhostProfile."
                )
    if pod.other("hostPID") and pod.other("shareProcessNamespace"):
        yield "hostPID contradicts shareProcessNamespace. Remove one."
    for port in _ports(pod) if pod.other("hostNetwork") else ():
        if peek(port, "hostPort") not in (None, 0, peek(port, "containerPort")):
            yield "with hostNetwork, a hostPort must equal its containerPort. Remove hostPort."


def start_faults(pod: PodSpec) -> Iterator[str]:
    """Yields a message if kubelet would refuse to start a container."""
    pairs = zip(_in_effect(pod, "runAsNonRoot"), _in_effect(pod, "runAsUser"), strict=True)
    if any(is_demanded and user == 0 for is_demanded, user in pairs):
        yield "runAsNonRoot contradicts runAsUser: 0, so kubelet will not start the container. Change one."


def violations(pod: PodSpec, annotations: Mapping[str, Any], level: str) -> list[str]:
    """What a level of Pod Security forbids in a pod, each with its fix."""
    found = [*_baseline(pod, annotations)] if level in ("baseline", "restricted") else []
    return list(dict.fromkeys([*found, *(_restricted(pod) if level == "restricted" else ())]))


def _baseline(pod: PodSpec, annotations: Mapping[str, Any]) -> Iterator[str]:
    for key in (key for key in ("hostNetwork", "hostPID", "hostIPC") if pod.other(key)):
        shared = " For shared memory, mount emptyDir: {medium: Memory} at /dev/shm." * (key == "hostIPC")
        yield f"{key}. Remove it.{shared}"
    for volume in (volume for volume in pod.volumes if volume.get("hostPath") is not None):
        is_shared_memory = peek(volume, "hostPath.path") == "/dev/shm"
        fix = "emptyDir: {medium: Memory}" if is_shared_memory else "emptyDir, or a claim"
        yield f"the hostPath volume {volume.get('name')}. Use {fix}."
    if any(peek(port, "hostPort") for port in _ports(pod)):
        yield "a hostPort. Remove it, and use a Service."
    for context in _contexts(pod):
        if peek(context, "privileged"):
            yield "privileged: true. Remove it: a GPU needs no privilege."
        if added := [c for c in peek_list(context, "capabilities.add") if c not in BASELINE_CAPABILITIES]:
            yield f"the capabilities {', '.join(map(str, added))}. Remove them."
        if peek(context, "procMount") not in (None, "Default"):
            yield "an unmasked procMount. Remove it."
    for context in (pod.other("securityContext"), *_contexts(pod)):
        for key in ("seccompProfile", "appArmorProfile"):
            if peek(context, f"{key}.type") not in (None, *_CONFINED):
                yield f"an unconfined {key}. Set its type to RuntimeDefault."
        linux = peek(context, "seLinuxOptions")
        if peek(linux, "type") not in _SELINUX_TYPES or peek(linux, "user") or peek(linux, "role"):
            yield "these seLinuxOptions. Remove them."
    for name in (peek(each, "name") for each in peek_list(pod.model_extra, "securityContext.sysctls")):
        if name not in _SYSCTLS:
            yield f"the sysctl {name}. Remove it."
    for key, value in annotations.items():
        if key.startswith("container.apparmor.security.beta") and value == "unconfined":
            yield f"the annotation {key}. Remove it."
    hosts = (f"{handler}.{kind}.host" for handler in _HANDLERS for kind in ("httpGet", "tcpSocket"))
    for path in (path for path in hosts if any(peek(c.model_extra, path) for c in pod.all_containers)):
        yield f"{path}. Remove it."


def _restricted(pod: PodSpec) -> Iterator[str]:
    contexts, own = _contexts(pod), pod.other("securityContext")
    kinds = {key for volume in pod.volumes for key, value in volume.items() if value is not None}
    for kind in sorted(kinds - _RESTRICTED_VOLUMES - {"hostPath"}):
        yield f"a volume of the type {kind}. Use a claim."
    if any(peek(context, "allowPrivilegeEscalation") is not False for context in contexts):
        yield "privilege escalation. Set allowPrivilegeEscalation: false in each container."
    if peek(own, "runAsNonRoot") is False or not all(_in_effect(pod, "runAsNonRoot")):
        yield "running as root. Set runAsNonRoot: true."
    if any(peek(context, "runAsUser") == 0 for context in (own, *contexts)):
        yield "runAsUser: 0. Use another user."
    if not all(kind in _CONFINED for kind in _in_effect(pod, "seccompProfile.type")):
        yield "a container with no seccomp profile. Set seccompProfile: {type: RuntimeDefault}."
    for context in contexts:
        added = [each for each in peek_list(context, "capabilities.add") if each != "NET_BIND_SERVICE"]
        if added or "ALL" not in peek_list(context, "capabilities.drop"):
            yield (
                "capabilities other than NET_BIND_SERVICE. Set capabilities: {drop: [ALL]} in each container."
            )
