"""The sandbox's copy of a stack file. It is not validated here: `pulumi preview` does that."""

import copy
import re
from pathlib import Path
from typing import Any

from gpufleet.base.errors import UserError, raise_errors
from gpufleet.base.yamlfile import user_path
from gpufleet.config.fields import REGION
from gpufleet.sandbox.lifecycle import CALLER
from gpufleet.stackfile.salvage import secure_paths
from gpufleet.stackfile.settings import NAMESPACE, REGION_KEY, read_stack_file

# The providers' other settings could name a real account or cluster.
KEPT_PROVIDER_KEYS = (REGION_KEY, "aws:defaultTags")


def sandbox_config(file: Path, project: Path) -> dict[str, Any]:
    """Returns the settings for the sandbox's copy of a stack file."""
    settings = read_stack_file(file)
    raise_errors(settings.misplaced)  # the copy would lose these keys
    ours, _ = settings.normalised()
    if secrets := secure_paths(ours, ()):
        raise UserError(f"the sandbox cannot decrypt {', '.join(secrets)}. Use a copy with made-up values.")
    config = {
        key: copy.deepcopy(value)
        for key, value in settings.values.items()
        if key in KEPT_PROVIDER_KEYS or not key.startswith(("aws:", "kubernetes:", "pulumi:"))
        if not (isinstance(value, dict) and "secure" in value)
    }
    # A key under the project's own namespace is the same key.
    for name in ours.keys() - {"region"}:
        config.pop(name, None)
        config[f"{NAMESPACE}:{name}"] = ours[name]
    if isinstance(cluster := ours.get("cluster"), dict) and not {"existing", "kubeconfig"} & cluster.keys():
        admins = cluster.get("admins") or []
        cluster["admins"] = [*(admins if isinstance(admins, list) else [admins]), CALLER]
    if settings.base != project:
        _anchor_paths(config, settings.base)
    return config


def region_of(config: dict[str, Any]) -> str:
    """The region that the sandbox emulates for these settings."""
    region = str(config.get(REGION_KEY))
    return region if re.fullmatch(REGION, region) else "us-east-1"


def _anchor_paths(config: dict[str, Any], base: Path) -> None:
    """The copy lies in another folder than the file that it was made from."""

    def anchored(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(anchored, value))
        is_path = isinstance(value, str) and "://" not in value
        return str(user_path(base, value)) if is_path else value

    def children(value: Any) -> list[Any]:
        return list(value.values()) if isinstance(value, dict) else value if isinstance(value, list) else []

    groups = [group for group in children(config.get("gpufleet:groups")) if isinstance(group, dict)]
    places = [(hook, "file") for group in groups for hook in children(group.get("hooks"))]
    for holder, key in (
        *places,
        (config, "gpufleet:nodeAgents"),
        (config.get("gpufleet:kubeflow"), "source"),
    ):
        if isinstance(holder, dict) and key in holder:
            holder[key] = anchored(holder[key])
