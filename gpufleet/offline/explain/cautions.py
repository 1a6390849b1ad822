"""What may go wrong once a pod is placed, and what a verdict cannot take into account."""

from collections.abc import Iterator, Sequence

from gpufleet.base import pins
from gpufleet.base.document import PLACEHOLDER
from gpufleet.base.errors import show
from gpufleet.base.labels import GPU_RESOURCE, GPU_TAINT, HOSTNAME, INSTANCE_TYPE
from gpufleet.config.kubeflow import APP_NAMES
from gpufleet.fleet.fleet import Fleet
from gpufleet.fleet.labels import OLD_NAMES
from gpufleet.fleet.node import NodeModel
from gpufleet.fleet.pod import PodSpec
from gpufleet.offline.explain import spellings
from gpufleet.offline.explain.obstacles import Pod
from gpufleet.offline.explain.places import Place
from gpufleet.offline.workloads.workload import SIDECAR_LABEL, Neighbours, Role, Workload


def missing_operator(needs: str, fleet: Fleet) -> Iterator[str]:
    """Warns if the stack lacks the controller that a workload needs."""
    kubeflow = fleet.stack.kubeflow
    if needs in APP_NAMES and not kubeflow:
        yield f"it needs Kubeflow's {needs}, and this stack has no Kubeflow. Add gpufleet:kubeflow."
    elif needs in APP_NAMES and kubeflow and needs not in kubeflow.apps:
        yield f"it needs Kubeflow's {needs}, which this stack leaves out. Add it to gpufleet:kubeflow.apps."
    elif needs and needs not in APP_NAMES:
        yield f"it needs {needs}, which gpufleet does not install. Install it, or write a TrainJob."


def sidecars_between_peers(workload: Workload) -> Iterator[str]:
    """Warns of pods that must connect to each other from behind Istio's sidecars."""
    # A JobSet whose jobs run in turn is not `together`, yet the pods of one job are peers.
    peers = [
        role
        for role in workload.roles
        if workload.together or (workload.needs == "trainer" and role.count > 1)
    ]
    if sum(role.count for role in peers) > 1 and not all(role.refuses_sidecar for role in peers):
        yield (
            "in a Kubeflow user's namespace its pods get Istio's sidecar, which can keep them from "
            f'connecting to each other. Give each pod template the label {SIDECAR_LABEL}: "false".'
        )


def cautions(pod: Pod, role: Role, places: Sequence[Place]) -> Iterator[str]:
    """Warns of what may go wrong once the pod has one of these places."""
    nodes = list({place.name: place.node for place in places if place.node}.values())
    with_gpus = [node for node in nodes if node.gpus]
    if places and not places[0].is_known:
        yield "the room, labels and taints of the cluster's own nodes are not checked."
        if pod.wants_gpu and not any(each.tolerates(GPU_TAINT) for each in pod.tolerations):
            fix = f"add {{key: {GPU_RESOURCE}, operator: Exists}} to {pod.dialect.tolerations}"
            yield f"this cluster adds no toleration by itself. If its GPU nodes are tainted, {fix}."
    if with_gpus and not pod.wants_gpu:
        zero = f"its limit of 0 for {GPU_RESOURCE}" if GPU_RESOURCE in pod.requests else "its toleration"
        yield f"it asks for no GPU, yet could wake or keep a node of {_names(with_gpus)}. Remove {zero}."
    for image in dict.fromkeys([*(c.image for c in pod.spec.all_containers), *role.other_images]):
        if PLACEHOLDER.search(image):
            yield f"the image {show(image)} is a placeholder. Fill it in."
        elif spellings.has_cuda_13(image) and (
            old := [node for node in nodes if node.accelerator.image_advice(node)]
        ):
            why = "a V100" if any(t.gpu_name == "V100" for n in old for t in n.types) else "that driver"
            fix = f"Use a CUDA 12 image, such as {pins.CUDA_12_NOTEBOOK.rpartition('/')[2]}, or another group"
            yield f"{image} has CUDA 13, which does not run on {why} in {_names(old)}. {fix}."
    sliced = [node for node in nodes if node.config.sharing and node.config.sharing.time_slices]
    if sliced and pod.requests.get(GPU_RESOURCE, 0) > 1:
        yield f"on {_names(sliced)} it gets time slices, perhaps all of one GPU. Ask for 1, or pick a group."
    selected = [*pod.spec.node_selector, *(e.key for term in pod.spec.terms for e in term.match_expressions)]
    for key in selected:
        if key in OLD_NAMES:
            yield f"it selects on {key}, an old label. Write {OLD_NAMES[key]}."
        if OLD_NAMES.get(key, key) == INSTANCE_TYPE and (mixed := [n for n in nodes if n.types[1:]]):
            yield f"it selects an instance type, and {_names(mixed)} may start another. Select the group."
    yield from _host_drivers(pod.spec)


def _host_drivers(spec: PodSpec) -> Iterator[str]:
    for path in (str(_field(volume.get("hostPath"), "path")) for volume in spec.volumes):
        if spellings.DRIVER_PATHS.match(path):
            yield f"it mounts the driver from {path}, as pods did before device plugins. Remove that volume."


def missing_objects(spec: PodSpec, neighbours: Neighbours) -> Iterator[tuple[bool, str]]:
    """What the pod needs that the stack does not make, and whether it is sure to be missing."""
    runtime = str(spec.other("runtimeClassName") or "")
    if runtime and ("RuntimeClass", runtime) not in neighbours:
        fix = "Remove runtimeClassName: NVIDIA's is the default runtime"
        yield False, f"it is refused unless you have made the RuntimeClass {show(runtime)}. {fix}."
    for driver in filter(None, (str(_field(volume.get("csi"), "driver") or "") for volume in spec.volumes)):
        if spellings.OTHER_CLOUDS.search(driver):
            yield True, f"it mounts a volume of {driver}, another cloud's driver. Use a claim."
        elif ("CSIDriver", driver) not in neighbours:
            yield False, f"it mounts a volume of {driver}. Add it to gpufleet:cluster.addons or nodeAgents."


def unknowns(spec: PodSpec) -> Iterator[str]:
    """Names each of the pod's rules that makes the scheduler's answer depend on the live cluster."""
    apart = spec.affinity.pod_anti_affinity.required
    spread = spec.other("topologySpreadConstraints")
    rules = {
        "nodeName": spec.other("nodeName"),
        "resourceClaims": spec.other("resourceClaims"),
        "schedulingGates": spec.other("schedulingGates"),
        "a required podAffinity": spec.affinity.pod_affinity.required,
        "a podAntiAffinity wider than a node": any(term.topology_key != HOSTNAME for term in apart),
        "a topology spread with DoNotSchedule": "DoNotSchedule" in str(spread),
    }
    for rule in (name for name, is_used in rules.items() if is_used):
        yield f"it has {rule}, which depends on the live cluster. Judge a copy without it."


def _names(nodes: Sequence[NodeModel]) -> str:
    return ", ".join(node.group for node in nodes)


def _field(holder: object, key: str) -> object:
    return holder.get(key) if isinstance(holder, dict) else None
