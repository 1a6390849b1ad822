"""Seeded security contexts, namespaces, volumes, priority classes and misspelt fields for a pod."""

import copy

from tests.support import places_in, with_value

NAMESPACES = {"default": None, "open": "privileged", "users": "baseline", "platform": "restricted"}
# By name, the class of each claim. Only gp3 exists.
CLAIMS = {"home": "gp3", "lost": "standard"}
# A pod of this class never takes the place of a DaemonSet's.
PRIORITY_CLASS = {
    "apiVersion": "scheduling.k8s.io/v1",
    "kind": "PriorityClass",
    "metadata": {"name": "patient"},
    "value": 100,
    "preemptionPolicy": "Never",
}
_CONFINED = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
_OF_BOTH = [
    *({"seccompProfile": {"type": kind}} for kind in ("Unconfined", "RuntimeDefault", "Localhost")),
    *({"appArmorProfile": {"type": kind}} for kind in ("Unconfined", "RuntimeDefault")),
    *({"seLinuxOptions": each} for each in ({"type": "spc_t"}, {"type": "container_t"}, {"user": "root"})),
    *({"runAsUser": user} for user in (0, 1000, -1, "1000")),
    {"runAsNonRoot": False},
]
_OF_CONTAINER = [
    *(
        {"capabilities": {"drop": ["ALL"], "add": [name]}}
        for name in ("IPC_LOCK", "CHOWN", "NET_BIND_SERVICE", "CAP_SYS_ADMIN")
    ),
    *({key: value} for key in ("privileged", "allowPrivilegeEscalation") for value in (True, False)),
    {"procMount": "Unmasked"},
    {"readOnlyRootFileSystem": True},
]
_OF_POD = [
    *({"sysctls": [{"name": name, "value": "1"}]} for name in ("kernel.msgmax", "net.ipv4.tcp_syncookies")),
    {"fsGroup": 100},
]
_VOLUMES = [
    *[{"persistentVolumeClaim": {"claimName": "home"}}] * 4,
    {"persistentVolumeClaim": {"claimName": "lost"}},
    {"persistentVolumeclaim": {"claimName": "home"}},
    {"hostPath": {"path": "/dev/shm"}},
    {"emptyDir": {"medium": "Memory"}},
    {"emptyDir": {}, "configMap": {"name": "both"}},
    {"nfs": {"server": "files.example.org", "path": "/"}},
]
_FIELDS = [
    *({key: True} for key in ("hostNetwork", "hostPID", "hostIPC")),
    *[{"priorityClassName": "patient"}] * 3,
    *({"priorityClassName": "patient", "priority": value} for value in (100, 5)),
    {"priorityClassName": "absent"},
    {"priority": 0},
    {"preemptionPolicy": "Never"},
]


def namespace(name):
    labels = {"pod-security.kubernetes.io/enforce": NAMESPACES[name]} if NAMESPACES[name] else {}
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}}


def claim(name):
    spec = {
        "accessModes": ["ReadWriteOnce"],
        "resources": {"requests": {"storage": "1Gi"}},
        "storageClassName": CLAIMS[name],
    }
    return {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name}, "spec": spec}


def varied(random, spec):
    """Returns a namespace, and the spec with some of the features."""
    spec, where = copy.deepcopy(spec), random.choice(list(NAMESPACES))
    containers = spec["containers"] + spec["initContainers"]
    is_confined = random.random() < (0.9 if where == "platform" else 0.2)
    spec["securityContext"] = (
        {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}} if is_confined else {}
    )
    for container in containers:
        container["securityContext"] = dict(_CONFINED) if is_confined else {}
    main = random.choice(containers)
    for holder, choices, chance in (
        (main["securityContext"], _OF_BOTH + _OF_CONTAINER, 0.3),
        (spec["securityContext"], _OF_BOTH + _OF_POD, 0.15),
        (spec, _FIELDS, 0.2),
        (containers[0], [{"ports": [{"containerPort": 8, "hostPort": port}]} for port in (8, 18080)], 0.05),
        (
            containers[0],
            [{"livenessProbe": {"tcpSocket": {"port": 80, "host": host}}} for host in ("", "a")],
            0.05,
        ),
    ):
        if random.random() < chance:
            holder |= random.choice(choices)
    # Kubelet refuses this pair, and there is no kubelet here.
    if where != "platform" and 0 in (each["securityContext"].get("runAsUser") for each in (spec, main)):
        spec["securityContext"].pop("runAsNonRoot", None)
    if random.random() < 0.3:
        spec["volumes"] = [{"name": "data", **random.choice(_VOLUMES)}]
        main["volumeMounts"] = [{"name": "data", "mountPath": "/data"}]
    if random.random() < 0.08:
        *holder, key = random.choice(
            [p for p in places_in(spec) if isinstance(p[-1], str) and p[0] != "nodeSelector"]
        )
        spec = with_value(spec, (*holder, random.choice([key.capitalize(), f"{key}z"])), "1")
    return where, spec
