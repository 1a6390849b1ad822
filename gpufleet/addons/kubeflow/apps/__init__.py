"""Kubeflow's apps, with one module for each."""

from collections.abc import Callable

from gpufleet.addons.kubeflow.apps.base import KubeflowApp
from gpufleet.addons.kubeflow.apps.hub import Hub
from gpufleet.addons.kubeflow.apps.katib import Katib
from gpufleet.addons.kubeflow.apps.notebooks import Notebooks
from gpufleet.addons.kubeflow.apps.pipelines import Pipelines
from gpufleet.addons.kubeflow.apps.serving import Serving
from gpufleet.addons.kubeflow.apps.spark import Spark
from gpufleet.addons.kubeflow.apps.trainer import Trainer
from gpufleet.addons.kubeflow.credentials import Generated
from gpufleet.config import KubeflowConfig

APPS: tuple[KubeflowApp, ...] = (Notebooks(), Pipelines(), Trainer(), Katib(), Spark(), Serving(), Hub())
# Every stack has had the passwords of these apps since version 1, whether it installs them or not.
_ALWAYS_WITH_PASSWORDS = ("pipelines", "katib")


def database_credentials(config: KubeflowConfig | None, is_deployed: Callable[[str], bool]) -> list[str]:
    """The names of the databases' passwords.

    A database takes its password once, on an empty volume, so a password stays when its app is removed.
    """
    wanted = (*_ALWAYS_WITH_PASSWORDS, *(config.apps if config else ()))
    return [
        value.name
        for app in APPS
        for secret in app.secrets.values()
        for value in secret.values()
        if isinstance(value, Generated) and (app.name in wanted or is_deployed(value.name))
    ]


def apps_of(config: KubeflowConfig) -> list[KubeflowApp]:
    """The apps that a stack installs."""
    return [app for app in APPS if app.name in config.apps]
