"""What the cluster knows of one pod's volumes and containers."""

from gpufleet.addons.storage import STORAGE_CLASS
from gpufleet.clients.aws import Object
from gpufleet.operate.snapshot import NodeSnapshot


def volume_zone(pod: Object, snapshot: NodeSnapshot) -> str | None:
    """The zone of its first volume that has one. A claim that is not bound yet will be in the home zone."""
    home, namespace = snapshot.fleet.eks.zone, pod["metadata"]["namespace"]
    for volume in pod["spec"].get("volumes", ()):
        if "persistentVolumeClaim" not in volume and "ephemeral" not in volume:
            continue
        name = (
            volume.get("persistentVolumeClaim", {}).get("claimName")
            or f"{pod['metadata']['name']}-{volume['name']}"
        )
        for claim in _named(snapshot, "its claims", f"namespaces/{namespace}/persistentvolumeclaims", name):
            bound = claim["spec"].get("volumeName")
            for found in _named(snapshot, "its volumes", "persistentvolumes", bound) if bound else ():
                terms = found["spec"].get("nodeAffinity", {}).get("required", {}).get("nodeSelectorTerms", ())
                for rule in (rule for term in terms for rule in term.get("matchExpressions", ())):
                    if rule["key"].endswith("/zone") and len(rule.get("values", ())) == 1:
                        return str(rule["values"][0])
            if claim["spec"].get("storageClassName") == STORAGE_CLASS:
                return home
    return None


def starting_trouble(pod: Object, snapshot: NodeSnapshot) -> tuple[str, str, bool] | None:
    """For a pod that has a node: a cause's name, its message, and whether waiting helps."""
    status = pod["status"]
    containers = [*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())]
    waiting = [(each["image"], each["state"]["waiting"]) for each in containers if "waiting" in each["state"]]
    for image, state in waiting:
        if state.get("reason") in ("ErrImagePull", "ImagePullBackOff", "InvalidImageName"):
            return "cannot pull", f"{image}: {state.get('message', state['reason'])}", False
        if state.get("reason") not in ("ContainerCreating", "PodInitializing"):
            return (
                "container fails",
                f"{image}: {state.get('reason')}. {state.get('message', '')}".strip(),
                False,
            )
    if status["phase"] != "Pending":
        return None
    path = f"/api/v1/namespaces/{pod['metadata']['namespace']}/events"
    events = (
        snapshot.items("its events", f"{path}?fieldSelector=involvedObject.uid={pod['metadata']['uid']}")
        or []
    )
    pulls, done = ([e for e in events if e["reason"] == reason] for reason in ("Pulling", "Pulled"))
    finished = {each["involvedObject"].get("fieldPath") for each in done}
    for pull in (each for each in pulls if each["involvedObject"].get("fieldPath") not in finished):
        return "still pulling", f"{pull['message']}, on {pod['spec']['nodeName']}.", True
    warnings = [
        each["message"]
        for each in events
        if each["type"] == "Warning" and each["reason"] != "FailedScheduling"
    ]
    return (
        "starting",
        " ".join([f"it is starting on {pod['spec']['nodeName']}.", *warnings[-1:]]),
        not warnings,
    )


def _named(snapshot: NodeSnapshot, what: str, plural: str, name: str) -> list[Object]:
    return snapshot.items(what, f"/api/v1/{plural}?fieldSelector=metadata.name={name}") or []
