"""Takes TrainJobs' pods out of Istio's mesh, and protects them with a NetworkPolicy instead.

With sidecars, the pods of a job on several nodes fail to connect to each other in a user's namespace,
where the mesh denies whatever it cannot identify.
"""

from collections.abc import Sequence

from gpufleet.kubeflow.upstream import NotUpstream
from gpufleet.manifests.objects import Manifest

# The second label keeps the policy off other pods that refuse the sidecar, such as pipeline steps.
POD_LABELS = {"sidecar.istio.io/inject": "false", "gpufleet/training": "true"}

# The Profile controller puts this label on each user's namespace.
_NOT_A_USERS = {"key": "app.kubernetes.io/part-of", "operator": "NotIn", "values": ["kubeflow-profile"]}
NETWORK_POLICY = {
    "podSelector": {"matchLabels": POD_LABELS},
    "policyTypes": ["Ingress"],
    "ingress": [{"from": [{"podSelector": {}}, {"namespaceSelector": {"matchExpressions": [_NOT_A_USERS]}}]}],
}


def refuse_sidecars(objects: Sequence[Manifest]) -> None:
    """Labels every pod template of every runtime. Trainer leaves a job that is running as it is."""
    runtimes = [o for o in objects if o["kind"] == "ClusterTrainingRuntime"]
    if not runtimes:
        raise NotUpstream("it has no ClusterTrainingRuntime")
    for runtime in runtimes:
        for job in runtime["spec"]["template"]["spec"]["replicatedJobs"]:
            pod = job["template"]["spec"]["template"]
            pod.setdefault("metadata", {}).setdefault("labels", {}).update(POD_LABELS)
