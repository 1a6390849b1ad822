"""Small helpers for Kubernetes objects held as plain data."""

import hashlib
import json
from collections.abc import Mapping
from importlib.resources import files
from typing import Any

import yaml

Manifest = dict[str, Any]


def load(package: str, name: str) -> list[Manifest]:
    return list(yaml.load_all(files(package).joinpath(name).read_text(), yaml.CSafeLoader))


def object_id(manifest: Mapping[str, Any]) -> str:
    """Kind/namespace/name, or Kind/name."""
    metadata = manifest["metadata"]
    return "/".join(filter(None, (manifest["kind"], metadata.get("namespace"), metadata["name"])))


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def annotate(manifest: Manifest, key: str, value: str) -> None:
    metadata = manifest.setdefault("metadata", {})
    metadata["annotations"] = {**(metadata.get("annotations") or {}), key: value}
