"""One node with a disk and one GPU of each maker, as minikube has. It knows nothing of AWS."""

from gpufleet.sandbox.kube import annotations, place
from gpufleet.sandbox.standins.devices import GPU
from gpufleet.sandbox.standins.nodes import renew_lease
from gpufleet.sandbox.standins.world import World, now

NAME = "laptop"
PROVISIONER = "sandbox.example.org/disk"
_LABELS = {"kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64", "kubernetes.io/hostname": NAME}
_ROOM = {"cpu": "12", "memory": "24Gi", "ephemeral-storage": "200Gi", "pods": "110"}
_CLASS = {
    "apiVersion": "storage.k8s.io/v1",
    "kind": "StorageClass",
    "metadata": {"name": "standard", "annotations": {"storageclass.kubernetes.io/is-default-class": "true"}},
    "provisioner": PROVISIONER,
}


def run_laptop(world: World) -> None:
    node = {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": NAME, "labels": _LABELS},
    }
    plugins = ["rocm/" in pod["spec"]["containers"][0]["image"] for pod in world.running("k8s-device-plugin")]
    room = _ROOM | {GPU: str(int(False in plugins)), "amd.com/gpu": str(int(True in plugins))}
    if not world.nodes:
        world.kube.call("POST", "storageclasses", "", body=_CLASS)
        world.kube.apply(node)
    if not world.nodes or world.nodes[0]["status"].get("allocatable") != room:
        ready = {"type": "Ready", "status": "True", "lastHeartbeatTime": now(), "lastTransitionTime": now()}
        world.kube.patch(
            "nodes", node, {"status": {"capacity": room, "allocatable": room, "conditions": [ready]}}
        )
    renew_lease(world, NAME)
    for claim in world.kube.all("persistentvolumeclaims"):
        if claim["status"]["phase"] == "Pending" and PROVISIONER in annotations(claim).values():
            namespace, name = place(claim)
            spec = {key: claim["spec"][key] for key in ("accessModes", "storageClassName")} | {
                "capacity": claim["spec"]["resources"]["requests"],
                "claimRef": {"namespace": namespace, "name": name, "uid": claim["metadata"]["uid"]},
                "hostPath": {"path": f"/data/{name}"},
            }
            metadata = {"name": f"pvc-{claim['metadata']['uid']}"}
            world.kube.apply(
                {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": metadata, "spec": spec}
            )
