"""A stack's settings, brought to one form whether they came from the engine or from the file."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gpufleet.base.errors import Finding, UserError, did_you_mean
from gpufleet.base.yamlfile import read_documents, scalar_text
from gpufleet.config.fields import SECURE
from gpufleet.config.stack import StackConfig
from gpufleet.stackfile.misplaced import misplaced_keys

NAMESPACE = "gpufleet"
REGION_KEY = "aws:region"
KEYS = tuple(
    field.alias for name, field in StackConfig.model_fields.items() if field.alias and name != "region"
)
# What a key with no value means: its default if that is a list or a single value, and otherwise an empty map.
_EMPTY: dict[str, Any] = {
    str(field.alias): [] if field.default == () else None
    for field in StackConfig.model_fields.values()
    if isinstance(field.default, tuple | str | bool)
}


@dataclass(frozen=True)
class Settings:
    """A stack's settings before validation.

    `values` is keyed as in the stack file, and paths in it are relative to `base`.
    """

    values: Mapping[str, Any]
    base: Path
    project: str | None = None
    secret_keys: frozenset[str] = frozenset()
    unread_environment: bool = False
    misplaced: tuple[Finding, ...] = ()

    def value(self, key: str) -> Any:
        """One top-level value, with `SECURE` for each part of it that is encrypted."""
        return _top_level(self.values.get(key))

    def normalised(self) -> tuple[dict[str, Any], list[Finding]]:
        """The input of `StackConfig`, and what is wrong with the top-level keys."""
        ours: dict[str, Any] = {}
        findings = list(self.misplaced)
        reported = {spelt for each in findings for spelt in (each.path, f"{self.project}:{each.path}")}
        for key, value in sorted(entry for entry in self.values.items() if entry[0] not in reported):
            namespace, _, name = key.rpartition(":")
            namespace = namespace or self.project or ""
            if key == REGION_KEY:
                ours["region"] = _top_level(value) or ""
            elif namespace == NAMESPACE and name in KEYS:
                ours[name] = _top_level(value) or _EMPTY.get(name, {})
            elif namespace == NAMESPACE:
                hint = did_you_mean(name, KEYS) or (
                    f" Did you mean {REGION_KEY}?" if name == "region" else ""
                )
                findings.append(
                    Finding(f"{NAMESPACE}:{name}", f"unknown key.{hint} Accepted: {', '.join(KEYS)}.")
                )
            elif name in KEYS and (namespace in ("", self.project) or did_you_mean(namespace, [NAMESPACE])):
                findings.append(Finding(key, f"gpufleet does not read this key. Write {NAMESPACE}:{name}."))
        return ours, findings


def _top_level(value: Any) -> Any:
    """The engine hands over each top-level value as text: JSON for a map or a list."""
    text = json.dumps(value, default=str) if isinstance(value, dict | list) else scalar_text(value)
    try:
        return _nested(json.loads(text) if text.lstrip().startswith(("{", "[")) else text)
    except (ValueError, RecursionError):
        return text


def _nested(value: Any) -> Any:
    if isinstance(value, dict):
        return SECURE if set(value) == {"secure"} else {key: _nested(value[key]) for key in sorted(value)}
    if isinstance(value, list):
        return [_nested(item) for item in value]
    if isinstance(value, str) and (time := re.fullmatch(r"(\d{4}-\d\d-\d\d) ([\d:]{8}) \+0000 UTC", value)):
        # The engine turns an unquoted date into Go's form of it.
        return time[1] if time[2] == "00:00:00" else f"{time[1]}T{time[2]}Z"
    return value


def find_project(start: Path) -> Path | None:
    """The nearest Pulumi.yaml at or above a folder."""
    folders = (start.absolute(), *start.absolute().parents)
    return next((folder / "Pulumi.yaml" for folder in folders if (folder / "Pulumi.yaml").is_file()), None)


def read_mapping(path: Path) -> dict[str, Any]:
    """Reads a file that must hold one YAML map."""
    documents = read_documents(path)
    if len(documents) != 1 or not isinstance(documents[0], dict):
        found = (
            "is empty"
            if not documents
            else f"holds {len(documents)} documents"
            if documents[1:]
            else "is not a map"
        )
        raise UserError(f"{path} {found}. Pulumi expects one YAML map; a stack file's starts with `config:`.")
    return documents[0]


def read_stack_file(path: Path) -> Settings:
    """Reads a stack file, with the defaults in its project's Pulumi.yaml."""
    document = read_mapping(path)
    values = document.get("config") or {}
    if not isinstance(values, dict) or not (values or document.get("environment")):
        raise UserError(
            f"{path} has no settings. Indent {REGION_KEY} and the gpufleet: keys under `config:`."
        )
    project_file = find_project(path.parent)
    project = read_mapping(project_file) if project_file else {}
    return Settings(
        values=_project_defaults(project) | values,
        base=(project_file or path.absolute()).parent,
        project=project.get("name"),
        unread_environment=bool(document.get("environment")),
        misplaced=tuple(misplaced_keys(path, project.get("name"), KEYS)),
    )


def stacks_folder(project: Path) -> Path:
    """The folder in which a project keeps its stack files."""
    return project / str(read_mapping(project / "Pulumi.yaml").get("stackConfigDir") or "")


def _project_defaults(project: Mapping[str, Any]) -> dict[str, Any]:
    declared = project.get("config")
    entries = declared.items() if isinstance(declared, dict) else ()
    values = {k: v.get("value", v.get("default")) if isinstance(v, dict) else v for k, v in entries}
    return {key: value for key, value in values.items() if value is not None}
