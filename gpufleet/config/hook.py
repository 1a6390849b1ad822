"""A group's `hooks`."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from gpufleet.config.fields import SECURE, Duration, ImageName, Model, Name, Text, matching, one_of

Phase = Literal["before-gpu", "gpu-ready", "joined"]
PHASES: tuple[Phase, ...] = ("before-gpu", "gpu-ready", "joined")
KINDS = ("run", "file", "unit", "container")

Content = Annotated[
    Text, matching(r"(?s)\s*\S.*", "usable, since it is empty. Fill it in, or remove the hook")
]


class ContainerConfig(Model):
    """A privileged container on the host's network, with the host's files under /rootfs."""

    image: ImageName = Field(examples=["registry.example.org/name:1"])
    """The container's image. You can also write the image alone, as `container: IMAGE`."""
    command: tuple[Text, ...] = ()
    """The arguments for the image's entry point."""

    @model_validator(mode="before")
    @classmethod
    def _image_alone(cls, data: Any) -> Any:
        return {"image": data} if isinstance(data, str) else data


class HookConfig(Model):
    """A step of the user's that each node of a group runs at boot."""

    name: Name = Field(examples=["warm-cache"])
    """The hook's name, which must be unique in its group."""
    run: Content | None = None
    """The text of a script to run as root. Give exactly one of `run`, `file`, `unit` and `container`."""
    file: Content | None = None
    """The path of a script to run as root, from the project's folder."""
    unit: Content | None = None
    """The text of a systemd service to start."""
    container: ContainerConfig | None = None
    """A privileged container to run, on the host's network and with the host's files under /rootfs."""
    when: Annotated[Phase, one_of(PHASES)] = "gpu-ready"
    """When the hook runs: `before-gpu` (before the driver is checked), `gpu-ready` (after that, and before
    kubelet starts) or `joined` (after the node has joined)."""
    timeout: Duration = "5m"
    """How long the hook may run before it counts as failed."""
    on_failure: Annotated[Literal["block", "continue"], one_of(("block", "continue"))] | None = None
    """What a failure does: `block` keeps the node out of the cluster, and `continue` does not. The default
    is `block`, except for a `joined` hook, which cannot block."""

    @model_validator(mode="after")
    def _is_runnable(self) -> Self:
        given = [kind for kind in KINDS if getattr(self, kind) is not None]
        if len(given) != 1:
            raise ValueError(
                f"has {' and '.join(given) or 'nothing to run'}. Give one of: {', '.join(KINDS)}."
            )
        if self.unit and self.unit != SECURE and not re.search(r"(?m)^\s*Exec(Start|Stop)\s*=", self.unit):
            raise ValueError(
                "has a `unit` with no ExecStart= line, which systemd cannot start. Write the text of a "
                "service there. For a command use `run`, and for the path of a script use `file`."
            )
        if self.when == "joined" and self.on_failure == "block":
            raise ValueError(
                "cannot block, since a joined hook runs after the node has joined. "
                "Remove onFailure, or use when: gpu-ready."
            )
        return self

    @property
    def blocks(self) -> bool:
        """Whether the node stays out of the cluster if the hook fails."""
        return self.when != "joined" and self.on_failure != "continue"
