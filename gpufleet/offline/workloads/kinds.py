"""Where each Kubernetes kind keeps its pod templates."""

from dataclasses import dataclass

TRAINING_OPERATOR = "Kubeflow's Training Operator"


@dataclass(frozen=True)
class Kind:
    """How the objects of one Kubernetes kind make pods.

    Each entry at `roles` has a pod template, or the object itself has one if there is no such path.

    The product of the numbers at `counts` is how many pods it makes.
    """

    versions: tuple[str, ...]
    template: str = "spec.template"
    counts: tuple[str, ...] = ()
    roles: str = ""
    restart_policies: tuple[str, ...] = ()
    needs: str = ""
    together: bool = False


def _replicated(version: str, roles: str, needs: str, *older: str) -> Kind:
    return Kind((version, *older), "template", ("replicas",), f"spec.{roles}", needs=needs, together=True)


_SERVER = Kind(("apps/v1",), counts=("spec.replicas",), restart_policies=("Always",))
_ENDING = ("Never", "OnFailure")
_ARGO = Kind(("argoproj.io/v1alpha1",), needs="pipelines")

KINDS = {
    "Pod": Kind(("v1",), template=""),
    "Deployment": _SERVER,
    "ReplicaSet": _SERVER,
    "StatefulSet": _SERVER,
    "DaemonSet": Kind(("apps/v1",), restart_policies=("Always",)),
    "Job": Kind(("batch/v1",), counts=("spec.parallelism",), restart_policies=_ENDING),
    "CronJob": Kind(
        ("batch/v1",),
        "spec.jobTemplate.spec.template",
        ("spec.jobTemplate.spec.parallelism",),
        restart_policies=_ENDING,
    ),
    "JobSet": Kind(
        ("jobset.x-k8s.io/v1alpha2",),
        "template.spec.template",
        ("replicas", "template.spec.parallelism"),
        "spec.replicatedJobs",
        needs="trainer",
        together=True,
    ),
    "Notebook": Kind(("kubeflow.org/v1", "kubeflow.org/v1beta1", "kubeflow.org/v1alpha1"), needs="notebooks"),
    "PyTorchJob": _replicated("kubeflow.org/v1", "pytorchReplicaSpecs", TRAINING_OPERATOR),
    "TFJob": _replicated("kubeflow.org/v1", "tfReplicaSpecs", TRAINING_OPERATOR),
    "MPIJob": _replicated("kubeflow.org/v2beta1", "mpiReplicaSpecs", "the MPI Operator", "kubeflow.org/v1"),
    # The pods of these come from more than a template.
    "TrainJob": Kind(("trainer.kubeflow.org/v1alpha1",), needs="trainer", together=True),
    "Experiment": Kind(("kubeflow.org/v1beta1",), needs="katib"),
    "Workflow": _ARGO,
    "WorkflowTemplate": _ARGO,
    "CronWorkflow": _ARGO,
}

WITHOUT_PODS = frozenset(
    """
    AuthorizationPolicy ClusterRole ClusterRoleBinding ClusterTrainingRuntime ConfigMap CSIDriver
    CustomResourceDefinition HorizontalPodAutoscaler Ingress LimitRange Namespace NetworkPolicy
    PersistentVolume PersistentVolumeClaim PodDefault PodDisruptionBudget PodMonitor PriorityClass Profile
    ResourceQuota Role RoleBinding RuntimeClass Secret Service ServiceAccount ServiceMonitor StorageClass
    TrainingRuntime VirtualService
    """.split()  # noqa: SIM905
)
