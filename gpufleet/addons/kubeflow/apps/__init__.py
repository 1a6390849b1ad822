"""Kubeflow's apps, with one module for each."""

from gpufleet.addons.kubeflow.apps.base import KubeflowApp
from gpufleet.addons.kubeflow.apps.katib import Katib
from gpufleet.addons.kubeflow.apps.notebooks import Notebooks
from gpufleet.addons.kubeflow.apps.pipelines import Pipelines
from gpufleet.addons.kubeflow.apps.spark import Spark
from gpufleet.addons.kubeflow.apps.trainer import Trainer
from gpufleet.addons.kubeflow.credentials import Generated
from gpufleet.config import KubeflowConfig

APPS: tuple[KubeflowApp, ...] = (Notebooks(), Pipelines(), Trainer(), Katib(), Spark())
# A database takes its password once, on an empty volume, so these must last as long as the volumes.
DATABASE_CREDENTIALS = tuple(
    value
    for app in APPS
    for secret in app.secrets.values()
    for value in secret.values()
    if isinstance(value, Generated)
)


def apps_of(config: KubeflowConfig) -> list[KubeflowApp]:
    """The apps that a stack installs."""
    return [app for app in APPS if app.name in config.apps]
