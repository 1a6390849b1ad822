"""`gpufleet:kubeflow`."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field

from gpufleet import pins
from gpufleet.config.fields import Many, Model, Text, matching, one_of

Email = Annotated[
    Text,
    AfterValidator(str.lower),
    matching(
        r"[\w.+'-]{1,64}@[a-z0-9][a-z0-9.-]{0,180}", "an email address. Write it like researcher@example.com"
    ),
]


class KubeflowConfig(Model):
    version: Annotated[str, one_of((pins.KUBEFLOW_VERSION,))] = Field(examples=[pins.KUBEFLOW_VERSION])
    users: Many[Email] = ()
    source: Text | None = None


def user_namespace(email: str) -> str:
    """The user's data lives here, so this rule can never change."""
    return ("kubeflow-" + re.sub(r"[^a-z0-9]+", "-", email).strip("-"))[:63].rstrip("-")
