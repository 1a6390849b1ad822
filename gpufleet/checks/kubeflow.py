"""Rules for Kubeflow's users and apps."""

from collections.abc import Iterator

from gpufleet.config import KubeflowConfig
from gpufleet.problems import Finding

PATH = "gpufleet:kubeflow"


def check_kubeflow(kubeflow: KubeflowConfig) -> Iterator[Finding]:
    path = f"{PATH}.users"
    if not kubeflow.users:
        message = "is empty, so nobody can log in. List email addresses."
        yield Finding(path, message, "warning", reads=(f"{path}[0]", f"{path}[0].email"))
    for index, user in enumerate(kubeflow.users):
        for other in kubeflow.users[:index]:
            if user.email == other.email:
                yield Finding(path, f'"{user.email}" is listed twice. Keep one.')
            elif user.home == other.home:
                message = f'"{user.email}" and "{other.email}" would share the namespace {user.home}.'
                yield Finding(path, f"{message} Give one a `namespace` of their own.")
    if "idle_notebook_timeout" in kubeflow.model_fields_set and "notebooks" not in kubeflow.apps:
        message = "has no effect without notebooks. Remove it, or add notebooks to apps."
        yield Finding(f"{PATH}.idleNotebookTimeout", message, "warning")
